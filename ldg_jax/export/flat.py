"""A policy as one function of flat arrays: the interface of the exported file."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ldg_jax.policy.policy import Policy


class FlatPolicy:
    """The state is one vector: 1 once an episode has begun, and then the window."""

    def __init__(self, policy: Policy) -> None:
        self._controller = controller = policy.controller
        observation = np.zeros(policy.observation_shape, np.uint8 if policy.world.pixels else "f4")
        action = np.zeros(policy.action_shape, np.float32)
        state = policy.reset(observation)
        self._window = state.window[None]
        idle, busy = (policy.record(state, observation, action + x).window for x in (0, 1))
        self._holds_action = bool(np.any(np.asarray(idle) != np.asarray(busy)))
        self.inputs = {
            "observation": observation,
            "applied_action": action,
            "state": np.zeros(1 + self._window.size, np.float32),
        }
        """As they are at the start of an episode, but for the observation."""
        has_latent = jax.eval_shape(controller.latent, self._window).size > 0
        self.outputs = ["action", "next_state"] + ["latent"] * has_latent

    def __call__(self, observation: jax.Array, applied: jax.Array, state: jax.Array) -> list[Any]:
        """One step, for one robot."""
        controller, observation = self._controller, observation[None]
        begun, window = state[0] > 0, self._corrected(state, applied).reshape(self._window.shape)
        fresh = controller.start(observation)
        window = jax.lax.select(begun, window.astype(fresh.dtype), fresh)
        latent = controller.latent(window)
        action, window = controller.step(window, observation, latent)
        state = jnp.concatenate([jnp.ones(1), window.ravel().astype(jnp.float32)])
        return [action[0], state, latent[0]][: len(self.outputs)]

    def _corrected(self, state: jax.Array, applied: jax.Array) -> jax.Array:
        """The window as `Controller.record` would have left it: the newest action is its end.

        Calling `record` itself would put each observation through the task's transform twice.
        """
        if not self._holds_action:
            return state[1:]
        limit, wanted = self._controller.agent.task.action_limit, state[-len(applied) :]
        # As in training, the window keeps an action that only the task's own limit has cut.
        obeyed = applied == jnp.clip(wanted, -limit, limit)
        return jnp.concatenate([state[1 : -len(applied)], jnp.where(obeyed, wanted, applied)])
