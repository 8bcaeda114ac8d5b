"""Pytrees as flat, named arrays: the form in which checkpoints and policies are stored."""

import io
from collections.abc import Mapping
from typing import Any, TypeVar

import jax
import numpy as np
from etils import epath

from ldg_jax.errors import InputError
from ldg_jax.files import write_whole

Tree = TypeVar("Tree")


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def by_name(tree: Any) -> dict[str, Any]:
    """The leaves, by path. Empty leaves, which Orbax refuses, are left out."""
    return {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(tree) if leaf.size}


def to_arrays(tree: Any) -> dict[str, np.ndarray]:
    """Host copies of `by_name`."""
    return {name: np.array(leaf) for name, leaf in by_name(tree).items()}


def write_arrays(path: epath.Path, arrays: Mapping[str, np.ndarray]) -> None:
    """Writes an `.npz` of plain arrays, whole."""
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **arrays)
    write_whole(path, file.getvalue())


def from_arrays(shapes: Tree, arrays: Mapping[str, np.ndarray], source: object) -> Tree:
    """Fills a tree of `ShapeDtypeStruct`s with `arrays`, which came from `source`."""

    def fill(path: Any, wanted: jax.ShapeDtypeStruct) -> jax.Array:
        array = arrays.get(_name(path)) if wanted.size else np.zeros(wanted.shape)
        if array is None or array.shape != wanted.shape:
            raise InputError(
                f"{source} does not fit its config: {_name(path)} is not {wanted.shape}"
            )
        return jax.device_put(array.astype(wanted.dtype), wanted.sharding)

    return jax.tree.map_with_path(fill, shapes)
