"""What a robot's YAML file may say."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from ldg_jax import settings
from ldg_jax.envs.task import EPISODE_STEPS
from ldg_jax.errors import InputError, unknown_name
from ldg_jax.physics.dynamics import Factors, Range, as_range
from ldg_jax.settings import setting

EVERY = "*"
_USUAL_RANGES = {
    "mass": (0.8, 1.2),
    "damping": (0.8, 1.2),
    "friction": (0.7, 1.2),
    "torque": (0.8, 1.2),
}


def _command(unit: str, default: Range) -> Any:
    return setting(default, f"The range of commands, in {unit}.", low=-100, high=100)


@dataclasses.dataclass(frozen=True)
class RobotConfig:
    """A robot, its goal, and the hardware that it stands for."""

    model: str = setting("", "The MJCF file, relative to the file that names it.")
    keyframe: str | None = setting(None, "The home pose.")
    torso: str | None = setting(None, "The body that is steered, sensed and pushed.")
    control_rate: float = setting(50.0, "Actions a second.", low=1, high=2000)
    episode_steps: int = setting(EPISODE_STEPS, "Steps in an episode.", low=10, high=EPISODE_STEPS)
    reset_noise: float = setting(0.05, "± this on first angles and speeds.", low=0, high=10)
    goal: str = setting("forward", "What is rewarded.", choices=("forward", "velocity"))
    top_speed: float | None = setting(None, "Going forward faster earns no more.", above=0)
    command_forward: tuple[float, ...] = _command("m/s", (-0.5, 1.0))
    command_sideways: tuple[float, ...] = _command("m/s", (-0.3, 0.3))
    command_turn: tuple[float, ...] = _command("rad/s", (-1.0, 1.0))
    command_steps: int = setting(250, "Steps between new commands.", low=10, high=EPISODE_STEPS)
    healthy_height: tuple[float, ...] | None = setting(None, "Of the torso over the ground, in m.")
    healthy_tilt: float = setting(60.0, "Degrees from the home pose.", above=0, high=180)
    healthy_reward: float = setting(1.0, "For each step that does not end in a fall.")
    action_cost: float = setting(0.1, "On the mean squared action.", low=0)
    action_rate_cost: float = setting(0.0, "On the mean squared change of the action.", low=0)
    torque_cost: float = setting(0.0, "On the mean squared joint torque.", low=0)
    action_scale: float | None = setting(
        0.5, "A position actuator's reach from the home pose. none: its control range.", above=0
    )
    sensors: str = setting("full", "onboard: an IMU and the joints.", choices=("full", "onboard"))
    latency_steps: tuple[int, ...] = setting((0,), "By which actions are late.", low=0, high=100)
    push: float = setting(0.0, "The hardest push in training, in newtons.", low=0, high=1e5)
    push_every: int = setting(100, "Steps between pushes.", low=1, high=EPISODE_STEPS - 1)
    inertia_follows_mass: bool = setting(True, "A body's inertia is scaled with its mass.")
    noise: Mapping[str, float] = dataclasses.field(default_factory=dict)
    """The standard deviation on each block of the observation."""
    randomize: Mapping[str, Mapping[str, Range]] = dataclasses.field(default_factory=dict)
    """For each factor, the range of each pattern of names."""

    def __post_init__(self) -> None:
        if not self.model:
            raise InputError("a robot needs a `model:`, the path of its MJCF file")
        for name in ("command_forward", "command_sideways", "command_turn", "latency_steps"):
            as_range(name, getattr(self, name))
        if self.healthy_height and len(set(as_range("healthy_height", self.healthy_height))) < 2:
            raise InputError("healthy_height must be a range, as [0.2, 1.0]")


def build_robot_config(description: Mapping[str, Any]) -> RobotConfig:
    """Checks the contents of a robot's YAML file."""
    names = [field.name for field in dataclasses.fields(RobotConfig)]
    for name in description:
        if name not in names:
            raise unknown_name("robot field", name, names)
    noise = {
        str(block): _parse(f"noise of {block}", float, value, low=0)
        for block, value in _section(description, "noise").items()
    }
    randomize = {
        factor: _ranges(factor, value)
        for factor, value in (_USUAL_RANGES | _section(description, "randomize")).items()
    }
    flat = settings.parse(RobotConfig, settings.pick(RobotConfig, description))
    return RobotConfig(**flat, noise=noise, randomize=randomize)


def _section(description: Mapping[str, Any], name: str) -> dict[str, Any]:
    section = description.get(name)
    if not isinstance(section, Mapping | None):
        raise InputError(f"{name} must hold `name: value` lines, not {section!r}")
    return dict(section or {})


def _ranges(factor: str, given: object) -> dict[str, Range]:
    if factor not in Factors._fields:
        raise unknown_name("factor", factor, Factors._fields)
    least = {"mass": {"above": 0}, "center_of_mass": {"low": -100}}.get(factor, {"low": 0})
    return {
        str(names): as_range(factor, _parse(factor, tuple[float, ...], span, high=100, **least))
        for names, span in (given if isinstance(given, Mapping) else {EVERY: given}).items()
    }


def _parse(name: str, kind: Any, value: object, **rules: Any) -> Any:
    return settings.Setting(name, kind, None, setting(None, "", **rules).metadata).parse(value)
