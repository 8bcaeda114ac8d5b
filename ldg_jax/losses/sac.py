"""Soft actor-critic (Haarnoja et al., 2018). Each function gives one value per row."""

import chex
import jax
import jax.numpy as jnp


def blend_twins(q: jax.Array, pessimism: float) -> jax.Array:
    """From the mean of two critics (pessimism 0) to their minimum (1): [2, batch] -> [batch]."""
    chex.assert_axis_dimension(q, 0, 2)
    return jnp.mean(q, axis=0) - 0.5 * pessimism * jnp.abs(q[0] - q[1])


def soft_target(
    reward_t: jax.Array,
    discount_t: jax.Array,
    q_tpn: jax.Array,
    log_prob_tpn: jax.Array,
    temperature: jax.Array,
) -> jax.Array:
    """r + γⁿ·(Q(s', a') − α·log π(a' | s')), for an n-step reward and its discount."""
    chex.assert_equal_shape([reward_t, discount_t, q_tpn, log_prob_tpn])
    return reward_t + discount_t * (q_tpn - temperature * log_prob_tpn)


def critic_loss(q_t: jax.Array, target_t: jax.Array) -> jax.Array:
    """Half the sum of both critics' squared errors: [2, batch], [batch] -> [batch]."""
    chex.assert_shape(q_t, (2, len(target_t)))
    return 0.5 * jnp.sum((q_t - target_t) ** 2, axis=0)


def actor_loss(q_t: jax.Array, log_prob_t: jax.Array, temperature: jax.Array) -> jax.Array:
    """α·log π(a | s) − Q(s, a)."""
    chex.assert_equal_shape([q_t, log_prob_t])
    return temperature * log_prob_t - q_t


def temperature_loss(
    log_temperature: jax.Array, log_prob_t: jax.Array, target_entropy: float
) -> jax.Array:
    """−log α·(log π + target entropy), which raises α while entropy is below its target."""
    return -log_temperature * (jax.lax.stop_gradient(log_prob_t) + target_entropy)
