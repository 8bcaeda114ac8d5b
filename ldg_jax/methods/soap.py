"""SOAP (Vyas et al., 2024): Adam, run in the eigenbasis of each weight matrix's gradients.

The inputs of a small ReLU layer are strongly correlated, so Adam, which scales each weight on its
own, creeps along most directions. Optax has no SOAP.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import struct
from threadpoolctl import threadpool_limits

MAX_AXIS = 1024
"""A longer axis is not rotated: its eigenvectors would cost more than they save."""
_MEAN_DECAY, _SQUARE_DECAY, _COVARIANCE_DECAY = 0.9, 0.99, 0.98
_OBSERVE_EVERY, _FIRST_REBASE_EVERY, _REBASE_EVERY = 4, 16, 128

Covariances = dict[int, jax.Array]
"""Running means of G Gᵀ and Gᵀ G, for a matrix's gradient G, by axis."""


def one_blas_thread() -> AbstractContextManager:
    """For training on a CPU. After each `eigh`, idle BLAS threads spin on the physics' cores."""
    import scipy.linalg  # noqa: F401  JAX loads this LAPACK late. Only a loaded one can be limited.

    return threadpool_limits(1, "blas")


def _product(a: jax.Array, b: jax.Array, dtype: Any) -> jax.Array:
    return (a.astype(dtype) @ b.astype(dtype)).astype(jnp.float32)


class Basis(NamedTuple):
    """An orthogonal matrix, and its transpose: the CPU is slow on a transposed left operand."""

    columns: jax.Array
    rows: jax.Array


def _rotate(x: jax.Array, bases: dict[int, Basis], back: bool = False) -> jax.Array:
    """Q₀ᵀ x Q₁, or its inverse, for those of the two axes that have a basis."""
    for axis, basis in bases.items():
        right, left = basis[::-1] if back else basis
        x = _product(x, right, right.dtype) if axis else _product(left, x, left.dtype)
    return x


def _rotated_axes(weights: jax.Array) -> dict[int, int]:
    shape = weights.shape if weights.ndim == 2 else ()
    return {axis: size for axis, size in enumerate(shape) if 1 < size <= MAX_AXIS}


def _observed(gradient: jax.Array, covariances: Covariances, dtype: Any) -> Covariances:
    def added(covariance: jax.Array, rows: jax.Array) -> jax.Array:
        outer = _product(rows, rows.T, dtype)
        return _COVARIANCE_DECAY * covariance + (1 - _COVARIANCE_DECAY) * outer

    return {axis: added(old, gradient.T if axis else gradient) for axis, old in covariances.items()}


class Tracker(struct.PyTreeNode):
    """Adam's two moments of one array's gradient, in the coordinates of `bases`."""

    mean: jax.Array
    square: jax.Array
    bases: dict[int, Basis]
    """By axis. With none, this is Adam."""

    @classmethod
    def create(cls, weights: jax.Array, dtype: Any) -> "Tracker":
        """For `weights`, with rotations at the precision `dtype`."""
        bases = {
            axis: Basis(jnp.eye(size, dtype=dtype), jnp.eye(size, dtype=dtype))
            for axis, size in _rotated_axes(weights).items()
        }
        return cls(jnp.zeros_like(weights), jnp.zeros_like(weights), bases)

    def rebased(self, covariances: Covariances) -> "Tracker":
        """On the eigenvectors of `covariances`, with both moments carried over to them."""
        bases, turns = {}, {}
        for axis, (old, old_rows) in self.bases.items():
            covariance = covariances[axis]
            new = jnp.linalg.eigh(covariance / (jnp.trace(covariance) + 1e-30))[1]
            # The solver gives NaN when it fails to converge.
            new = jnp.where(jnp.isfinite(new).all(), new.astype(old.dtype), old)
            turn = old_rows @ new
            bases[axis], turns[axis] = Basis(new, new.T), Basis(turn, turn.T)
        # Left as it is, a small second moment would meet another direction's large gradient.
        square = _rotate(self.square, jax.tree.map(jnp.square, turns))
        return Tracker(_rotate(self.mean, turns), square, bases)

    def advanced(self, gradient: jax.Array) -> "Tracker":
        """With `gradient` added to the moments."""
        rotated = _rotate(gradient, self.bases)
        return self.replace(
            mean=_MEAN_DECAY * self.mean + (1 - _MEAN_DECAY) * rotated,
            square=_SQUARE_DECAY * self.square + (1 - _SQUARE_DECAY) * rotated**2,
        )

    def direction(self, count: jax.Array) -> jax.Array:
        """The step after `count` gradients. It is at most 1 along each eigenvector."""
        mean = self.mean * (1 / (1 - _MEAN_DECAY**count))
        square = self.square * (1 / (1 - _SQUARE_DECAY**count))
        return _rotate(jnp.clip(mean / (jnp.sqrt(square) + 1e-8), -1, 1), self.bases, back=True)


class SoapState(NamedTuple):
    """The steps taken, and two trees with an entry for each array of weights."""

    count: jax.Array  # type: ignore[assignment]
    covariances: Any
    trackers: Any


@jax.custom_batching.custom_vmap
def _in_any_run(due: jax.Array) -> jax.Array:
    return due


_in_any_run.def_vmap(lambda size, batched, due: (_in_any_run(due.any()), False))


def _when(due: jax.Array, change: Callable[[Any], Any], tree: Any) -> Any:
    def changed(old: Any) -> Any:
        return optax.tree.where(due, change(old), old)

    # Vmapped over runs, a cond on each run's own `due` would do the work in every step.
    return jax.lax.cond(_in_any_run(due), changed, lambda old: old, tree)


def scale_by_soap(precision: str = "float32") -> optax.GradientTransformation:
    """As `optax.scale_by_adam`. `precision` is that of the rotations."""

    def init(params: Any) -> SoapState:
        def unseen(weights: jax.Array) -> Covariances:
            return {axis: jnp.zeros((size, size)) for axis, size in _rotated_axes(weights).items()}

        trackers = jax.tree.map(lambda weights: Tracker.create(weights, precision), params)
        return SoapState(jnp.zeros((), jnp.int32), jax.tree.map(unseen, params), trackers)

    def update(gradient: Any, state: Any, params: Any = None) -> tuple[Any, SoapState]:
        def each(change: Callable[..., Any], *trees: Any) -> Any:
            return jax.tree.map(change, gradient, *trees)

        count, covariances, trackers = state
        covariances = _when(
            count % _OBSERVE_EVERY == 0,
            lambda old: each(lambda g, c: _observed(g, c, precision), old),
            covariances,
        )
        trackers = _when(
            count % jnp.where(count < _REBASE_EVERY, _FIRST_REBASE_EVERY, _REBASE_EVERY) == 0,
            lambda old: each(lambda _, t, c: t.rebased(c), old, covariances),
            trackers,
        )
        trackers = each(lambda g, t: t.advanced(g), trackers)
        directions = each(lambda _, t: t.direction(count + 1), trackers)
        return directions, SoapState(count + 1, covariances, trackers)

    return optax.GradientTransformation(init, update)
