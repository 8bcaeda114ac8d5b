"""`ldg train`."""

import dataclasses

from ldg_jax.cli.command import Command
from ldg_jax.settings import setting
from ldg_jax.training.config import TrainConfig
from ldg_jax.training.run import train


@dataclasses.dataclass(frozen=True)
class _Where:
    workdir: str | None = setting(
        None, "The run directory. none: runs/ENV[-METHOD][-PRESET][-seedN]."
    )
    config: str | None = setting(None, "A YAML file of fields. Flags win over it.")


COMMAND = Command(
    "train",
    "Trains a policy, or resumes the run in the workdir. The values below are the base, which\n"
    "the preset adjusts for the task and the hardware. A run's config.yaml has those it used.",
    train,
    (_Where, TrainConfig),
)
