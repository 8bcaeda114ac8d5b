"""Builds the randomised vector env that training uses."""

import dataclasses
import functools
import math
from typing import Any

import jax
import mujoco
import numpy as np

from ldg_jax import settings
from ldg_jax.envs.perception import Perception, make_sensor
from ldg_jax.envs.robots.loading import MARKS, identify, own_task
from ldg_jax.envs.schedule import Schedule, trained_rules
from ldg_jax.envs.task import Task
from ldg_jax.envs.tasks import TASKS, VISUAL, get_task
from ldg_jax.envs.vector import VectorEnv
from ldg_jax.errors import InputError
from ldg_jax.physics.dynamics import (
    Factors,
    Ranges,
    Variation,
    as_range,
    build_table,
    draw_factors,
    stack_factors,
)
from ldg_jax.physics.engine import Engine
from ldg_jax.physics.profiles import PROFILES
from ldg_jax.physics.selection import ENGINES, make_engine
from ldg_jax.settings import setting

MAX_ENVS = 2**18


def _range(factor: str) -> Any:
    meaning = f"LOW,HIGH multipliers on {factor}, or one fixed value. none: the task's range."
    return setting(None, meaning, above=0, high=100)


@dataclasses.dataclass(frozen=True)
class EnvConfig:
    """The task, its simulator and its randomisation."""

    env: str = setting(
        "ant",
        "The task, or your own as ROBOT.xml, ROBOT.yaml or module:Class.",
        choices=tuple(TASKS),
        marks=MARKS,
    )
    robot_id: str | None = setting(None, "Names a run's copy of your robot. Training sets it.")
    num_envs: int = setting(128, "Envs stepped in parallel.", low=1, high=MAX_ENVS)
    engine: str = setting(
        "auto", "The simulator. auto: native on a CPU, else mjx.", choices=("auto", *ENGINES)
    )
    profile: str = setting(
        "fast", "exact: Gymnasium's model. fast: tuned for throughput.", choices=PROFILES
    )
    ankle_limit: bool = setting(False, "Limit Walker2d's ankles to a fifth of their torque.")
    mass_range: tuple[float, ...] | None = _range("each body's mass")
    damping_range: tuple[float, ...] | None = _range("each joint's damping")
    friction_range: tuple[float, ...] | None = _range("each geom's sliding friction")
    torque_range: tuple[float, ...] | None = _range("the command")
    table_rows: int = setting(16384, "Sets of physics to draw from.", low=2, high=2**20)
    redraw_steps: int = setting(
        1000, "An env draws new physics at its first reset after this many steps.", low=0, high=1e9
    )
    anchor_share: float = setting(0.1, "Share of envs kept on nominal physics.", low=0, high=1)
    start_nominal: bool = setting(False, "Every env is nominal until its first redraw.")
    change_every: int = setting(
        0, "Also redraw physics every this many steps of an episode. 0: never.", low=0, high=1e9
    )
    failure_rate: float = setting(
        0.0, "Share of episodes in which a random motor dies at a random step.", low=0, high=1
    )
    pixels: bool = setting(False, "Observe camera frames, not the state. Pixel methods set it.")
    image_size: int = setting(84, "Height and width of a frame.", low=16, high=512)
    action_repeat: int | None = setting(
        None, "Control steps for which a pixel task holds an action. none: its own.", low=1
    )

    def __post_init__(self) -> None:
        if set(self.env) & set(MARKS):
            object.__setattr__(self, "robot_id", identify(self.env, self.robot_id))
        self.ranges(self.task())
        if self.pixels and self.env not in VISUAL:
            raise InputError(f"{self.env} has no camera: the pixel tasks are {', '.join(VISUAL)}")

    def task(self) -> Task:
        """The task that this config names."""
        if not set(self.env) & set(MARKS):
            return get_task(self.env, self.ankle_limit, self.action_repeat)
        if self.ankle_limit or self.action_repeat not in (None, 1):
            raise InputError(f"ankle_limit and action_repeat are not for {self.env}")
        return own_task(self.env, self.robot_id)

    def simulator(self) -> tuple[mujoco.MjModel, Engine]:
        """The model and its engine, which all envs of this task, profile and engine share."""
        return _simulator(self.task(), self.profile, self.engine)

    def ranges(self, task: Task) -> Ranges:
        """The task's ranges, with those given here in their place."""
        given = {name: getattr(self, f"{name}_range") for name in Ranges._fields}
        return task.ranges._replace(
            **{name: as_range(f"{name}_range", span) for name, span in given.items() if span}
        )

    def variations(self, task: Task) -> list[Variation]:
        """The task's variations, but for the factors whose range is given here."""
        return [one for one in task.variations if not getattr(self, f"{one.factor}_range", None)]


@functools.cache  # Compiled programs are looked up by both, and each new one stays in memory.
def _simulator(task: Task, profile: str, engine: str) -> tuple[mujoco.MjModel, Engine]:
    model = task.load_model(profile)
    return model, make_engine(engine, model, task.substeps(model), task.derived)


def assemble_env(
    config: EnvConfig,
    factors: Factors,
    schedule: Schedule,
    rng: np.random.Generator,
    perception: Perception,
) -> VectorEnv:
    """The env that runs `schedule` over the rows of `factors`."""
    task = config.task()
    sensor = make_sensor(task, config.image_size if config.pixels else None, perception)
    model, engine = config.simulator()
    starts = jax.device_put(task.starts(model, rng))
    table = build_table(model, factors, task.inertia_follows_mass)
    return VectorEnv(table, schedule, task, model, engine, starts, sensor)


def build_env(config: EnvConfig, seed: int) -> VectorEnv:
    """The training env. Row 0 of its table is nominal, and the first envs are anchored there."""
    task = config.task()
    model, _ = config.simulator()
    # A stream apart from that of `default_rng(seed)`, from which test physics are drawn.
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(1,)))
    drawn = config.table_rows - 1
    factors = stack_factors(
        [
            draw_factors(model, Ranges(), 1, rng),
            draw_factors(model, config.ranges(task), drawn, rng, config.variations(task)),
        ]
    )
    varied = np.arange(config.num_envs) >= math.floor(config.anchor_share * config.num_envs + 0.5)
    start_row = 1 + rng.integers(drawn, size=config.num_envs)
    schedule = Schedule.create(
        start_row * (varied & (not config.start_nominal)),
        first_row=varied,
        row_count=np.where(varied, drawn, 1),
        hold_steps=config.redraw_steps,
        change_every=config.change_every,
        failure_rate=config.failure_rate * varied,
        **trained_rules(task, varied),
    )
    return assemble_env(config, factors, schedule, rng, Perception())


def make_env(env: str, *, seed: int = 0, **fields: Any) -> VectorEnv:
    """A randomised vector env. `seed` draws the table; `fields` are those of `EnvConfig`."""
    return build_env(settings.build(EnvConfig, {"env": env, **fields}), seed)
