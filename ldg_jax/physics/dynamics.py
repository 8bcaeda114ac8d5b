"""The dynamics table: many sets of physical parameters, each with its derived constants."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from flax import struct
from mujoco.batch import MODEL_FIELDS, Batch, SimulationError

from ldg_jax.errors import InputError
from ldg_jax.physics.engine import Fields

Range = tuple[float, float]


def as_range(name: str, values: tuple[float, ...]) -> Range:
    """One value or two, as (low, high)."""
    if len(values) > 2 or values[0] > values[-1]:
        raise InputError(f"{name} must be one value or LOW,HIGH in that order, not {values}")
    return values[0], values[-1]


class Ranges(NamedTuple):
    """The interval from which each factor is drawn, as a multiple of its nominal value."""

    mass: Range = (1.0, 1.0)
    damping: Range = (1.0, 1.0)
    friction: Range = (1.0, 1.0)
    torque: Range = (1.0, 1.0)


class Variation(NamedTuple):
    """A range for some columns of one of the `Factors`."""

    factor: str
    columns: tuple[int, ...]
    span: Range


class Factors(NamedTuple):
    """Multipliers on nominal values, one row for each set of dynamics."""

    mass: np.ndarray
    """[rows, bodies]."""
    damping: np.ndarray
    """[rows, degrees of freedom]."""
    friction: np.ndarray
    """[rows, geoms], on the sliding coefficient."""
    torque: np.ndarray
    """[rows, 1]. The task applies it, in `Task.actuate`."""
    center_of_mass: np.ndarray
    """[rows, 3 × bodies]: no multipliers, but metres along each body's own axes."""
    armature: np.ndarray
    """[rows, degrees of freedom]."""
    gear: np.ndarray
    """[rows, actuators]."""
    gains: np.ndarray
    """[rows, actuators], on the force before it is limited."""
    gravity: np.ndarray
    """[rows, 1]."""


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
    model: mujoco.MjModel,
    ranges: Ranges,
    rows: int,
    rng: np.random.Generator,
    variations: Sequence[Variation] = (),
) -> Factors:
    """Draws every body, joint and geom on its own, uniformly."""
    sizes = (model.nbody, model.nv, model.ngeom, 1)
    factors = Factors._make(
        [
            *(rng.uniform(*span, (rows, size)) for span, size in zip(ranges, sizes, strict=True)),
            np.zeros((rows, 3 * model.nbody), np.float32),
            *(np.ones((rows, size), np.float32) for size in (model.nv, model.nu, model.nu, 1)),
        ]
    )
    for factor, columns, span in variations:
        getattr(factors, factor)[:, columns] = rng.uniform(*span, (rows, len(columns)))
    return factors


def stack_factors(parts: list[Factors]) -> Factors:
    """The rows of all `parts`, in order."""
    return Factors(*(np.concatenate(columns) for columns in zip(*parts, strict=True)))


def describe(model: mujoco.MjModel, factors: Factors) -> np.ndarray:
    """The multipliers of `Ranges` that have an effect, less one, side by side: [rows, factors]."""
    nominal = (model.body_mass, model.dof_damping, model.geom_friction[:, 0], np.ones(1))
    columns = [column[:, value > 0] for column, value in zip(factors, nominal, strict=False)]
    return np.concatenate(columns, axis=1, dtype=np.float32) - 1


def factor_count(model: mujoco.MjModel) -> int:
    """The width of `describe`."""
    return describe(model, draw_factors(model, Ranges(), 1, np.random.default_rng(0))).shape[1]


def force_terms(model: mujoco.MjModel) -> dict[str, np.ndarray]:
    """Which entries of the actuators' parameters their force is proportional to."""
    entry = np.arange(model.actuator_gainprm.shape[1])
    muscles = {
        "actuator_gainprm": model.actuator_gaintype == mujoco.mjtGain.mjGAIN_MUSCLE,
        "actuator_biasprm": model.actuator_biastype == mujoco.mjtBias.mjBIAS_MUSCLE,
    }
    return {name: np.where(is_[:, None], entry == 2, entry < 3) for name, is_ in muscles.items()}


def build_table(
    model: mujoco.MjModel, factors: Factors, with_inertia: bool = False
) -> DynamicsTable:
    """Applies `factors` to `model`, and has MuJoCo recompute each row's derived constants."""
    batch = Batch(model, len(factors.torque))
    batch.expand("body_mass")[:] *= factors.mass
    batch.expand("dof_damping")[:] *= factors.damping
    batch.expand("geom_friction")[:, :, 0] *= factors.friction
    # Every field of the table is copied at every step, so these join it only where they vary.
    gains = factors.gains[..., None]
    multipliers = {
        "body_inertia": factors.mass[..., None] if with_inertia else np.ones(1),
        "dof_armature": factors.armature,
        "actuator_gear": factors.gear[..., None],
        "opt.gravity": factors.gravity,
        # An explicit pair has a friction of its own.
        "pair_friction": np.where(
            np.arange(5) < 2,
            factors.friction[:, np.stack([model.pair_geom1, model.pair_geom2])].mean(1)[..., None],
            1,
        ),
    }
    if (gains != 1).any():
        multipliers |= {name: np.where(on, gains, 1) for name, on in force_terms(model).items()}
    for name, multiplier in multipliers.items():
        if (multiplier != 1).any():
            batch.expand(name)[:] *= multiplier
    if factors.center_of_mass.any():
        batch.expand("body_ipos")[:] += factors.center_of_mass.reshape(-1, model.nbody, 3)
    try:
        batch.set_const()
    except SimulationError as error:
        raise InputError(f"MuJoCo refuses these factors: {batch.error(error.ids[0])}") from error
    expanded = {name: batch.expanded(name) for name in sorted(MODEL_FIELDS)}
    fields = {
        name: jnp.asarray(column.astype(np.float32))
        for name, column in expanded.items()
        if column is not None and not name.startswith(("cam_", "light_"))
    }
    torque = factors.torque.astype(np.float32)
    return DynamicsTable(fields, jnp.asarray(torque), jnp.asarray(describe(model, factors)))
