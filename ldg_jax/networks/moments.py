"""Running mean and variance, for standardising observations and decoder targets."""

import jax
import jax.numpy as jnp
from flax import struct

from ldg_jax import parallel

_EPSILON = 1e-5
_CLIP = 10.0


class Moments(struct.PyTreeNode):
    """The mean and variance of all rows seen so far."""

    count: jax.Array
    mean: jax.Array
    variance: jax.Array

    @classmethod
    def create(cls, size: int) -> "Moments":
        """Moments of no data, which standardise to nearly the identity."""
        return cls(jnp.zeros(()), jnp.zeros(size), jnp.ones(size))

    def update(self, rows: jax.Array, valid: jax.Array) -> "Moments":
        """Adds the `valid` ones of `rows`: [batch, size], [batch]. The others may hold anything."""
        offsets = jnp.where(valid[:, None], rows - self.mean, 0.0)
        added, first, second = parallel.total(
            (jnp.sum(valid), jnp.sum(offsets, axis=0), jnp.sum(offsets**2, axis=0))
        )
        count = self.count + added
        shift = first / jnp.maximum(count, 1)
        excess = (second - added * self.variance) / jnp.maximum(count, 1)
        return Moments(count, self.mean + shift, jnp.maximum(self.variance + excess - shift**2, 0))

    def standardize(self, x: jax.Array) -> jax.Array:
        """(x − mean) / std, clipped to ±10."""
        return jnp.clip((x - self.mean) * jax.lax.rsqrt(self.variance + _EPSILON), -_CLIP, _CLIP)
