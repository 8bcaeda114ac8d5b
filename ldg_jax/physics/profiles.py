"""The `fast` physics profile: a model's integrator, solver and contacts, tuned for throughput."""

import dataclasses

import mujoco

PROFILES = ("exact", "fast")


@dataclasses.dataclass(frozen=True)
class FastProfile:
    """How one task's model is cheapened. The control period stays as it is."""

    substeps: int
    """Physics steps per control step."""
    iterations: int
    """Newton iterations of the constraint solver."""
    line_search_iterations: int
    touching: tuple[str, ...]
    """The geoms that collide, and only with the floor."""
    tips_only: bool = False
    """Each of those capsules becomes the sphere at its far end: one contact in place of two."""
    implicit_damping: bool = False
    """It costs a second factorisation in every step, and only stiffly damped joints need it."""

    def apply(self, spec: mujoco.MjSpec, control_period: float) -> None:
        """Edits `spec` in place."""
        spec.option.timestep = control_period / self.substeps
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_EULER
        spec.option.iterations = self.iterations
        spec.option.ls_iterations = self.line_search_iterations
        if not self.implicit_damping:
            spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_EULERDAMP
        if self.tips_only:
            _shrink_to_tips(spec, self.touching)
        for geom in spec.geoms:
            geom.contype = int(geom.name in self.touching)
            geom.conaffinity = int(geom.type == mujoco.mjtGeom.mjGEOM_PLANE)


def _shrink_to_tips(spec: mujoco.MjSpec, names: tuple[str, ...]) -> None:
    """Keeps every body's inertia, and every geom's index and so its drawn friction."""
    model = spec.compile()
    spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_AUTO
    for name in names:
        geom = spec.geom(name)
        body, compiled = geom.parent, model.body(model.geom(name).bodyid[0])
        body.explicitinertial = True
        body.mass, body.inertia = compiled.mass[0], compiled.inertia
        body.ipos, body.iquat = compiled.ipos, compiled.iquat
        geom.type, geom.pos = mujoco.mjtGeom.mjGEOM_SPHERE, geom.fromto[3:]
        geom.fromto[0] = float("nan")
