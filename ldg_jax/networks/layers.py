"""The layers that all networks are made of."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

# PyTorch's default, with which the papers' settings were found.
_KERNEL_INIT = nn.initializers.variance_scaling(1 / 3, "fan_in", "uniform")


def _bfloat16_product(x: jax.Array, kernel: jax.Array, dimensions: Any, **_: Any) -> jax.Array:
    product = jax.lax.dot_general(x.astype(jnp.bfloat16), kernel.astype(jnp.bfloat16), dimensions)
    return product.astype(jnp.float32)


def dense(size: int, precision: str = "float32", name: str | None = None) -> nn.Dense:
    """A linear layer. Only its product is done at `precision`; it takes and gives float32."""
    product = _bfloat16_product if precision == "bfloat16" else None
    return nn.Dense(size, kernel_init=_KERNEL_INIT, dot_general=product, name=name)


class Trunk(nn.Module):
    """ReLU layers on some inputs and a latent z."""

    widths: tuple[int, ...]
    precision: str
    latent_norm: bool
    hidden_norm: bool = False

    @nn.compact
    def __call__(self, inputs: jax.Array, latent: jax.Array) -> jax.Array:
        """[..., inputs], [..., latent] -> [..., widths[-1]]."""
        if self.latent_norm and latent.shape[-1]:
            latent = nn.LayerNorm(epsilon=1e-5)(latent)
        x = jnp.concatenate([inputs, latent], axis=-1)
        for width in self.widths:
            x = dense(width, self.precision)(x)
            x = nn.relu(nn.RMSNorm(use_scale=False)(x) if self.hidden_norm else x)
        return x
