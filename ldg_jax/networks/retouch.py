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

Planes = list[jax.Array]
"""Red, green and blue apart, as a last axis of three would keep XLA from vectorising."""


class Retouch(struct.PyTreeNode):
    """Colours are in 0..255."""

    target_background: jax.Array
    """[height, width, 3]."""
    source_background: jax.Array
    palette: jax.Array
    """The colours of what moves in the target: [PALETTE, 3]."""
    colors: jax.Array
    """What they are in the source."""
    homography: jax.Array
    """From a place in the source's frame to that in the target's, both in [-1, 1]²: [3, 3]."""

    @classmethod
    def identity(cls, size: int) -> "Retouch":
        """One for black backgrounds and a grey palette."""
        black, greys = jnp.zeros((size, size, 3)), jnp.linspace(jnp.zeros(3), 255, PALETTE)
        return cls(black, black, greys, greys, jnp.eye(3))

    def shares(self, frames: jax.Array) -> list[jax.Array]:
        """How much of each pixel each palette colour covers: PALETTE × [batch, height, width]."""
        background = _planes(self.target_background)
        change = [x - still for x, still in zip(_planes(frames), background, strict=True)]
        blends, weights = [], []
        for color in self.palette:
            towards = [c - still for c, still in zip(color, background, strict=True)]
            along, reach = _dot(change, towards), _dot(towards, towards) + _NOISE**2
            blend = jnp.clip(along / reach, 0, 1)
            unexplained = _dot(change, change) - 2 * blend * along + blend**2 * reach
            # Of two readings that fit, the one with the whole pixel covered is the likelier.
            cost = 1 + jnp.maximum(unexplained, 0) / _NOISE**2 + 4 * blend * (1 - blend)
            blends.append(blend)
            weights.append(cost**-3)
        total = sum(weights)
        return [blend * weight / total for blend, weight in zip(blends, weights, strict=True)]

    def __call__(self, frames: jax.Array) -> jax.Array:
        """[batch, height, width, 3] -> float32 of the same shape."""
        shares = jax.lax.optimization_barrier(jnp.stack(self.shares(frames), axis=-1))
        table = jnp.concatenate([self.palette, self.colors, jnp.ones((PALETTE, 1))], axis=1)
        mixed = jnp.matmul(shares.reshape(-1, PALETTE), table, precision="highest")
        seen, wanted, cover = jnp.split(mixed.reshape(*shares.shape[:-1], -1), [3, 6], axis=-1)
        shading = frames - seen - (1 - cover) * self.target_background
        layer = warp(jnp.concatenate([wanted + cover * shading, cover], axis=-1), self.homography)
        return layer[..., :3] + (1 - layer[..., 3:]) * self.source_background


def warp(images: jax.Array, homography: jax.Array) -> jax.Array:
    """Bilinear samples of [batch, size, size, channels], with zeros outside."""
    size = images.shape[1]
    y, x = jnp.meshgrid(*[jnp.linspace(-1, 1, size)] * 2, indexing="ij")
    u, v, w = (row[0] * x + row[1] * y + row[2] for row in homography)
    column, row = ((place / w + 1) * (size - 1) / 2 for place in (u, v))
    flat, total = jax.lax.collapse(images, 1, 3), jnp.zeros(images.shape)
    for i in (jnp.floor(row), jnp.floor(row) + 1):
        for j in (jnp.floor(column), jnp.floor(column) + 1):
            inside = (i >= 0) & (i < size) & (j >= 0) & (j < size)
            weight = jnp.where(inside, (1 - jnp.abs(row - i)) * (1 - jnp.abs(column - j)), 0)
            index = jnp.where(inside, i * size + j, 0).astype(jnp.int32)
            total += weight[..., None] * jnp.take(flat, index, axis=1, mode="clip")
    return total


def _planes(image: jax.Array) -> Planes:
    return [image[..., channel].astype(jnp.float32) for channel in range(3)]


def _dot(a: Planes, b: Planes) -> jax.Array:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
