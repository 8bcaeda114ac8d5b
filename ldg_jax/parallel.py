"""What code needs in order to run on one share of a run that is spread over devices.

Outside `shard_map` over `AXIS`, each function does what is right for a single device.
"""

from typing import TypeVar

import jax

Tree = TypeVar("Tree")

AXIS = "envs"
"""The mesh axis over which a run's envs, replay and batch are split."""


def _spread() -> bool:
    return AXIS in jax.sharding.get_abstract_mesh().manual_axes


def count() -> int:
    """The devices that share the run."""
    return jax.lax.axis_size(AXIS) if _spread() else 1


def index() -> jax.Array | int:
    """This device's place among them."""
    return jax.lax.axis_index(AXIS) if _spread() else 0


def own_key(key: jax.Array) -> jax.Array:
    """A key that differs between devices, from one that they share."""
    return jax.random.fold_in(key, index()) if count() > 1 else key


def total(tree: Tree) -> Tree:
    """The sum over devices."""
    return jax.lax.psum(tree, AXIS) if _spread() else tree


def mean(tree: Tree) -> Tree:
    """The mean over devices."""
    return jax.lax.pmean(tree, AXIS) if _spread() else tree


def gathered(rows: jax.Array) -> jax.Array:
    """The rows of all devices, in their order."""
    return jax.lax.all_gather(rows, AXIS, tiled=True) if _spread() else rows
