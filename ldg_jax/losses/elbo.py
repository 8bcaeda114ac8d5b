"""The evidence lower bound. LDG, Eq. 10."""

import chex
import jax
import jax.numpy as jnp


def kl_to_unit_gaussian(mean: jax.Array, log_std: jax.Array) -> jax.Array:
    """KL(N(mean, std²) ‖ N(0, I)) of each row: [batch, latent] -> [batch]."""
    chex.assert_equal_shape([mean, log_std])
    return 0.5 * jnp.sum(mean**2 + jnp.exp(2 * log_std) - 1 - 2 * log_std, axis=-1)


def gaussian_nll(mean: jax.Array, log_std: jax.Array, target: jax.Array) -> jax.Array:
    """−log N(target; mean, std²), averaged over dimensions: [batch, size] -> [batch]."""
    chex.assert_equal_shape([mean, log_std, target])
    error = (target - mean) * jnp.exp(-log_std)
    return jnp.mean(0.5 * error**2 + log_std + 0.5 * jnp.log(2 * jnp.pi), axis=-1)


def annealed_kl_weight(final_weight: float, progress: jax.Array) -> jax.Array:
    """β, rising linearly from 0 over the first half of training. LDG, appendix B.6."""
    return final_weight * jnp.minimum(2 * progress, 1.0)
