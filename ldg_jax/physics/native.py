"""C MuJoCo on a thread pool, behind a JAX callback. The engine for CPUs."""

import contextlib
import copy
import functools
import math
import threading
from collections.abc import Mapping

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import psutil
from mujoco.batch import Batch, SimulationError

from ldg_jax.physics.engine import Fields, PhysicsState, PhysicsStep

_STATE = ("qpos", "qvel", "act", "qacc_warmstart")
_BAD_NUMBERS = [
    int(mujoco.mjtWarning.mjWARN_BADQPOS),
    int(mujoco.mjtWarning.mjWARN_BADQVEL),
    int(mujoco.mjtWarning.mjWARN_BADQACC),
    int(mujoco.mjtWarning.mjWARN_BADCTRL),
]

Layout = Mapping[str, tuple[int, ...]]
"""Names and per-env shapes of the arrays that are packed side by side into one [envs, width]."""


def usable_cores() -> int:
    """The cores that this process may run on, which under a scheduler are not all there are."""
    process = psutil.Process()
    return (
        len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1
    )


def _unpack(packed: np.ndarray | jax.Array, layout: Layout) -> dict:
    arrays, start = {}, 0
    for name, shape in layout.items():
        stop = start + math.prod(shape)
        arrays[name] = packed[:, start:stop].reshape(len(packed), *shape)
        start = stop
    return arrays


class NativeEngine:
    """An `Engine` on `mujoco.batch`. Every call writes all its inputs, so calls are repeatable."""

    def __init__(self, model: mujoco.MjModel, substeps: int, derived: tuple[str, ...]) -> None:
        self._model = copy.copy(model)
        self._substeps = substeps
        self._derived = derived
        self._scratch = mujoco.MjData(model)
        self._batches: dict[tuple, Batch] = {}
        # Callbacks from several devices or threads would otherwise write into each other's envs.
        self._lock = threading.Lock()
        # A force sensor gives contact forces at RK4's first stage. Gymnasium reads its last one,
        # which only a simulation's own MjData still holds.
        self._reads_last_stage = (
            "cfrc_ext" in derived and model.opt.integrator == mujoco.mjtIntegrator.mjINT_RK4
        )
        if self._reads_last_stage and "sensordata" not in derived:
            self._model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_SENSOR
        self._outputs = {name: getattr(self._scratch, name).shape for name in _STATE + derived}
        self._outputs["failed"] = ()

    def step(
        self, state: PhysicsState, ctrl: jax.Array, fields: Fields, forces: jax.Array | None = None
    ) -> PhysicsStep:
        """See `Engine.step`."""
        inputs = {name: getattr(state, name) for name in _STATE} | {"ctrl": ctrl, **fields}
        if forces is not None:
            inputs["xfrc_applied"] = forces
        layout = {name: array.shape[1:] for name, array in inputs.items()}
        width = sum(math.prod(shape) for shape in self._outputs.values())
        # One array each way: a callback pays for every array that crosses it.
        packed = jax.pure_callback(
            functools.partial(self._step_on_host, layout),
            jax.ShapeDtypeStruct((len(ctrl), width), jnp.float32),
            jnp.concatenate([array.reshape(len(ctrl), -1) for array in inputs.values()], axis=1),
            vmap_method="broadcast_all",
        )
        outputs = _unpack(packed, self._outputs)
        after = PhysicsState(*(outputs[name] for name in _STATE))
        derived = {name: outputs[name] for name in self._derived}
        return PhysicsStep(after, derived, (outputs["failed"] > 0) | after.exploded())

    def _step_on_host(self, layout: Layout, packed: jax.Array) -> np.ndarray:
        rows = np.asarray(packed).reshape(-1, packed.shape[-1])
        with self._lock:
            batch = self._batch(len(rows), layout)
            for name, values in _unpack(rows, layout).items():
                (batch.bind if hasattr(self._scratch, name) else batch.expand)(name)[:] = values
            batch.warning[:] = 0
            with contextlib.suppress(SimulationError):  # Read from `status` below.
                batch.step(nstep=self._substeps)
            outputs = {name: batch.bind(name) for name in _STATE + self._derived}
            if self._reads_last_stage:
                outputs["cfrc_ext"] = self._contact_forces(batch)
            # MuJoCo puts a diverged simulation back to a finite state, and only counts a warning.
            outputs["failed"] = batch.warning[:, _BAD_NUMBERS, 1].any(1) | (batch.status != 0)
            columns = [array.reshape(len(rows), -1) for array in outputs.values()]
            with np.errstate(over="ignore"):
                result = np.concatenate(columns, axis=1, dtype=np.float32)
        return result.reshape(*packed.shape[:-1], -1)

    def _batch(self, size: int, layout: Layout) -> Batch:
        key = (size, *layout)
        if key not in self._batches:
            batch = Batch(self._model, size, min(size, usable_cores()), self._reads_last_stage)
            for name in (*self._derived, "ncon"):
                batch.bind(name)  # A field is copied out only by calls after it was bound.
            self._batches[key] = batch
        return self._batches[key]

    def _contact_forces(self, batch: Batch) -> np.ndarray:
        data, cfrc_ext = self._scratch, self._scratch.cfrc_ext
        forces = np.zeros((batch.nsim, *cfrc_ext.shape))
        loaded = (batch.bind("ncon") > 0) | batch.bind("xfrc_applied").any((1, 2))
        for env in np.flatnonzero(loaded).tolist():
            mujoco.mj_rnePostConstraint(self._model, batch.get_data(env, data))
            forces[env] = cfrc_ext
        return forces
