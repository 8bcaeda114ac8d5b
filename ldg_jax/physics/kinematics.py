"""Where a model's parts are at given joint positions, in JAX, whichever engine moved them."""

import contextlib
import copy
import io
import warnings
from typing import Any, NamedTuple

import jax
import mujoco
import numpy as np

from ldg_jax.physics.engine import Fields

with contextlib.redirect_stdout(io.StringIO()):  # MJX prints a notice if Warp is not installed.
    from mujoco import mjx


class Poses(NamedTuple):
    """The `MjData` fields of these names, for one env. Matrices are [..., 3, 3]."""

    xpos: jax.Array
    xmat: jax.Array
    xipos: jax.Array
    subtree_com: jax.Array
    geom_xpos: jax.Array
    geom_xmat: jax.Array
    site_xpos: jax.Array
    site_xmat: jax.Array
    cam_xpos: jax.Array
    cam_xmat: jax.Array

    @classmethod
    def of(cls, *simulations: mujoco.MjData) -> "Poses":
        """Read from C MuJoCo, with a leading axis for the simulations."""

        def stacked(name: str) -> Any:
            column = np.array([getattr(data, name) for data in simulations], np.float32)
            return column.reshape(*column.shape[:2], 3, 3) if name.endswith("xmat") else column

        return cls(*map(stacked, cls._fields))


class Kinematics:
    """MJX's forward kinematics for one model."""

    def __init__(self, model: mujoco.MjModel) -> None:
        model = copy.copy(model)
        # MJX refuses a model with contacts that it cannot simulate, and poses need none.
        model.geom_contype[:] = model.geom_conaffinity[:] = 0
        with jax.ensure_compile_time_eval(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"mujoco\.mjx")
            self._model = mjx.put_model(model, impl="jax")
            self._blank = mjx.make_data(model, impl="jax")

    def __call__(self, qpos: jax.Array, fields: Fields | None = None) -> Poses:
        """The poses of one env. `fields` replace those of the model, as `geom_pos` for a goal."""
        model = self._model.replace(**(fields or {}))
        with jax.default_matmul_precision("highest"), warnings.catch_warnings():
            warnings.filterwarnings("ignore", category=FutureWarning, module=r"mujoco\.mjx")
            data = mjx.kinematics(model, self._blank.replace(qpos=qpos))
            data = mjx.camlight(model, mjx.com_pos(model, data))
        return Poses(*(getattr(data, name) for name in Poses._fields))
