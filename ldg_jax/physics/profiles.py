"""The `fast` physics profile: a model's integrator, solver and contacts, tuned for throughput."""

import dataclasses

import mujoco

PROFILES = ("exact", "fast")

_LONGEST_EULER_STEP = 0.005
_MOST_ITERATIONS = 8


def cheapen_solver(spec: mujoco.MjSpec) -> None:
    """The `fast` profile of a model that nobody has tuned. Its contacts stay as they are."""
    option = spec.option
    if option.integrator == mujoco.mjtIntegrator.mjINT_RK4:
        in_fluid = option.density or option.viscosity  # MJX has no implicit drag.
        integrators = mujoco.mjtIntegrator
        option.integrator = integrators.mjINT_EULER if in_fluid else integrators.mjINT_IMPLICITFAST
        option.timestep = min(option.timestep, _LONGEST_EULER_STEP)
    option.solver, option.noslip_iterations = mujoco.mjtSolver.mjSOL_NEWTON, 0
    option.iterations = min(option.iterations, _MOST_ITERATIONS)
    option.ls_iterations = min(option.ls_iterations, _MOST_ITERATIONS)


@dataclasses.dataclass(frozen=True)
class FastProfile:
    """How one task's model is cheapened. The control period stays as it is."""

    substeps: int
    """Physics steps per control step."""
    iterations: int
    """Newton iterations of the constraint solver."""
    line_search_iterations: int
    touching: tuple[str, ...] | None = None
    """The geoms that collide, and only with the floor. None leaves the contacts as they are."""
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
        if self.touching is None:
            return
        for geom in spec.geoms:
            geom.contype = int(geom.name in self.touching)
            geom.conaffinity = int(geom.type == mujoco.mjtGeom.mjGEOM_PLANE)
