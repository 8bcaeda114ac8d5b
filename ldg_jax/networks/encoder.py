"""Context encoders: from a window of history to a distribution over the latent z."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from ldg_jax.networks.config import NetworkConfig
from ldg_jax.networks.gaussian import Gaussian, gaussian_head
from ldg_jax.networks.layers import dense


def patches(x: jax.Array, kernel: int, stride: int) -> jax.Array:
    """The inputs of a convolution: [batch, time, channels] -> [batch, patches, kernel·channels].

    The last patch ends at the newest step: what does not fit is cut from the oldest end.
    """
    batch, length, channels = x.shape
    kernel = min(kernel, length)
    starts = range((length - kernel) % stride, length - kernel + 1, stride)
    if kernel == stride:
        return x[:, starts[0] :].reshape(batch, len(starts), kernel * channels)
    return jnp.stack([x[:, start : start + kernel].reshape(batch, -1) for start in starts], axis=1)


def _on_each_step(layer: nn.Module, x: jax.Array) -> jax.Array:
    # XLA's CPU backend has fast kernels only for products of two matrices.
    return layer(x.reshape(-1, x.shape[-1])).reshape(*x.shape[:-1], -1)


class TemporalConvEncoder(nn.Module):
    """q(z | window). LDG, appendix B.3.

    Convolutions are written as matrix products, whose gradients are far faster inside a scan.
    """

    config: NetworkConfig

    @nn.compact
    def __call__(self, window: jax.Array) -> Gaussian:
        """[batch, history, observation + action], oldest first -> [batch, latent]."""
        config, x = self.config, window
        if config.embedding_size:
            x = nn.relu(_on_each_step(dense(config.embedding_size, config.precision), x))
            x = _on_each_step(dense(config.embedding_size, config.precision), x)
        for kernel, stride in zip(config.kernels, config.strides, strict=True):
            layer = dense(config.channels, config.precision)
            x = nn.relu(_on_each_step(layer, patches(x, kernel, stride)))
        return gaussian_head(x.reshape(len(x), -1), config.latent_size)


class FactorEncoder(nn.Module):
    """RMA's encoder of the true physics."""

    config: NetworkConfig

    @nn.compact
    def __call__(self, factors: jax.Array) -> jax.Array:
        """[batch, factors] -> [batch, latent]."""
        x = factors
        for width in (256, 128):
            x = nn.relu(dense(width, self.config.precision)(x))
        return dense(self.config.latent_size)(x)


class NoEncoder(nn.Module):
    """A z of no dimensions, for a policy that sees only the present."""

    config: NetworkConfig

    def __call__(self, window: jax.Array) -> Gaussian:
        """[batch, ...] -> [batch, 0]."""
        empty = jnp.zeros((len(window), 0))
        return Gaussian(empty, empty)
