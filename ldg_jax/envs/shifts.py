"""Shifts: how a test world differs from the nominal one."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from ldg_jax import settings
from ldg_jax.envs.make import EnvConfig, assemble_env
from ldg_jax.envs.perception import Perception
from ldg_jax.envs.schedule import ANY, Schedule, trained_rules
from ldg_jax.envs.task import EPISODE_STEPS, Task
from ldg_jax.envs.vector import VectorEnv
from ldg_jax.errors import InputError
from ldg_jax.physics.dynamics import Ranges, as_range, draw_factors, stack_factors
from ldg_jax.settings import setting

_LAST_STEP = EPISODE_STEPS - 1
_ROWS_FOR_CHANGES = 16
"""The rows that an env whose physics changes mid-episode has to draw from."""


def _factor(name: str) -> Any:
    meaning = f"Multiplies {name}. With LOW..HIGH, each is drawn on its own."
    return setting((1.0,), meaning, low=0, high=100)


@dataclasses.dataclass(frozen=True)
class _Physics:
    mass: tuple[float, ...] = setting(
        (1.0,),
        "Multiplies the bodies' masses. With LOW..HIGH, each is drawn on its own.",
        above=0,
        high=100,
    )
    damping: tuple[float, ...] = _factor("the joints' damping")
    friction: tuple[float, ...] = _factor("the geoms' sliding friction")
    torque: tuple[float, ...] = setting(
        (1.0,), "Multiplies the command, or the force of an own robot's motors.", low=0, high=100
    )
    change_every: int = setting(
        0, "Start nominal, and draw the factors anew every this many steps.", low=0, high=_LAST_STEP
    )
    payload: float = setting(0.0, "Kilograms added to the torso.", low=0, high=1000)
    dead_motor: int | None = setting(None, "The index of a motor that dies.", low=0)
    failure_step: int = setting(
        200, "The steps before it dies. Their rewards are not counted.", low=0, high=_LAST_STEP
    )
    delay: int = setting(0, "Control steps by which actions arrive late.", low=0, high=100)
    push: float = setting(
        0.0, "Newtons on the torso for 0.1 s, in a random horizontal direction.", low=0, high=1e5
    )
    push_every: int = setting(100, "Steps between pushes.", low=1, high=_LAST_STEP)
    as_trained: bool = setting(
        False, "Adds an own robot's named factors, latency and pushes, as in its training."
    )
    foreign_latent: bool = setting(False, "The policy gets z from another episode's history.")


@dataclasses.dataclass(frozen=True)
class Shift(Perception, _Physics):
    """A set of changes, which all apply together. A factor is a number or (low, high)."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.change_every and self.ranges == Ranges():
            raise InputError("change_every needs a factor to change, such as mass:0.5..2")

    @property
    def ranges(self) -> Ranges:
        """The four factors."""
        return Ranges(*(as_range(name, getattr(self, name)) for name in Ranges._fields))

    @property
    def perception(self) -> Perception:
        """The changes to the senses."""
        return cast(Perception, settings.assemble(Perception, vars(self)))

    @property
    def physics(self) -> "Shift":
        """The same shift, with the senses as in training."""
        return Shift(**settings.pick(_Physics, vars(self)))

    @property
    def scored_from(self) -> int:
        """The first step whose reward counts."""
        return 0 if self.dead_motor is None else self.failure_step

    def check(self, task: Task) -> None:
        """Raises if this shift cannot apply to `task`."""
        if self.dead_motor is not None and self.dead_motor >= task.action_size:
            raise InputError(
                f"{task.name} has motors 0 to {task.action_size - 1}, not {self.dead_motor}"
            )
        if self.scored_from >= task.episode_steps:
            raise InputError(f"failure_step must be under {task.name}'s {task.episode_steps} steps")

    def __str__(self) -> str:
        parts = [
            f"{name}:{settings.as_text(getattr(self, name)).replace(',', '..')}"
            for name, field in settings.declared(Shift).items()
            if getattr(self, name) != field.default
        ]
        return ",".join(parts) or "nominal"


def parse_shifts(text: str, task: Task) -> list[Shift]:
    """Reads `mass:0.5..2,delay:1/2/3;push:5`.

    Commas combine changes, slashes list values to try, and semicolons separate shifts.
    """
    return [shift for part in text.split(";") for shift in _parse_grid(part, task)]


def _parse_grid(text: str, task: Task) -> list[Shift]:
    if text.strip() == "nominal":
        return [Shift()]
    options: dict[str, list[str]] = {}
    for part in text.split(","):
        name, colon, values = (piece.strip() for piece in part.partition(":"))
        if not colon:
            raise InputError(f"a shift is NAME:VALUE, such as mass:1.5, not {part!r}")
        if name in options:
            raise InputError(f"{name} is given twice in the shift {text!r}")
        if (name, values) == ("dead_motor", "each"):
            values = "/".join(map(str, range(task.action_size)))
        is_path = name == "backgrounds"
        options[name] = [values] if is_path else values.replace("..", ",").split("/")
    return [
        settings.build(Shift, dict(zip(options, values, strict=True)))
        for values in itertools.product(*options.values())
    ]


def shifted_env(
    config: EnvConfig, shifts: Sequence[Shift], counts: Sequence[int], seed: int
) -> VectorEnv:
    """One batch of `counts[i]` envs under `shifts[i]`, in that order.

    Every shift draws from the same stream, so its physics do not depend on the other shifts.
    All must have the same `perception`.
    """
    (perception,) = {shift.perception for shift in shifts}
    task = config.task()
    model, _ = config.simulator()
    parts, start_rows, row_counts, taken = [], [], [], 0
    for shift, count in zip(shifts, counts, strict=True):
        rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(2,)))
        per_env = _ROWS_FOR_CHANGES if shift.change_every else 1
        variations = task.variations if shift.as_trained else ()
        factors = draw_factors(model, shift.ranges, count * per_env, rng, variations)
        if shift.change_every:
            for column, nominal in zip(factors, draw_factors(model, Ranges(), 1, rng), strict=True):
                column[::per_env] = nominal
        factors.mass[:, task.torso] += shift.payload / model.body_mass[task.torso]
        parts.append(factors)
        start_rows.append(taken + per_env * np.arange(count))
        row_counts.append(max(1, per_env - 1))
        taken += count * per_env

    def per_env_values(values: Sequence[float]) -> np.ndarray:
        return np.repeat(values, counts)

    start_row = np.concatenate(start_rows)
    rules = {
        name: per_env_values([getattr(shift, name) for shift in shifts])
        for name in ("change_every", "failure_step", "delay", "push", "push_every")
    }
    own = trained_rules(task, per_env_values([shift.as_trained for shift in shifts]))
    rules["delay"] += own["delay"]
    unpushed = (rules["push"] == 0) & (own["push"] > 0)
    rules |= {name: np.where(unpushed, own[name], rules[name]) for name in ("push", "push_every")}
    motor = per_env_values([ANY if s.dead_motor is None else s.dead_motor for s in shifts])
    schedule = Schedule.create(
        start_row,
        first_row=start_row + (rules["change_every"] > 0),
        row_count=per_env_values(row_counts),
        failure_rate=motor != ANY,
        failing_motor=motor,
        **rules,
    )
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(5,)))
    return assemble_env(config, stack_factors(parts), schedule, rng, perception)
