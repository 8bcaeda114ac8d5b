"""The networks that see: convolutions on a stack of frames, and the projections after them."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from ldg_jax.networks.config import NetworkConfig
from ldg_jax.networks.layers import dense


def pooled(frames: jax.Array, size: int) -> jax.Array:
    """The mean of each `size`×`size` square, in the frames' own type."""
    *batch, height, width, _ = frames.shape
    rows, columns = height // size, width // size
    x = frames[..., : rows * size, : columns * size, :].astype(jnp.float32)
    x = x.reshape(*batch, rows, size, columns, size, 3)
    total = sum(x[..., i, :, j, :] for i in range(size) for j in range(size))
    return (total / size**2 + 0.5 * (frames.dtype == jnp.uint8)).astype(frames.dtype)


def image_patches(x: jax.Array, kernel: int, stride: int) -> jax.Array:
    """The inputs of a convolution: [batch, frames, H, W, C] -> [batch, h, w, frames·kernel²·C]."""
    batch, frames, height, width, _ = x.shape
    rows, columns = (height - kernel) // stride + 1, (width - kernel) // stride + 1
    if kernel == stride:  # Whole lines of a patch are contiguous, and need no transpose.
        x = x[:, :, : rows * kernel, : columns * kernel]
        lines = jax.lax.optimization_barrier(x).reshape(batch, frames, rows, kernel, columns, -1)
        parts = [lines[:, frame, :, i] for frame in range(frames) for i in range(kernel)]
    else:
        parts = [
            x[:, frame, i::stride, j::stride][:, :rows, :columns]
            for frame in range(frames)
            for i in range(kernel)
            for j in range(kernel)
        ]
    return jnp.concatenate(parts, axis=-1)


class Convolutions(nn.Module):
    """Unpadded, with a ReLU after each. They are matrix products, as in `TemporalConvEncoder`."""

    config: NetworkConfig

    @nn.compact
    def __call__(self, frames: jax.Array) -> jax.Array:
        """[batch, frames, height, width, 3] in 0..255, oldest first -> [batch, features]."""
        config, x = self.config, frames
        layers = zip(config.image_channels, config.image_kernels, config.image_strides, strict=True)
        for index, (channels, kernel, stride) in enumerate(layers):
            patches = image_patches(x, kernel, stride)
            rows = patches.reshape(-1, patches.shape[-1])
            if index == 0:
                rows = (rows.astype(jnp.float32) - 96) / 64
            x = nn.relu(dense(channels, config.precision)(rows))
            x = x.reshape(len(frames), 1, *patches.shape[1:3], channels)
        return x.reshape(len(frames), -1)


class Projection(nn.Module):
    """From the convolutions to the bounded features that a head reads."""

    config: NetworkConfig

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        """[batch, ...] -> [batch, feature_size]."""
        config = self.config
        return jnp.tanh(nn.LayerNorm(epsilon=1e-5)(dense(config.feature_size, config.precision)(x)))


class InverseHead(nn.Module):
    """The action between two steps, from their convolutions: PAD's self-supervised task."""

    config: NetworkConfig
    action_size: int

    @nn.compact
    def __call__(self, before: jax.Array, after: jax.Array) -> jax.Array:
        """[batch, ...], [batch, ...] -> [batch, actions]."""
        projection = Projection(self.config)
        x = jnp.concatenate([projection(before), projection(after)], axis=-1)
        for width in self.config.actor_layers:
            x = nn.relu(dense(width, self.config.precision)(x))
        return dense(self.action_size)(x)
