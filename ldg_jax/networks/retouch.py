"""A layer in front of a pixel policy that repaints a target's frames to look like the source's.

Each pixel is read as a blend of the target's still background and one colour of a small palette.
The same blend is painted with the source's background and that colour's counterpart.
"""

import jax
import jax.numpy as jnp
from flax import struct

PALETTE = 12
_NOISE = 6.0
"""Colours that differ by less than this many levels are not told apart."""


class Retouch(struct.PyTreeNode):
    """Colours are in 0..255."""

    target_background: jax.Array
    """[height, width, 3]."""
    source_background: jax.Array
    palette: jax.Array
    """The colours of what moves in the target: [PALETTE, 3]."""
    colors: jax.Array
    """What they are in the source."""
    opacity: jax.Array
    """0 for a colour that is to be left out, else 1: [PALETTE]."""
    homography: jax.Array
    """From a place in the source's frame to that in the target's, both in [-1, 1]²: [3, 3]."""

    @classmethod
    def identity(cls, size: int) -> "Retouch":
        """One for black backgrounds and a grey palette."""
        black, greys = jnp.zeros((size, size, 3)), jnp.linspace(jnp.zeros(3), 255, PALETTE)
        return cls(black, black, greys, greys, jnp.ones(PALETTE), jnp.eye(3))

    @property
    def moves(self) -> bool:
        """Whether it changes the viewpoint."""
        return bool((self.homography != jnp.eye(3)).any())

    def shares(self, frames: jax.Array) -> jax.Array:
        """How much of each pixel each palette colour covers: [PALETTE, batch, pixels]."""
        background = _planes(self.target_background[None])
        change = jax.lax.optimization_barrier(_planes(frames) - background)
        towards = self.palette.T[..., None, None] - background[:, None]
        moved, reach = jax.lax.optimization_barrier(
            (_dot(change, change), _dot(towards, towards) + _NOISE**2)
        )
        along = _dot(change, towards)
        blend = jnp.clip(along * jax.lax.optimization_barrier(1 / reach), 0, 1)
        unexplained = jnp.maximum(moved - blend * (2 * along - blend * reach), 0)
        # Of two readings that fit, the one with the whole pixel covered is the likelier.
        weight = (1 + unexplained / _NOISE**2 + 4 * blend * (1 - blend)) ** -3
        return blend * weight * jax.lax.optimization_barrier(1 / sum(weight))

    def __call__(self, frames: jax.Array) -> jax.Array:
        """[batch, height, width, 3] -> float32 of the same shape."""
        change = self.opacity * self.colors.T - self.palette.T
        table = jnp.concatenate([change, self.opacity[None], jnp.ones((1, PALETTE))])
        mixed = jnp.tensordot(table, self.shares(frames), 1, precision="highest")
        change, cover, moved = jnp.split(mixed, [3, 4])
        # What is left without the background keeps its shading. Where nothing covers, it is noise.
        own = _planes(frames) - (1 - moved) * _planes(self.target_background[None])
        layer = jnp.concatenate([jnp.minimum(4 * cover, 1) * (own + change), cover])
        layer = warp(layer.reshape(4, *frames.shape[:-1]), self.homography)
        layer = jnp.moveaxis(layer, 0, -1)
        return layer[..., :3] + (1 - layer[..., 3:]) * self.source_background


def warp(images: jax.Array, homography: jax.Array) -> jax.Array:
    """Bilinear samples of [..., size, size], with zeros outside."""
    size = images.shape[-1]
    y, x = jnp.meshgrid(*[jnp.linspace(-1, 1, size)] * 2, indexing="ij")
    u, v, w = (row[0] * x + row[1] * y + row[2] for row in homography)
    column, row = ((place / w + 1) * (size - 1) / 2 for place in (u, v))
    # With pixels first, each tap copies one long row.
    flat = jax.lax.optimization_barrier(images.reshape(-1, size * size).T)
    total = jnp.zeros(flat.shape)
    for i in (jnp.floor(row), jnp.floor(row) + 1):
        for j in (jnp.floor(column), jnp.floor(column) + 1):
            inside = (i >= 0) & (i < size) & (j >= 0) & (j < size)
            weight = jnp.where(inside, (1 - jnp.abs(row - i)) * (1 - jnp.abs(column - j)), 0)
            index = jnp.where(inside, i * size + j, 0).astype(jnp.int32)
            total += weight.reshape(-1, 1) * jnp.take(flat, index.reshape(-1), axis=0, mode="clip")
    return jax.lax.optimization_barrier(total).T.reshape(images.shape)


def _planes(images: jax.Array) -> jax.Array:
    """[batch, H, W, 3] -> [3, batch, pixels]. A last axis of three would not be vectorised."""
    return jnp.moveaxis(images, -1, 0).reshape(3, len(images), -1).astype(jnp.float32)


def _dot(a: jax.Array, b: jax.Array) -> jax.Array:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
