"""The papers' test protocols, and LDG's results under its own. Its Tables 1 and 2."""

from typing import Any, NamedTuple

from ldg_jax import settings
from ldg_jax.envs.robots.robot import Robot
from ldg_jax.envs.shifts import Shift
from ldg_jax.envs.task import Task

FULL_RANGE_EPISODES = 100

_MASS, _DAMPING = ("mass", 0.5, 2.0), ("damping", 0.3, 2.2)
_ROBOT_MASS = ("mass", 0.7, 1.4)
_SWEPT = {"hopper": _MASS, "walker2d": _DAMPING, "halfcheetah": _MASS, "ant": _DAMPING}
_PUBLISHED = {
    "hopper": (3239, 3154, 3434, 1349, 3294, 596),
    "walker2d": (4884, 5342, 5320, 5349, 5293, 952),
    "halfcheetah": (5799, 5999, 8022, 5284, 7849, 2071),
    "ant": (5184, 4797, 4804, 4789, 3462, 1003),
}


class Cell(NamedTuple):
    """One row of a results table, before it is played."""

    name: str
    shift: Shift
    paper: float | None = None
    """LDG's published return."""


def full_range(task: Task) -> Shift:
    """Physics drawn from the whole of Table B.2's ranges, or of an own robot's."""
    has_more = bool(task.variations or task.push or task.latency[1] > task.latency[0])
    return Shift(**task.ranges._asdict(), as_trained=has_more)


def paper_cells(task: Task) -> list[Cell]:
    """The six cells of LDG's tables. Other tasks sweep mass, and have no published return."""
    factor, low, high = _SWEPT.get(task.name, _ROBOT_MASS if isinstance(task, Robot) else _MASS)
    mild: dict[str, Any] = {
        name: (0.9, 1.1) for name, span in task.ranges._asdict().items() if span != (1, 1)
    }
    fifth = task.episode_steps // 5
    shifts = {
        "ID": full_range(task),
        "low": settings.build(Shift, {factor: low}),
        "1.0x": Shift(),
        "high": settings.build(Shift, {factor: high}),
        "varying": Shift(**mild or {factor: (0.9, 1.1)}, change_every=fifth),
        "failure": Shift(dead_motor=0, failure_step=fifth),
    }
    published = _PUBLISHED.get(task.name, [None] * len(shifts))
    return [Cell(*cell, paper) for cell, paper in zip(shifts.items(), published, strict=True)]


def pixel_cells() -> list[Cell]:
    """The clean scene, and each of ILA's distractions at full intensity."""
    shifts = [Shift(background=1), Shift(color=1), Shift(camera=1)]
    return [Cell("clean", Shift()), *(Cell(str(shift), shift) for shift in shifts)]
