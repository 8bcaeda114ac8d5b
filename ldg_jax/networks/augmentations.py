"""Random changes to stacks of frames, [batch, frames, height, width, 3], one draw for a stack."""

import jax
import jax.numpy as jnp


def random_shift(key: jax.Array, stacks: jax.Array, pixels: int) -> jax.Array:
    """Moves each stack by up to ±`pixels` each way, repeating its edge. DrQ."""
    if not pixels:
        return stacks
    batch, frames, height, width, channels = stacks.shape
    margin = (pixels, pixels)
    padded = jnp.pad(stacks, ((0, 0), (0, 0), margin, margin, (0, 0)), mode="edge")
    corners = jax.random.randint(key, (batch, 2), 0, 2 * pixels + 1)

    def crop(stack: jax.Array, corner: jax.Array) -> jax.Array:
        start = (0, corner[0], channels * corner[1])
        return jax.lax.dynamic_slice(stack, start, (frames, height, width * channels))

    return jax.vmap(crop)(jax.lax.collapse(padded, 3), corners).reshape(stacks.shape)


def random_convolution(key: jax.Array, stacks: jax.Array) -> jax.Array:
    """A 3×3 convolution with standard normal weights, then a sigmoid. SVEA."""
    batch, _, height, width, channels = stacks.shape
    padded = jnp.pad(stacks, ((0, 0), (0, 0), (1, 1), (1, 1), (0, 0)), mode="edge")
    planes = jnp.moveaxis(padded, -1, 0) / 255
    weights = jax.random.normal(key, (channels, channels, 3, 3, batch, 1, 1, 1))
    mixed = [
        sum(
            own[source, i, j] * planes[source, :, :, i : i + height, j : j + width]
            for source in range(channels)
            for i in range(3)
            for j in range(3)
        )
        for own in weights
    ]
    return 255 * jax.nn.sigmoid(jnp.stack(mixed, axis=-1))
