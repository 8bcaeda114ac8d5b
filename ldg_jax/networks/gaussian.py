"""Diagonal Gaussians: the output of the encoder, the decoder and the actor."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from ldg_jax.networks.layers import dense

LOG_STD_RANGE = (-20.0, 2.0)


class Gaussian(NamedTuple):
    """N(mean, exp(log_std)²), independent along the last axis."""

    mean: jax.Array
    log_std: jax.Array

    def sample(self, noise: jax.Array) -> jax.Array:
        """The reparameterised sample for standard normal `noise`."""
        return self.mean + jnp.exp(self.log_std) * noise

    def squashed_sample(self, noise: jax.Array) -> tuple[jax.Array, jax.Array]:
        """tanh of a sample, and its log density: [..., size] -> [..., size], [...]."""
        x = self.sample(noise)
        log_density = -0.5 * noise**2 - self.log_std - 0.5 * jnp.log(2 * jnp.pi)
        log_slope = 2 * (jnp.log(2.0) - x - jax.nn.softplus(-2 * x))  # log(1 - tanh² x), stably
        return jnp.tanh(x), jnp.sum(log_density - log_slope, axis=-1)


def gaussian_head(x: jax.Array, size: int) -> Gaussian:
    """A linear layer to a Gaussian of `size` dimensions. Call it inside a compact module."""
    mean, log_std = jnp.split(dense(2 * size, name="head")(x), 2, axis=-1)
    return Gaussian(mean, jnp.clip(log_std, *LOG_STD_RANGE))
