"""A `VectorEnv` as a Brax env."""

import jax
import jax.numpy as jnp

from ldg_jax.envs.vector import EnvState, VectorEnv
from ldg_jax.errors import InputError, missing_extra

try:
    from brax.envs.base import Env, State
except ImportError as error:
    raise missing_extra("BraxEnv", "brax") from error


def already_wrapped(env: Env, **_: object) -> Env:
    """The `wrap_env_fn` for Brax's trainers. Its SAC fails under `wrap_env=False`."""
    return env


class BraxEnv(Env):
    """Already batched, timed and reset, so trainers need `wrap_env_fn=already_wrapped`."""

    def __init__(self, env: VectorEnv) -> None:
        self._env = env

    def reset(self, rng: jax.Array) -> State:
        """Starts every env from a batch of keys, one for each."""
        if len(rng) != self._env.num_envs:
            raise InputError(f"this env has num_envs {self._env.num_envs}, but got {len(rng)} keys")
        zeros = jnp.zeros(self._env.num_envs)
        return _state(self._env.reset(rng[0]), zeros, zeros, zeros, zeros, zeros)

    def step(self, state: State, action: jax.Array) -> State:
        """Steps every env. A diverged env counts as truncated, which Brax's losses mask."""
        envs, step = self._env.step(state.pipeline_state, action)
        totals, going_on = state.info["episode_metrics"], 1 - state.done
        after = _state(
            envs,
            step.reward,
            done=step.ended.astype(jnp.float32),
            truncation=(step.ended & ~step.terminated).astype(jnp.float32),
            length=going_on * totals["length"] + 1,
            total=going_on * totals["sum_reward"] + step.reward,
        )
        # Wrappers keep entries of their own in these.
        return after.replace(info=state.info | after.info, metrics=dict(state.metrics))

    @property
    def observation_size(self) -> int:
        """The size of one env's observation."""
        return self._env.task.observation_size

    @property
    def action_size(self) -> int:
        """The size of one env's action."""
        return self._env.task.action_size

    @property
    def backend(self) -> str:
        """The name of the physics pipeline."""
        return "ldg_jax"


def _state(
    envs: EnvState,
    reward: jax.Array,
    done: jax.Array,
    truncation: jax.Array,
    length: jax.Array,
    total: jax.Array,
) -> State:
    """What Brax's own episode and auto-reset wrappers would give."""
    info = {
        "steps": length,
        "truncation": truncation,
        "time_out": truncation,
        "episode_done": done,
        "episode_metrics": {"sum_reward": total, "length": length},
    }
    return State(envs, envs.observation, reward, done, {}, info)
