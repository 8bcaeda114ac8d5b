"""The agent that sees, and the settings of the learners that train it."""

import dataclasses
from typing import cast

import jax
import jax.numpy as jnp
from flax import struct

from ldg_jax.methods.agent import Agent
from ldg_jax.methods.learner import Params
from ldg_jax.networks.gaussian import Gaussian
from ldg_jax.networks.pixels import Convolutions, InverseHead, Projection, pooled
from ldg_jax.settings import setting


@dataclasses.dataclass(frozen=True)
class PixelConfig:
    """What the pixel methods add to the learner's settings."""

    shift_pixels: int = setting(
        4, "Pooled frames are moved by up to this many pixels.", low=0, high=16
    )
    random_convolution: bool = setting(False, "Also train on randomly convolved frames, as SVEA.")
    inverse_weight: float = setting(0.0, "Weight of the inverse-dynamics loss.", low=0)
    encoder_target_rate: float = setting(
        0.05, "Polyak step of the target convolutions.", above=0, high=1, traced=True
    )
    final_noise: float = setting(
        0.1, "drqv2: where the noise ends. It starts at 1.", low=0, high=1, traced=True
    )
    noise_share: float = setting(
        0.3, "drqv2: the share of training over which it falls.", above=0, high=1, traced=True
    )
    teacher: str | None = setting(
        None, "distill: the sac_dr run to learn from. none: train one first, in WORKDIR/teacher."
    )
    teacher_steps: int | None = setting(
        None, "distill: the steps of that first stage. none: the preset's.", low=1
    )


class PixelParams(struct.PyTreeNode):
    """All that a `PixelAgent` needs. Convolutions and projection are ILA's encoder F."""

    convolutions: Params
    projection: Params
    actor: Params
    inverse: Params = None
    """The head that PAD adapts through."""


@dataclasses.dataclass(frozen=True)
class PixelAgent(Agent):
    """Windows hold the pooled frames before the present one: [batch, frame_stack − 1, h, w, 3]."""

    image_size: int
    has_inverse: bool = False

    @property
    def observation_shape(self) -> tuple[int, ...]:
        """See `Agent`."""
        return (self.image_size, self.image_size, 3)

    @property
    def inverse_head(self) -> InverseHead:
        """See `InverseHead`."""
        return InverseHead(self.config, self.task.action_size)

    def stored(self, observation: jax.Array) -> jax.Array:
        """See `Agent`."""
        return pooled(observation, self.config.image_pooling)

    def blank_stack(self) -> jax.Array:
        """One black stack of frames."""
        frame = jnp.zeros((1, *self.observation_shape), jnp.uint8)
        return self.stack(self.start_window(frame), frame)

    def init(self, key: jax.Array) -> PixelParams:
        """See `Agent`."""
        keys = jax.random.split(key, 4)
        maps, convolutions = Convolutions(self.config).init_with_output(keys[0], self.blank_stack())
        features, projection = Projection(self.config).init_with_output(keys[1], maps)
        inverse = self.inverse_head.init(keys[2], maps, maps) if self.has_inverse else None
        actor = self.actor.init(keys[3], features, features[:, :0])
        return PixelParams(convolutions, projection, actor, inverse)

    def start_window(self, observation: jax.Array) -> jax.Array:
        """See `Agent`."""
        return jnp.repeat(self.stored(observation)[:, None], self.config.frame_stack - 1, axis=1)

    def stack(self, window: jax.Array, observation: jax.Array) -> jax.Array:
        """The frames that the agent acts on."""
        return jnp.concatenate([window, self.stored(observation)[:, None]], axis=1)

    def push_window(
        self, window: jax.Array, observation: jax.Array, action: jax.Array
    ) -> jax.Array:
        """See `Agent`."""
        return self.stack(window, observation)[:, 1:]

    def convolve(self, convolutions: Params, stacks: jax.Array) -> jax.Array:
        """The feature maps, flat, that all heads share."""
        return cast(jax.Array, Convolutions(self.config).apply(convolutions, stacks))

    def project(self, projection: Params, maps: jax.Array) -> jax.Array:
        """A head's features."""
        return cast(jax.Array, Projection(self.config).apply(projection, maps))

    def encode(self, params: PixelParams, stacks: jax.Array) -> jax.Array:
        """F: what the actor reads."""
        return self.project(params.projection, self.convolve(params.convolutions, stacks))

    def decide(self, actor: Params, features: jax.Array) -> Gaussian:
        """π(· | features), before the tanh."""
        return cast(Gaussian, self.actor.apply(actor, features, features[:, :0]))

    def act(
        self, params: PixelParams, window: jax.Array, observation: jax.Array, latent: jax.Array
    ) -> jax.Array:
        """See `Agent`."""
        features = self.encode(params, self.stack(window, observation))
        return jnp.tanh(self.decide(params.actor, features).mean)

    def inverse_loss(
        self, inverse: Params, maps: jax.Array, next_maps: jax.Array, action: jax.Array
    ) -> jax.Array:
        """Each row's squared error in the action between two steps."""
        return jnp.mean((self.inverse_head.apply(inverse, maps, next_maps) - action) ** 2, axis=-1)
