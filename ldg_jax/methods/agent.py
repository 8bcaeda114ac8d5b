"""Agents: everything between an observation and an action."""

import dataclasses
import functools
from typing import Any, cast

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct

from ldg_jax.envs.task import Task
from ldg_jax.methods.learner import Params
from ldg_jax.networks.config import NetworkConfig
from ldg_jax.networks.encoder import FactorEncoder
from ldg_jax.networks.gaussian import Gaussian
from ldg_jax.networks.heads import Actor
from ldg_jax.networks.moments import Moments
from ldg_jax.networks.spectral import spectrally_normalized
from ldg_jax.replay.history import push_window, start_window


@dataclasses.dataclass(frozen=True)
class Agent:
    """Acts on the present observation and on a window of the past. All methods take batches."""

    task: Task
    config: NetworkConfig

    @property
    def observation_shape(self) -> tuple[int, ...]:
        """Of one env."""
        raise NotImplementedError

    @property
    def actor(self) -> Actor:
        """The policy head."""
        return Actor(self.config, self.task.action_size)

    def init(self, key: jax.Array) -> Any:
        """Fresh parameters."""
        raise NotImplementedError

    def stored(self, observation: jax.Array) -> jax.Array:
        """The observation as replay keeps it."""
        return observation

    def start_window(self, observation: jax.Array) -> jax.Array:
        """The window at the first step of an episode."""
        raise NotImplementedError

    def push_window(
        self, window: jax.Array, observation: jax.Array, action: jax.Array
    ) -> jax.Array:
        """The window after `action` was taken on `observation`."""
        raise NotImplementedError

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
        ended = ended.reshape(-1, *[1] * (pushed.ndim - 1))
        return jnp.where(ended, self.start_window(next_observation), pushed)

    def infer(self, params: Any, window: jax.Array) -> Gaussian:
        """q(z | window). It has no dimensions for an agent that infers no physics."""
        return Gaussian(*jnp.zeros((2, len(window), 0)))

    def act(
        self, params: Any, window: jax.Array, observation: jax.Array, latent: jax.Array
    ) -> jax.Array:
        """The deterministic action."""
        raise NotImplementedError


class AgentParams(struct.PyTreeNode):
    """All that a `StateAgent` needs to act."""

    encoder: Params
    actor: Params
    moments: Moments
    """Of the task's features."""
    oracle: Params = None
    """RMA's encoder of the true factors."""


@dataclasses.dataclass(frozen=True)
class StateAgent(Agent):
    """The task's transform, normalisation, the context encoder and the actor.

    Windows hold the task's features, not yet normalised, beside the actions.
    """

    encoder: nn.Module
    spectral_norm: bool = False
    factor_count: int = 0
    """The inputs of the oracle, or 0 for an agent that has none."""

    @property
    def observation_shape(self) -> tuple[int, ...]:
        """See `Agent`."""
        return (self.task.observation_size,)

    @functools.cached_property
    def latent_size(self) -> int:
        """The dimensions of z, as the encoder gives it."""
        return jax.eval_shape(lambda: self._init_encoder(jax.random.key(0))[0]).mean.shape[-1]

    def _init_encoder(self, key: jax.Array) -> tuple[Gaussian, Params]:
        window = self.start_window(jnp.zeros((1, self.task.observation_size)))
        return self.encoder.init_with_output(key, window)

    def init(self, key: jax.Array) -> AgentParams:
        """See `Agent`."""
        encoder_key, actor_key, oracle_key = jax.random.split(key, 3)
        latent, encoder = self._init_encoder(encoder_key)
        actor = self.actor.init(actor_key, jnp.zeros((1, self.task.observation_size)), latent.mean)
        oracle = None
        if self.factor_count:
            oracle = FactorEncoder(self.config).init(oracle_key, jnp.zeros((1, self.factor_count)))
        return AgentParams(encoder, actor, Moments.create(self.task.observation_size), oracle)

    def start_window(self, observation: jax.Array) -> jax.Array:
        """See `Agent`."""
        features = self.task.features(observation)
        return start_window(features, self.task.action_size, self.config.history)

    def push_window(
        self, window: jax.Array, observation: jax.Array, action: jax.Array
    ) -> jax.Array:
        """See `Agent`."""
        return push_window(window, self.task.features(observation), action)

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
        """See `Agent`."""
        if self.config.normalize_observations:
            actions = (0, self.task.action_size)
            window = params.moments.replace(
                mean=jnp.pad(params.moments.mean, actions),
                variance=jnp.pad(params.moments.variance, actions, constant_values=1),
            ).standardize(window)
        weights = spectrally_normalized(params.encoder) if self.spectral_norm else params.encoder
        return cast(Gaussian, self.encoder.apply(weights, window))

    def consult_oracle(self, params: AgentParams, factors: jax.Array) -> jax.Array:
        """z from the true physics: rows of `DynamicsTable.factors` -> [batch, latent]."""
        return cast(jax.Array, FactorEncoder(self.config).apply(params.oracle, factors))

    def decide(self, params: AgentParams, observation: jax.Array, latent: jax.Array) -> Gaussian:
        """π(· | observation, z), before the tanh."""
        return cast(
            Gaussian, self.actor.apply(params.actor, self.perceive(params, observation), latent)
        )

    def act(
        self, params: AgentParams, window: jax.Array, observation: jax.Array, latent: jax.Array
    ) -> jax.Array:
        """See `Agent`."""
        return jnp.tanh(self.decide(params, observation, latent).mean)
