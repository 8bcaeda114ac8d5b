"""The dynamics table: many sets of physical parameters, each with its derived constants."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from flax import struct
from mujoco.batch import MODEL_FIELDS, Batch

from ldg_jax.physics.engine import Fields

Range = tuple[float, float]


class Ranges(NamedTuple):
    """The interval from which each factor is drawn, as a multiple of its nominal value."""

    mass: Range = (1.0, 1.0)
    damping: Range = (1.0, 1.0)
    friction: Range = (1.0, 1.0)
    torque: Range = (1.0, 1.0)


class Factors(NamedTuple):
    """Multipliers on nominal values, one row for each set of dynamics."""

    mass: np.ndarray
    """[rows, bodies]. Inertia is left alone."""
    damping: np.ndarray
    """[rows, degrees of freedom]."""
    friction: np.ndarray
    """[rows, geoms], on the sliding coefficient."""
    torque: np.ndarray
    """[rows, 1], on the command, before MuJoCo clips it to the control range."""


class DynamicsTable(struct.PyTreeNode):
    """Rows of physics. A row's index is its dynamics id."""

    fields: Fields
    """`MjModel` fields that differ between rows, derived constants included: [rows, ...]."""
    torque: jax.Array
    """[rows, 1]."""
    factors: jax.Array
    """What only a privileged method may see: `describe`."""

    def rows(self, index: jax.Array) -> "DynamicsTable":
        """The table of the rows at `index`."""
        return jax.tree.map(lambda column: column[index], self)


def draw_factors(
    model: mujoco.MjModel, ranges: Ranges, rows: int, rng: np.random.Generator
) -> Factors:
    """Draws every body, joint and geom on its own, uniformly."""
    sizes = (model.nbody, model.nv, model.ngeom, 1)
    return Factors(
        *(rng.uniform(*span, (rows, size)) for span, size in zip(ranges, sizes, strict=True))
    )


def stack_factors(parts: list[Factors]) -> Factors:
    """The rows of all `parts`, in order."""
    return Factors(*(np.concatenate(columns) for columns in zip(*parts, strict=True)))


def describe(model: mujoco.MjModel, factors: Factors) -> np.ndarray:
    """The multipliers that have an effect, less one, side by side: [rows, factors]."""
    nominal = (model.body_mass, model.dof_damping, model.geom_friction[:, 0], np.ones(1))
    columns = [column[:, value > 0] for column, value in zip(factors, nominal, strict=True)]
    return np.concatenate(columns, axis=1, dtype=np.float32) - 1


def factor_count(model: mujoco.MjModel) -> int:
    """The width of `describe`."""
    return describe(model, draw_factors(model, Ranges(), 1, np.random.default_rng(0))).shape[1]


def build_table(model: mujoco.MjModel, factors: Factors) -> DynamicsTable:
    """Applies `factors` to `model`, and has MuJoCo recompute each row's derived constants."""
    batch = Batch(model, len(factors.torque))
    batch.expand("body_mass")[:] *= factors.mass
    batch.expand("dof_damping")[:] *= factors.damping
    batch.expand("geom_friction")[:, :, 0] *= factors.friction
    batch.set_const()
    expanded = {name: batch.expanded(name) for name in sorted(MODEL_FIELDS)}
    fields = {
        name: jnp.asarray(column.astype(np.float32))
        for name, column in expanded.items()
        if column is not None and not name.startswith(("cam_", "light_"))
    }
    torque = factors.torque.astype(np.float32)
    return DynamicsTable(fields, jnp.asarray(torque), jnp.asarray(describe(model, factors)))
