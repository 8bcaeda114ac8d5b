"""Vmapped MJX, in its JAX or its Warp implementation. The engines for accelerators."""

import contextlib
import io
import warnings
from typing import Any

import jax
import jax.numpy as jnp
import mujoco

from ldg_jax.errors import InputError
from ldg_jax.physics.engine import Fields, PhysicsState, PhysicsStep

with contextlib.redirect_stdout(io.StringIO()):  # MJX prints a notice if Warp is not installed.
    from mujoco import mjx


class MjxEngine:
    """An `Engine` on MJX. Only the integration state passes from one physics step to the next."""

    def __init__(
        self, model: mujoco.MjModel, substeps: int, derived: tuple[str, ...], impl: str = "jax"
    ) -> None:
        self._host_model = model
        try:
            if model.opt.noslip_iterations:
                raise NotImplementedError("noslip_iterations")
            self._model = mjx.put_model(model, impl=impl)
            if impl == "jax":
                jax.eval_shape(lambda: mjx.make_data(model, impl=impl))
        except (NotImplementedError, ValueError) as error:
            name = "mjx" if impl == "jax" else impl
            raise InputError(
                f"the {name} engine lacks what this model needs: {' '.join(str(error).split())}. "
                "Use --engine=native"
            ) from error
        self._substeps = substeps
        self._derived = derived
        self._impl = impl

    def step(
        self, state: PhysicsState, ctrl: jax.Array, fields: Fields, forces: jax.Array | None = None
    ) -> PhysicsStep:
        """See `Engine.step`."""
        # Accelerators multiply in TF32 or bfloat16 by default, which contacts do not survive.
        with jax.default_matmul_precision("highest"), warnings.catch_warnings():
            warnings.filterwarnings("ignore", category=FutureWarning, module=r"mujoco\.mjx")
            blank = self._blank_data(len(ctrl))
            after, derived = jax.vmap(self._step_one, (None, 0, 0, 0, 0), axis_size=len(ctrl))(
                blank, state, ctrl, fields, forces
            )
        return PhysicsStep(after, derived, after.exploded())

    def _blank_data(self, num_envs: int) -> Any:
        model = self._host_model
        if self._impl == "jax":
            return mjx.make_data(model, impl="jax")
        # Warp drops what does not fit its buffers. A primitive on the floor has up to 2 contacts of
        # 4 rows each; as many again are left for self-collisions.
        contacts = 4 * model.ngeom
        return mjx.make_data(
            model, impl="warp", naconmax=num_envs * contacts, njmax=4 * contacts + model.njnt
        )

    def _with_fields(self, fields: Fields) -> Any:
        """The model with one env's values, for those fields that MJX reads as arrays."""
        values = {name: value for name, value in fields.items() if name.startswith("opt.")}
        for name, value in fields.items():
            for owner, path in ((self._model._impl, f"_impl.{name}"), (self._model, name)):
                if isinstance(vars(owner).get(name), jax.Array):
                    values[path] = value
        return self._model.tree_replace(values)

    def _step_one(
        self,
        blank: Any,
        state: PhysicsState,
        ctrl: jax.Array,
        fields: Fields,
        forces: jax.Array | None,
    ) -> tuple[PhysicsState, Fields]:
        model = self._with_fields(fields)
        blank = blank.replace(ctrl=ctrl)
        if forces is not None:
            blank = blank.replace(xfrc_applied=forces)

        def substep(carry: tuple[PhysicsState, Fields], _: None) -> tuple[Any, None]:
            data = mjx.step(model, blank.replace(**vars(carry[0])))
            if "cfrc_ext" in self._derived and self._impl == "jax":
                data = mjx.rne_postconstraint(model, data)
            after = PhysicsState(data.qpos, data.qvel, data.act, data.qacc_warmstart)
            return (after, self._read(data)), None

        start = (state, jax.tree.map(jnp.zeros_like, self._read(blank)))
        return jax.lax.scan(substep, start, length=self._substeps)[0]

    def _read(self, data: Any) -> Fields:
        return {
            name: getattr(data if name in vars(data) else data._impl, name)
            for name in self._derived
        }
