"""The agent: everything between a raw observation and an action."""

import dataclasses
from typing import Any, cast

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct

from ldg_jax.envs.task import Task
from ldg_jax.networks.config import NetworkConfig
from ldg_jax.networks.gaussian import Gaussian
from ldg_jax.networks.heads import Actor
from ldg_jax.networks.moments import Moments
from ldg_jax.replay.history import push_window, start_window

Params = Any


class AgentParams(struct.PyTreeNode):
    """All that acting needs."""

    encoder: Params
    actor: Params
    moments: Moments
    """Of the task's features."""


@dataclasses.dataclass(frozen=True)
class Agent:
    """The task's transform, normalisation, the context encoder and the actor. All take batches.

    Windows hold the task's features, not yet normalised, beside the actions.
    """

    task: Task
    config: NetworkConfig
    encoder: nn.Module

    @property
    def actor(self) -> Actor:
        """The policy head."""
        return Actor(self.config, self.task.action_size)

    def init(self, key: jax.Array) -> AgentParams:
        """Fresh parameters."""
        encoder_key, actor_key = jax.random.split(key)
        observation = jnp.zeros((1, self.task.observation_size))
        latent, encoder = self.encoder.init_with_output(encoder_key, self.start_window(observation))
        actor = self.actor.init(actor_key, observation, latent.mean)
        return AgentParams(encoder, actor, Moments.create(self.task.observation_size))

    def start_window(self, observation: jax.Array) -> jax.Array:
        """The window at the first step of an episode."""
        features = self.task.features(observation)
        return start_window(features, self.task.action_size, self.config.history)

    def push_window(
        self, window: jax.Array, observation: jax.Array, action: jax.Array
    ) -> jax.Array:
        """The window after `action` was taken on `observation`."""
        return push_window(window, self.task.features(observation), action)

    def next_window(
        self,
        window: jax.Array,
        observation: jax.Array,
        action: jax.Array,
        ended: jax.Array,
        next_observation: jax.Array,
    ) -> jax.Array:
        """As `push_window`, but an env whose episode `ended` starts afresh."""
        pushed = self.push_window(window, observation, action)
        return jnp.where(ended[:, None, None], self.start_window(next_observation), pushed)

    def window_from_replay(self, pairs: jax.Array) -> jax.Array:
        """The window for stored pairs, whose observations are raw."""
        observation, action = jnp.split(pairs, [self.task.observation_size], axis=-1)
        return jnp.concatenate([self.task.features(observation), action], axis=-1)

    def perceive(self, params: AgentParams, observation: jax.Array) -> jax.Array:
        """A raw observation as the networks take it."""
        features = self.task.features(observation)
        return (
            params.moments.standardize(features) if self.config.normalize_observations else features
        )

    def infer(self, params: AgentParams, window: jax.Array) -> Gaussian:
        """q(z | window)."""
        if self.config.normalize_observations:
            actions = (0, self.task.action_size)
            window = params.moments.replace(
                mean=jnp.pad(params.moments.mean, actions),
                variance=jnp.pad(params.moments.variance, actions, constant_values=1),
            ).standardize(window)
        return cast(Gaussian, self.encoder.apply(params.encoder, window))

    def decide(self, params: AgentParams, observation: jax.Array, latent: jax.Array) -> Gaussian:
        """π(· | observation, z), before the tanh."""
        return cast(
            Gaussian, self.actor.apply(params.actor, self.perceive(params, observation), latent)
        )

    def act(self, params: AgentParams, window: jax.Array, observation: jax.Array) -> jax.Array:
        """The deterministic action."""
        return jnp.tanh(self.decide(params, observation, self.infer(params, window).mean).mean)
