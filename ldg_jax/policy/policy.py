"""A trained policy, ready to be driven one step at a time."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax.typing import ArrayLike

from ldg_jax.envs.make import EnvConfig
from ldg_jax.envs.perception import Affine
from ldg_jax.errors import InputError
from ldg_jax.methods.agent import Agent
from ldg_jax.methods.registry import get_method
from ldg_jax.networks.retouch import Retouch

Correction = Affine | Retouch | None


class PolicyState(struct.PyTreeNode):
    """The policy's memory of an episode: its agent's window, after the batch's own axes."""

    window: jax.Array


class Controller(struct.PyTreeNode):
    """A policy as a pytree, for passing to jitted code. Its methods take one batch axis."""

    params: Any
    correction: Correction
    """What `ldg adapt` puts in front of the agent."""
    agent: Agent = struct.field(pytree_node=False)

    def sense(self, observation: jax.Array) -> jax.Array:
        """The observation as the agent gets it."""
        return self.correction(observation) if self.correction else observation

    def start(self, observation: jax.Array) -> jax.Array:
        """The window at an episode's first step."""
        return self.agent.start_window(self.sense(observation))

    def latent(self, window: jax.Array) -> jax.Array:
        """z."""
        return self.agent.infer(self.params, window).mean

    def record(self, window: jax.Array, observation: jax.Array, action: jax.Array) -> jax.Array:
        """The window after `action` was taken on `observation`."""
        return self.agent.push_window(window, self.sense(observation), action)

    def step(
        self, window: jax.Array, observation: jax.Array, latent: jax.Array | None = None
    ) -> tuple[jax.Array, jax.Array]:
        """The action and the next window. A `latent` stands in for the window's own."""
        latent = self.latent(window) if latent is None else latent
        sensed, limit = self.sense(observation), self.agent.task.action_limit
        action = self.agent.act(self.params, window, sensed, latent)
        return jnp.clip(action, -limit, limit), self.agent.push_window(window, sensed, action)


class Policy:
    """A deterministic policy that carries its own history, transform and normalisation.

    Its methods take one observation or a batch of any leading shape, and work under `jax.jit`.
    """

    def __init__(
        self, fields: Mapping[str, Any], params: Any, correction: Correction = None
    ) -> None:
        """`fields` is the flat config of the run that trained `params`."""
        method = get_method({**fields, "precision": "float32"})
        self.fields = fields
        self.method: str = fields["method"]
        self.world: EnvConfig = method.config(EnvConfig)
        self.agent = method.agent()
        self.params = params
        self.controller = Controller(params, correction, self.agent)
        self.env = self.agent.task.name
        self.observation_shape = self.agent.observation_shape
        self.action_shape = (self.agent.task.action_size,)
        self.action_repeat = self.agent.task.action_repeat
        """The control steps for which each action is to be held."""
        self._window_rank = 4 if self.world.pixels else 2
        rank = len(self.observation_shape)
        self._start = _compiled(self.controller.start, rank)
        self._step = _compiled(self.controller.step, self._window_rank)
        self._record = _compiled(self.controller.record, self._window_rank)
        self._latent = _compiled(self.controller.latent, self._window_rank)

    def reset(self, observation: ArrayLike) -> PolicyState:
        """The state for an episode that begins with `observation`."""
        return PolicyState(self._start(self._checked(observation)))

    def act(self, state: PolicyState, observation: ArrayLike) -> tuple[jax.Array, PolicyState]:
        """The action for `observation`, and the state for the next step."""
        action, window = self._step(state.window, self._checked(observation, state))
        return action, PolicyState(window)

    def record(self, state: PolicyState, observation: ArrayLike, applied: ArrayLike) -> PolicyState:
        """In place of the state that `act` gave, where the action `applied` was another."""
        observation, applied = self._checked(observation, state), jnp.asarray(applied, jnp.float32)
        if applied.shape != (*state.window.shape[: -self._window_rank], *self.action_shape):
            raise InputError(f"the applied action has shape {applied.shape}, unlike act's")
        return PolicyState(self._record(state.window, observation, applied))

    def latent(self, state: PolicyState) -> jax.Array:
        """z, the policy's present estimate of the dynamics: [..., latent_size]."""
        return self._latent(state.window)

    def _checked(self, observation: Any, state: PolicyState | None = None) -> Any:
        shape = self.observation_shape
        if not isinstance(observation, jax.Array):
            observation = np.asarray(observation, None if self.world.pixels else np.float32)
        if observation.shape[-len(shape) :] != shape:
            wanted = f"frames of shape {shape}" if self.world.pixels else None
            hint = " (make Ant-v5 with include_cfrc_ext_in_observation=False)" * (self.env == "ant")
            raise InputError(
                f"the {self.env} policy takes {wanted or f'observations of {shape[0]} numbers'}, "
                f"not of shape {observation.shape}{hint}"
            )
        if self.world.pixels and observation.dtype != np.uint8:
            raise InputError(f"frames must be uint8, from 0 to 255, not {observation.dtype}")
        batch = state.window.shape[: -self._window_rank] if state else None
        if batch not in (None, observation.shape[: -len(shape)]):
            raise InputError(
                f"the state was reset for a batch of shape {batch}, "
                f"but the observation has shape {observation.shape}"
            )
        return observation


def _compiled(function: Callable[..., Any], rank: int) -> Callable[..., Any]:
    """`function` for any batch axes: those before the last `rank` of its first argument.

    The weights are compiled in, so that a call passes only its own few arrays.
    """

    def call(*arrays: jax.Array) -> Any:
        batch = arrays[0].shape[:-rank]
        rows = int(np.prod(batch))
        outputs = function(*(x.reshape(rows, *x.shape[len(batch) :]) for x in arrays))
        return jax.tree.map(lambda x: x.reshape(*batch, *x.shape[1:]), outputs)

    return jax.jit(call)
