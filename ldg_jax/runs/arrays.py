"""Pytrees as flat, named arrays: the form in which checkpoints and policies are stored."""

from collections.abc import Mapping
from typing import Any, TypeVar

import jax
import numpy as np

from ldg_jax.errors import InputError

Tree = TypeVar("Tree")


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def to_arrays(tree: Any) -> dict[str, np.ndarray]:
    """Host copies of the leaves, by path. Empty leaves, which Orbax refuses, are left out."""
    leaves = jax.tree.leaves_with_path(tree)
    return {_name(path): np.array(leaf) for path, leaf in leaves if leaf.size}


def from_arrays(shapes: Tree, arrays: Mapping[str, np.ndarray], source: object) -> Tree:
    """Fills a tree of `ShapeDtypeStruct`s with `arrays`, which came from `source`."""

    def fill(path: Any, wanted: jax.ShapeDtypeStruct) -> jax.Array:
        array = arrays.get(_name(path)) if wanted.size else np.zeros(wanted.shape)
        if array is None or array.shape != wanted.shape:
            raise InputError(
                f"{source} does not fit its config: {_name(path)} is not {wanted.shape}"
            )
        return jax.numpy.array(array, wanted.dtype)

    return jax.tree.map_with_path(fill, shapes)
