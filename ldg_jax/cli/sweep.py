"""`ldg sweep`."""

import dataclasses
import pathlib
import re
from typing import Any

from ldg_jax.cli.command import Command
from ldg_jax.cli.table import format_table
from ldg_jax.errors import InputError
from ldg_jax.runs.directory import RunDirectory
from ldg_jax.settings import setting
from ldg_jax.sweeps import local
from ldg_jax.sweeps.grid import read_trials


@dataclasses.dataclass(frozen=True)
class _Flags:
    workdir: str | None = setting(None, "The folder of the trials. none: runs/ and FILE's stem.")
    shard: str = setting("0/1", "I/N: run only every Nth trial, from the Ith, counting from 0.")
    status: bool = setting(False, "Show how far each trial has come, and run nothing.")


def _row(status: local.Status) -> list[str]:
    numbers = status.step, status.episode_return, status.evaluated
    return [status.name, status.state, *("" if n is None else f"{n:,.0f}" for n in numbers)]


def _sweep(file: str, **given: Any) -> None:
    flags = _Flags(**given)
    shard = re.fullmatch(r"(\d+)/(\d+)", flags.shard)
    if not shard or int(shard[1]) >= int(shard[2]):
        raise InputError(f"shard must be I/N with I from 0 to N-1, not {flags.shard!r}")
    trials = read_trials(file)[int(shard[1]) :: int(shard[2])]
    workdir = RunDirectory(flags.workdir or f"runs/{pathlib.Path(file).stem}").path
    if flags.status:
        outcomes = [local.status(trial, workdir) for trial in trials]
    else:
        outcomes = local.run_trials(trials, workdir)
    header = ["trial", "state", "step", "training return", "ID return"]
    print(format_table(header, map(_row, outcomes), text_columns=2))
    if failed := sum(outcome.state.startswith("failed") for outcome in outcomes):
        raise ChildProcessError(f"{failed} of {len(outcomes)} trials failed")


COMMAND = Command(
    "sweep",
    "Trains and evaluates every trial of the grid in FILE, skipping what is done already.",
    _sweep,
    (_Flags,),
    ("FILE",),
)
