"""Averages over the valid rows of a batch."""

import chex
import jax
import jax.numpy as jnp

from ldg_jax import parallel


def masked_mean(values: jax.Array, valid: jax.Array) -> jax.Array:
    """The mean of the `valid` ones of `values`, or 0 if there are none: [batch] -> [].

    Over several devices, it is the mean of their results that is the whole batch's.
    """
    chex.assert_equal_shape([values, valid])
    rows = jnp.maximum(parallel.total(jnp.sum(valid)), 1) / parallel.count()
    return jnp.sum(jnp.where(valid, values, 0.0)) / rows
