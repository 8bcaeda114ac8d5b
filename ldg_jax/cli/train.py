"""`ldg train`."""

import dataclasses
from typing import Any

from ldg_jax import settings
from ldg_jax.cli.command import Command
from ldg_jax.errors import InputError
from ldg_jax.files import as_path
from ldg_jax.runs.directory import read_fields
from ldg_jax.settings import setting
from ldg_jax.training.config import TrainConfig, parse_fields
from ldg_jax.training.hosts import HostsConfig
from ldg_jax.training.run import default_workdir, train_many


@dataclasses.dataclass(frozen=True)
class _Where:
    workdir: str | None = setting(
        None, "The run directory. none: runs/ENV[-METHOD][-PRESET][-seedN]."
    )
    config: str | None = setting(None, "A YAML file of fields. Flags win over it.")
    seeds: tuple[int, ...] | None = setting(
        None, "Train these seeds in one program, each in its own run directory under the workdir."
    )


def _train(
    workdir: str | None = None,
    config: str | None = None,
    seeds: tuple[int, ...] | None = None,
    **flags: Any,
) -> None:
    placement = {name: flags.pop(name) for name in settings.pick(HostsConfig, flags)}
    if seeds and "seed" in flags:
        raise InputError("give seed or seeds, not both")
    shared, runs = (read_fields(config) if config else {}) | flags, []
    for own in [{"seed": seed} for seed in seeds] if seeds else [{}]:
        if workdir is None:
            runs.append((default_workdir(parse_fields(shared | own)), shared | own))
        else:
            path = as_path(workdir)
            runs.append((path / f"seed={own['seed']}" if own else path, shared | own))
    train_many(runs, **placement)


COMMAND = Command(
    "train",
    "Trains a policy, or resumes the run in the workdir. The values below are the base, which\n"
    "the preset adjusts for the task and the hardware. A run's config.yaml has those it used.",
    _train,
    (_Where, TrainConfig, HostsConfig),
    open_ended=True,
)
