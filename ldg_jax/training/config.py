"""The config of a training run, and the loop sizes that follow from it."""

import dataclasses
import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from ldg_jax import settings
from ldg_jax.envs.make import EnvConfig
from ldg_jax.errors import InputError
from ldg_jax.methods.learner import LearnerConfig
from ldg_jax.methods.objectives import ObjectiveConfig
from ldg_jax.methods.pixel_agent import PixelConfig
from ldg_jax.methods.registry import METHODS, get_method
from ldg_jax.networks.config import NetworkConfig
from ldg_jax.settings import setting

_CHUNK_UPDATES = 1024
_CHUNK_PIXEL_UPDATES = 96
_CHUNK_VECTOR_STEPS = 128
_MAX_INDEX = 2**31 - 1


@dataclasses.dataclass(frozen=True)
class TrainConfig:
    """All that decides the outcome of a run.

    A cycle collects `cycle_vector_steps` steps of every env, then runs `cycle_rounds` rounds of
    updates. A chunk, one call of the compiled program, runs up to `chunk_cycles` cycles.
    """

    method: str = setting(
        "ldg", "The method, or your own as module:Class.", choices=tuple(METHODS), marks=":"
    )
    encoder: str | None = setting(None, "Your own history encoder, as module:Class.")
    preset: str = setting(
        "default",
        "The values of the fields that are not given.",
        choices=("default", "paper", "robust", "tiny"),
    )
    seed: int = setting(
        0, "Seeds weights, physics and exploration.", low=0, high=2**31 - 1, traced=True
    )
    steps: int = setting(
        5_000_000, "Control steps over all envs, rounded up to whole cycles.", low=1, high=10**12
    )
    update_ratio: float = setting(
        1 / 16, "Critic updates for each control step.", low=1e-6, high=64
    )
    cycle_steps: int = setting(
        1, "Collect at least this many control steps between updates.", low=1, high=10**7
    )
    warmup_steps: int = setting(10_000, "Control steps before the first update.", low=0)
    replay_size: int = setting(
        1_000_000, "Control steps kept for replay, over all envs.", low=1, high=_MAX_INDEX
    )
    checkpoint_seconds: float = setting(120.0, "Time between checkpoints.", low=0)
    world: EnvConfig = dataclasses.field(default_factory=EnvConfig)
    networks: NetworkConfig = dataclasses.field(default_factory=NetworkConfig)
    objectives: ObjectiveConfig = dataclasses.field(default_factory=ObjectiveConfig)
    learner: LearnerConfig = dataclasses.field(default_factory=LearnerConfig)
    pixel: PixelConfig = dataclasses.field(default_factory=PixelConfig)
    own: dict[str, Any] = dataclasses.field(default_factory=dict)
    """The fields that a user's method or encoder declares."""

    def __post_init__(self) -> None:
        if self.world.pixels != get_method(settings.flatten(self)).pixels:
            sees = ", ".join(name for name, method in METHODS.items() if method.pixels)
            raise InputError(f"pixels goes with the methods {sees}, and only with those")
        if self.world.pixels and self.world.image_size < self.networks.least_image_size:
            least = self.networks.least_image_size
            raise InputError(f"these convolutions need an image_size of at least {least}")
        if self.pixel.teacher and self.method != "distill":
            raise InputError(f"teacher is for the method distill, not {self.method}")
        needed = self.world.num_envs * self.least_replay_capacity
        if self.replay_size < needed:
            raise InputError(
                f"replay_size {self.replay_size:,} is too small for the windows of "
                f"{self.world.num_envs:,} envs: it must be at least {needed:,}"
            )
        if 2 * self.steps // self.world.num_envs > _MAX_INDEX:
            raise InputError(f"steps may be at most {_MAX_INDEX // 2:,} for each env")
        if self.warmup_cycles >= self.cycles:
            raise InputError(
                f"steps {self.steps:,} would end within warmup_steps {self.warmup_steps:,}, "
                "before any update"
            )

    @property
    def least_replay_capacity(self) -> int:
        """The slots that one env needs for a group of windows and the steps after them."""
        learner, networks = self.learner, self.networks
        history = networks.frame_stack if self.world.pixels else networks.history
        return (learner.group_size + 1) * history + learner.latent_reuse + learner.n_step + 2

    @property
    def replay_capacity(self) -> int:
        """Slots for each env: no more than the run can fill, at two slots a step at most."""
        fillable = 2 * self.cycles * self.cycle_vector_steps + self.least_replay_capacity
        return min(self.replay_size // self.world.num_envs, fillable)

    @property
    def cycle_vector_steps(self) -> int:
        """Steps of each env in a cycle: enough to earn at least one round of updates."""
        steps = max(self.cycle_steps, round(self.learner.actor_delay / self.update_ratio))
        return math.ceil(steps / self.world.num_envs)

    @property
    def steps_per_cycle(self) -> int:
        """Control steps in a cycle, over all envs."""
        return self.cycle_vector_steps * self.world.num_envs

    @property
    def cycle_rounds(self) -> Fraction:
        """Rounds of updates in a cycle, on average. What is left over carries to the next."""
        rounds = self.steps_per_cycle * self.update_ratio / self.learner.actor_delay
        return Fraction(rounds).limit_denominator(64)

    @property
    def cycles(self) -> int:
        """Cycles in the run."""
        return math.ceil(self.steps / self.steps_per_cycle)

    @property
    def total_steps(self) -> int:
        """`steps`, in whole cycles."""
        return self.cycles * self.steps_per_cycle

    @property
    def warmup_cycles(self) -> int:
        """Cycles that only collect."""
        return self.warmup_steps // self.steps_per_cycle

    @property
    def chunk_cycles(self) -> int:
        """Cycles in a chunk: about a second or two, which is how long an interrupt waits."""
        updates = _CHUNK_PIXEL_UPDATES if self.world.pixels else _CHUNK_UPDATES
        by_updates = updates // (self.cycle_rounds * self.learner.actor_delay)
        return max(1, min(by_updates, _CHUNK_VECTOR_STEPS // self.cycle_vector_steps))

    def updates_after(self, cycles: int) -> int:
        """Critic updates done in the first `cycles` cycles."""
        return (
            int(max(0, cycles - self.warmup_cycles) * self.cycle_rounds) * self.learner.actor_delay
        )


def _own_fields(values: Mapping[str, Any]) -> dict[str, settings.Setting]:
    named = {name: values[name] for name in ("method", "encoder") if name in values}
    own = get_method(settings.parse(TrainConfig, named)).own_fields()
    if taken := own.keys() & settings.declared(TrainConfig).keys():
        raise InputError(f"a plugin declares {min(taken)}, which is already a config field")
    return own


def parse_fields(values: Mapping[str, Any]) -> dict[str, Any]:
    """Checks flat `values`, which may include those of the plugins that they name."""
    return settings.parse(TrainConfig, values, _own_fields(values))


def build_config(values: Mapping[str, Any]) -> TrainConfig:
    """The config with these flat `values`. The other fields keep their defaults."""
    parsed = parse_fields(values)
    own = {name: parsed.get(name, one.default) for name, one in _own_fields(values).items()}
    return settings.assemble(TrainConfig, parsed, own=own)


def traced_fields(config: TrainConfig) -> dict[str, float]:
    """The numbers that change no shape."""
    fields = settings.flatten(config)
    declared = settings.declared(TrainConfig) | _own_fields(fields)
    return {name: value for name, value in fields.items() if declared[name].rules["traced"]}


def program_key(config: TrainConfig) -> tuple:
    """Equal for runs that can be vmapped over one compiled chunk."""
    traced = traced_fields(config)
    return tuple(item for item in settings.flatten(config).items() if item[0] not in traced)
