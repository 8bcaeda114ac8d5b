"""Spectral normalisation (Miyato et al., 2018), with no state to carry."""

from typing import Any

import jax
import jax.numpy as jnp

_SQUARINGS = 6


def spectral_norm(kernel: jax.Array) -> jax.Array:
    """The largest singular value of [..., outputs], by 2⁶ steps of power iteration."""
    matrix = kernel.reshape(-1, kernel.shape[-1])
    power = jax.lax.stop_gradient(matrix.T @ matrix)
    for _ in range(_SQUARINGS):
        power /= jnp.trace(power) + 1e-30
        power = power @ power
    # `power` is now nearly the projection on the top singular vector, up to its scale.
    return jnp.sqrt(jnp.sum((matrix @ power) ** 2) / (jnp.sum(power**2) + 1e-30) + 1e-12)


def spectrally_normalized(params: Any) -> Any:
    """`params` with every matrix divided by its spectral norm."""
    return jax.tree.map(lambda leaf: leaf / spectral_norm(leaf) if leaf.ndim > 1 else leaf, params)
