"""A trained policy, ready to be driven one step at a time."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax.typing import ArrayLike

from ldg_jax.errors import InputError
from ldg_jax.methods.agent import Agent, AgentParams


class PolicyState(struct.PyTreeNode):
    """The policy's memory of an episode: [..., history, observation + action]."""

    window: jax.Array


class Policy:
    """A deterministic policy that carries its own history, transform and normalisation.

    Its methods take one observation or a batch of any leading shape, and work under `jax.jit`.
    """

    action_repeat = 1
    """The control steps for which each action is to be held."""

    def __init__(self, method: str, agent: Agent, params: AgentParams) -> None:
        self.method = method
        self.agent = agent
        self.params = params
        self.env = agent.task.name
        self.observation_shape = (agent.task.observation_size,)
        self.action_shape = (agent.task.action_size,)
        self._start = jax.jit(agent.start_window)
        # The weights are compiled in, so that a call passes only two arrays.
        self._act = jax.jit(functools.partial(_act, agent, params))
        self._latent = jax.jit(functools.partial(_latent, agent, params))

    def reset(self, observation: ArrayLike) -> PolicyState:
        """The state for an episode that begins with `observation`."""
        return PolicyState(self._start(self._checked(observation)))

    def act(self, state: PolicyState, observation: ArrayLike) -> tuple[jax.Array, PolicyState]:
        """The action for `observation`, and the state for the next step."""
        observation = self._checked(observation)
        if observation.shape[:-1] != state.window.shape[:-2]:
            raise InputError(
                f"the state was reset for a batch of shape {state.window.shape[:-2]}, "
                f"but the observation has shape {observation.shape}"
            )
        action, window = self._act(state.window, observation)
        return action, PolicyState(window)

    def latent(self, state: PolicyState) -> jax.Array:
        """z, the policy's present estimate of the dynamics: [..., latent_size]."""
        return self._latent(state.window)

    def _checked(self, observation: ArrayLike) -> jax.Array | np.ndarray:
        if not isinstance(observation, jax.Array):
            observation = np.asarray(observation, np.float32)
        if observation.shape[-1:] != self.observation_shape:
            hint = " (make Ant-v5 with include_cfrc_ext_in_observation=False)" * (self.env == "ant")
            raise InputError(
                f"the {self.env} policy takes observations of {self.observation_shape[0]} numbers, "
                f"not of shape {observation.shape}{hint}"
            )
        return observation


def _act(
    agent: Agent, params: AgentParams, window: jax.Array, observation: jax.Array
) -> tuple[jax.Array, jax.Array]:
    action = agent.act(
        params,
        window.reshape(-1, *window.shape[-2:]),
        observation.reshape(-1, observation.shape[-1]),
    ).reshape(*observation.shape[:-1], -1)
    limit = agent.task.action_limit
    return jnp.clip(action, -limit, limit), agent.push_window(window, observation, action)


def _latent(agent: Agent, params: AgentParams, window: jax.Array) -> jax.Array:
    latent = agent.infer(params, window.reshape(-1, *window.shape[-2:])).mean
    return latent.reshape(*window.shape[:-2], latent.shape[-1])
