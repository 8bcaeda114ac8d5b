"""3-vectors as three arrays. XLA vectorises these across pixels, which a last axis of 3 stops."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from flax.struct import PyTreeNode

Tree = TypeVar("Tree")

TINY = 1e-12


def lesser(a: Any, b: Any) -> jax.Array:
    """One x86 instruction, where `jnp.minimum` takes three to pass NaN on."""
    return jnp.where(a < b, a, b)


def greater(a: Any, b: Any) -> jax.Array:
    return jnp.where(a > b, a, b)


def clamp(value: Any, low: Any, high: Any) -> jax.Array:
    return lesser(greater(value, low), high)


class Vec(PyTreeNode):
    """A point, a direction or a colour. Arithmetic is by component, and broadcasts."""

    x: Any
    y: Any
    z: Any

    @classmethod
    def of(cls, array: Any) -> "Vec":
        """Splits the last axis."""
        return cls(array[..., 0], array[..., 1], array[..., 2])

    @property
    def parts(self) -> tuple[Any, Any, Any]:
        return self.x, self.y, self.z

    def map(self, function: Callable[..., Any], *others: Any) -> "Vec":
        """Applies `function` to each component. What is not a `Vec` serves all three."""
        columns = [other.parts if isinstance(other, Vec) else (other,) * 3 for other in others]
        return Vec(*map(function, self.parts, *columns))

    def __add__(self, other: Any) -> "Vec":
        return self.map(jnp.add, other)

    def __sub__(self, other: Any) -> "Vec":
        return self.map(jnp.subtract, other)

    def __mul__(self, other: Any) -> "Vec":
        return self.map(jnp.multiply, other)

    def __neg__(self) -> "Vec":
        return self.map(jnp.negative)

    def dot(self, other: "Vec") -> jax.Array:
        return self.x * other.x + self.y * other.y + self.z * other.z

    def unit(self) -> "Vec":
        return self * jax.lax.rsqrt(self.dot(self) + TINY)

    def mix(self, other: "Vec", weight: Any) -> "Vec":
        """This at weight 0, and `other` at weight 1."""
        return self + (other - self) * weight


class Axes(PyTreeNode):
    """A frame's three axes, in world coordinates."""

    x: Vec
    y: Vec
    z: Vec

    @classmethod
    def of(cls, matrix: Any) -> "Axes":
        """The columns of [..., 3, 3]."""
        return cls(*(Vec.of(matrix[..., column]) for column in range(3)))

    def to_local(self, vector: Vec) -> Vec:
        return Vec(self.x.dot(vector), self.y.dot(vector), self.z.dot(vector))

    def to_world(self, vector: Vec) -> Vec:
        return self.x * vector.x + self.y * vector.y + self.z * vector.z


def pack(color: Vec) -> jax.Array:
    """A colour in [0, 1] as one int32, so that XLA makes all its channels in one pass."""
    red, green, blue = (clamp(c * 255 + 0.5, 0, 255).astype(jnp.int32) for c in color.parts)
    return red | green << 8 | blue << 16


def unpack(packed: jax.Array) -> Vec:
    """The inverse of `pack`."""
    return Vec(*((packed >> shift & 255).astype(jnp.float32) / 255 for shift in (0, 8, 16)))


def tabulate(tree: Tree, envs: int) -> tuple[jax.Array, Callable[[jax.Array], Tree]]:
    """A tree of scalars and [envs] arrays as one [envs, columns] table, and a reader of its rows.

    On a CPU, XLA splits a loop over pixels that has about a hundred inputs, and slows one that
    gathers.
    """
    leaves, structure = jax.tree.flatten(tree)
    arrays = {id(leaf): leaf for leaf in leaves if isinstance(leaf, jax.Array)}
    table = jnp.stack([jnp.broadcast_to(array, envs) for array in arrays.values()], axis=1)

    def read(rows: jax.Array) -> Tree:
        columns = dict(zip(arrays, jnp.unstack(rows, axis=-1), strict=True))
        return jax.tree.unflatten(structure, [columns.get(id(leaf), leaf) for leaf in leaves])

    return table, read
