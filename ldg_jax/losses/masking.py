"""Averages over the valid rows of a batch."""

import chex
import jax
import jax.numpy as jnp


def masked_mean(values: jax.Array, valid: jax.Array) -> jax.Array:
    """The mean of the `valid` ones of `values`, or 0 if there are none: [batch] -> []."""
    chex.assert_equal_shape([values, valid])
    return jnp.sum(jnp.where(valid, values, 0.0)) / jnp.maximum(jnp.sum(valid), 1)
