"""Multi-positive InfoNCE. LDG, Eqs. 8, 11 and 12."""

import chex
import jax
import jax.numpy as jnp

from ldg_jax import parallel


def info_nce(
    latent: jax.Array, dynamics_id: jax.Array, comparable: jax.Array, temperature: float
) -> jax.Array:
    """Each row's mean of −log softmax(cosine / temperature) over its positives; 0 if it has none.

    Args:
      latent: [batch, latent].
      dynamics_id: [batch]. Rows with equal ids are positives. A row of another device
        counts unless its id is negative.
      comparable: [batch, batch], the pairs that count at all. Its diagonal is false.
      temperature: λ.

    Returns:
      [batch].
    """
    chex.assert_shape(comparable, (len(latent), len(dynamics_id)))
    unit = latent * jax.lax.rsqrt(jnp.sum(latent**2, axis=-1, keepdims=True) + 1e-12)
    logits = unit @ parallel.gathered(unit).T / temperature
    ids = parallel.gathered(dynamics_id)
    comparable = jax.lax.dynamic_update_slice_in_dim(
        jnp.outer(dynamics_id >= 0, ids >= 0), comparable, parallel.index() * len(latent), axis=1
    )
    log_total = jax.nn.logsumexp(jnp.where(comparable, logits, -1e9), axis=-1)
    positive = comparable & (dynamics_id[:, None] == ids[None, :])
    count = jnp.sum(positive, axis=-1)
    attraction = jnp.sum(jnp.where(positive, logits, 0.0), axis=-1) / jnp.maximum(count, 1)
    return jnp.where(count > 0, log_total - attraction, 0.0)
