"""Pictures as rows of small tiles, so that a CPU can skip the tiles where nothing moves."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

TILE = (8, 4)
"""Height and width, in pixels."""
RADIUS = float(np.hypot(TILE[0] - 1, TILE[1] - 1) / 2)
"""From the middle of a tile to that of its farthest pixel."""
_TILES_PER_STEP = 128


def pixel_grid(size: tuple[int, int]) -> np.ndarray:
    """The row and the column of every pixel, as [2, tiles, pixels]. Tiles may overhang."""
    down, across = _counts(size)
    grid = np.indices((down * TILE[0], across * TILE[1])).reshape(2, down, TILE[0], across, -1)
    return grid.swapaxes(2, 3).reshape(2, down * across, -1)


def to_images(packed: jax.Array, size: tuple[int, int]) -> jax.Array:
    """Packed colours [envs, tiles, pixels] -> uint8 [envs, height, width, 3]."""
    down, across = _counts(size)
    rows = packed.reshape(-1, down, across, *TILE).swapaxes(2, 3)
    rows = rows.reshape(-1, down * TILE[0], across * TILE[1])[:, : size[0], : size[1]]
    return (rows[..., None] >> jnp.array([0, 8, 16])).astype(jnp.uint8)


def update_where(busy: jax.Array, packed: jax.Array, draw: Callable[..., jax.Array]) -> jax.Array:
    """Replaces the tiles that are `busy` [envs, tiles] with `draw(envs, tiles, colours)`."""
    envs, tiles = busy.shape
    size = -(-busy.size // _TILES_PER_STEP) * _TILES_PER_STEP
    (todo,) = jnp.nonzero(busy.ravel(), size=size, fill_value=busy.size)
    todo = todo.reshape(-1, _TILES_PER_STEP)

    def step(index: jax.Array, rows: jax.Array) -> jax.Array:
        env, tile = jnp.divmod(todo[index], tiles)
        chosen = rows.at[todo[index]]
        return chosen.set(draw(env, tile, chosen.get(mode="clip")), mode="drop")

    steps = -(-busy.sum() // _TILES_PER_STEP)
    rows = jax.lax.fori_loop(0, steps, step, packed.reshape(envs * tiles, -1))
    return rows.reshape(packed.shape)


def _counts(size: tuple[int, int]) -> tuple[int, int]:
    return -(-size[0] // TILE[0]), -(-size[1] // TILE[1])
