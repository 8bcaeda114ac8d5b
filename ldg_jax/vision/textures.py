"""The colours of textures and of the sky."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np

from ldg_jax.vision.vectors import Vec, clamp


@dataclasses.dataclass(frozen=True, eq=False)
class Texture:
    """A 2D texture, projected along a shape's z axis as MuJoCo does."""

    pixels: np.ndarray
    """[height, width, 3] in [0, 1]."""
    repeats: np.ndarray
    """Per metre, along x and y."""
    corner: np.ndarray
    """Where a repeat has its top left corner."""

    def color(self, x: jax.Array, y: jax.Array, sharpness: jax.Array) -> Vec:
        """The colour at a point of the shape's frame, blurred over 1 / `sharpness` metres."""
        u, v = (x - self.corner[0]) * self.repeats[0], (self.corner[1] - y) * self.repeats[1]
        per_repeat = sharpness * (1 / self.repeats.max())
        mean = self.pixels.mean(axis=(0, 1), dtype=float)
        height, width, _ = self.pixels.shape
        contrast = self.pixels[height // 4, width // 4] - self.pixels[height // 4, -width // 4]
        signs = np.outer(*(np.where(np.arange(n) < n // 2, 1, -1) for n in (height, width)))
        misfit = np.abs(self.pixels - mean - signs[..., None] * contrast / 2).max(axis=-1)
        if np.mean(misfit < 0.02) > 0.95:  # A checker needs no lookup, which is slow on a CPU.
            square = _square_wave(u, per_repeat) * _square_wave(v, per_repeat)
            return Vec.of(mean) + Vec.of(contrast / 2) * square
        row, column = (jnp.floor(t * n).astype(int) % n for t, n in ((v, height), (u, width)))
        texel = Vec.of(jnp.asarray(self.pixels)[row, column])
        return Vec.of(mean).mix(texel, clamp(per_repeat / 4 - 0.25, 0, 1))


def _square_wave(phase: jax.Array, sharpness: jax.Array) -> jax.Array:
    """1 in the first half of each period and -1 in the second, with ramps between."""
    phase = phase + 0.25
    return clamp((0.5 - jnp.abs(2 * (phase - jnp.floor(phase)) - 1)) * sharpness, -1, 1)


def sky_color(faces: jax.Array, ray: Vec, pixel: float) -> Vec:
    """Looks rays up in an OpenGL cube map, whose y axis is the world's z."""
    block = 2 ** max(round(np.log2(pixel * faces.shape[1] / 2)), 0)  # Texels in a pixel.
    block = min(block, faces.shape[1])
    window = (1, block, block, 1)
    faces = jax.lax.reduce_window(faces / block**2, 0.0, jax.lax.add, window, window, "VALID")
    x, y, z = ray.x, ray.z, -ray.y
    axis = jnp.argmax(jnp.abs(jnp.stack([x, y, z])), axis=0)
    major = jnp.choose(axis, [x, y, z], mode="clip")
    right = jnp.choose(axis, [-z * jnp.sign(x), x, x * jnp.sign(z)], mode="clip")
    down = jnp.where(axis == 1, z * jnp.sign(y), -y)
    side = faces.shape[1]
    row, column = (
        clamp((t / jnp.abs(major) + 1) * side / 2, 0, side - 1).astype(int) for t in (down, right)
    )
    return Vec.of(faces[2 * axis + (major < 0), row, column] / 255)
