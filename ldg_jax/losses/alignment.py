"""The losses that align a target's latents with a source's. ILA, Eqs. 2 to 4."""

import chex
import jax
import jax.numpy as jnp

_TAIL = 4.0
"""The degrees of freedom of `student_nll`."""


def wasserstein_gap(source_score: jax.Array, target_score: jax.Array) -> jax.Array:
    """E D(source) − E D(target), which the critic raises and the encoder lowers. Eq. 4."""
    return jnp.mean(source_score) - jnp.mean(target_score)


def squared_error(predicted: jax.Array, actual: jax.Array) -> jax.Array:
    """One term of Eq. 2, as a mean over rows and dimensions."""
    chex.assert_equal_shape([predicted, actual])
    return jnp.mean((predicted - actual) ** 2)


def student_nll(mean: jax.Array, log_scale: jax.Array, actual: jax.Array) -> jax.Array:
    """−log density under Student's t, less a constant, summed: [batch, size] -> [batch].

    Its heavy tails keep an impact, or a step under unseen physics, from ruling the fit.
    """
    chex.assert_equal_shape([mean, log_scale, actual])
    error = (actual - mean) * jnp.exp(-log_scale)
    return jnp.sum((_TAIL + 1) / 2 * jnp.log1p(error**2 / _TAIL) + log_scale, axis=-1)


def student_scatter(errors: jax.Array) -> jax.Array:
    """The likeliest scatter matrix of a joint Student's t, by six steps of EM: [rows, size]."""
    rows, size = errors.shape
    scatter = jnp.eye(size)
    for _ in range(6):
        weights = 1 / (_TAIL + _squared_lengths(errors, scatter))
        # Dividing by the weights' sum has the same fixed point, and reaches it sooner.
        scatter = (weights * errors.T) @ errors / jnp.sum(weights) + 1e-3 / rows * jnp.eye(size)
    return scatter


def joint_student_nll(errors: jax.Array, scatter: jax.Array) -> jax.Array:
    """As `student_nll`, for errors that are correlated: [batch, size] -> [batch]."""
    tail = (_TAIL + len(scatter)) / 2 * jnp.log1p(_squared_lengths(errors, scatter) / _TAIL)
    return tail + jnp.linalg.slogdet(scatter)[1] / 2


def _squared_lengths(errors: jax.Array, scatter: jax.Array) -> jax.Array:
    return jnp.sum(errors @ jnp.linalg.inv(scatter) * errors, axis=-1)


def energy_distance(x: jax.Array, y: jax.Array) -> jax.Array:
    """2·E‖x − y‖ − E‖x − x'‖ − E‖y − y'‖, an MMD with no bandwidth to choose: [rows, size] -> [].

    It is unbiased, so for equal distributions it scatters around zero.
    """

    def mean_distance(a: jax.Array, b: jax.Array, same: bool) -> jax.Array:
        squares = jnp.sum(a**2, -1)[:, None] + jnp.sum(b**2, -1) - 2 * a @ b.T
        counted = 1 - same * jnp.eye(len(a), len(b))
        return jnp.sum(counted * jnp.sqrt(jnp.maximum(squares, 1e-8))) / jnp.sum(counted)

    return 2 * mean_distance(x, y, False) - mean_distance(x, x, True) - mean_distance(y, y, True)
