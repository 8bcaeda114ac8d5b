"""A `VectorEnv` as a Gymnasium vector env."""

from typing import Any

import gymnasium
import jax
import numpy as np
from gymnasium.vector.utils import batch_space

from ldg_jax.envs.vector import EnvState, VectorEnv
from ldg_jax.errors import InputError


class GymnasiumVectorEnv(gymnasium.vector.VectorEnv):
    """Resets in the same step: an ended env's last observation is in `info["final_obs"]`.

    A diverged env counts as truncated, and is flagged in `info["diverged"]`.
    """

    def __init__(self, env: VectorEnv) -> None:
        self.metadata = {"autoreset_mode": gymnasium.vector.AutoresetMode.SAME_STEP}
        self.num_envs = env.num_envs
        shape = env.observation_shape
        self.single_observation_space = (
            gymnasium.spaces.Box(0, 255, shape, np.uint8)
            if len(shape) == 3
            else gymnasium.spaces.Box(-np.inf, np.inf, shape)
        )
        self.single_action_space = gymnasium.spaces.Box(-1.0, 1.0, (env.task.action_size,))
        self.observation_space = batch_space(self.single_observation_space, env.num_envs)
        self.action_space = batch_space(self.single_action_space, env.num_envs)
        self._env = env
        self._reset = jax.jit(VectorEnv.reset)
        self._step = jax.jit(VectorEnv.step)
        self._state: EnvState | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Starts every env."""
        if options:
            raise InputError(f"reset takes no options, but got {', '.join(options)}")
        super().reset(seed=seed)
        self._state = self._reset(self._env, jax.random.key(self.np_random.integers(2**31)))
        return np.array(self._state.observation), {}

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict]:
        """Steps every env."""
        if self._state is None:
            raise gymnasium.error.ResetNeeded("call reset before step")
        self._state, step = self._step(self._env, self._state, np.asarray(actions, np.float32))
        step = jax.tree.map(np.array, step)
        everywhere, ended = np.ones(self.num_envs, bool), step.ended
        info = {
            "dynamics_id": step.dynamics_id,
            "_dynamics_id": everywhere,
            "diverged": step.diverged,
            "_diverged": everywhere,
        }
        if ended.any():
            final = np.full(self.num_envs, None, object)
            for index in np.flatnonzero(ended):
                final[index] = step.next_observation[index]
            info |= {
                "final_obs": final,
                "_final_obs": ended,
                "final_info": {},
                "_final_info": ended,
            }
        observation = np.array(self._state.observation)
        return observation, step.reward, step.terminated, step.truncated | step.diverged, info
