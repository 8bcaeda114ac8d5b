"""`ldg sweep`."""

import dataclasses
import pathlib
import re
import shlex
import shutil
import sys
from typing import Any

import jax

from ldg_jax import settings
from ldg_jax.cli.command import Command
from ldg_jax.cli.table import format_table
from ldg_jax.errors import InputError
from ldg_jax.files import as_path
from ldg_jax.settings import setting
from ldg_jax.sweeps import local, packing, skypilot
from ldg_jax.sweeps.file import read_sweep
from ldg_jax.sweeps.trial import Status, status

_LOCAL_ONLY = {"shard", *settings.declared(local.LocalConfig)} - {"pack"}


@dataclasses.dataclass(frozen=True)
class _Flags:
    workdir: str | None = setting(
        None, "The folder of the trials, or gs://BUCKET/FOLDER. none: runs/ and FILE's stem."
    )
    shard: str = setting(
        "0/1", "I/N: run only every Nth trial, from the Ith, counting from 0. With pack: Nth pack."
    )
    status: bool = setting(False, "Show how far each trial has come, and run nothing.")
    dry_run: bool = setting(False, "Check the sweep and show what would run, and run nothing.")
    backend: str = setting("local", "Where the trials run.", choices=("local", "skypilot"))
    yes: bool = setting(False, "Rent the machines without asking first.")
    machine: local.LocalConfig = dataclasses.field(default_factory=local.LocalConfig)
    cloud: skypilot.CloudConfig = dataclasses.field(default_factory=skypilot.CloudConfig)


def _sweep(file: str, **given: Any) -> None:
    jax.config.update("jax_platforms", "cpu")  # The chips are for the processes that this starts.
    flags = settings.assemble(_Flags, given)
    if flags.backend == "local":
        unused = [*settings.pick(skypilot.CloudConfig, given)]
    else:
        unused = [name for name in given if name in _LOCAL_ONLY]
    if unused:
        raise InputError(f"{unused[0]} is not for the {flags.backend} backend: see --backend")
    shard = re.fullmatch(r"(\d+)/(\d+)", flags.shard)
    if not shard or int(shard[1]) >= int(shard[2]):
        raise InputError(f"shard must be I/N with I from 0 to N-1, not {flags.shard!r}")
    place = flags.workdir or f"runs/{pathlib.Path(file).stem}"
    if "://" in place and not place.startswith("gs://"):
        raise InputError(f"checkpoints need a folder or a gs:// bucket, not {place}")
    if pathlib.Path(place).is_file():
        raise InputError(f"workdir must be a folder, and {place} is a file")
    sweep, workdir = read_sweep(file), as_path(place)
    trials = packing.shard(sweep.trials, int(shard[1]), int(shard[2]), flags.machine.pack)

    if flags.backend == "skypilot" and not flags.status:
        _launch(skypilot.prepare(file, trials, workdir, flags.cloud, flags.machine.pack), flags)
        return
    if flags.status or flags.dry_run:
        outcomes = [status(trial, workdir) for trial in trials]
    elif (ran := local.run_trials(trials, workdir, flags.machine)) is None:
        return
    else:
        outcomes = ran
    header = ["trial", "state", "step", "training return", "evaluated return"]
    print(format_table(header, map(_row, outcomes), text_columns=2), flush=True)
    if not (flags.status or flags.dry_run):
        local.write_report(sweep, workdir, flags.machine)
    if failed := sum(outcome.failed for outcome in outcomes):
        raise ChildProcessError(f"{failed} of {len(outcomes)} trials failed")


def _row(now: Status) -> list[str]:
    numbers = now.step, now.episode_return, now.evaluated
    state = now.state.replace("|", r"\|")
    return [now.name, state, *("" if n is None else f"{n:,.0f}" for n in numbers)]


def _launch(launch: skypilot.Launch, flags: _Flags) -> None:
    print(*map(shlex.join, launch.commands), launch.summary, sep="\n", flush=True)
    if flags.dry_run:
        return
    if not shutil.which("sky"):
        raise InputError("there is no `sky` on PATH: run `uv tool install 'skypilot[gcp]'`")
    if not flags.yes:
        print("These machines cost money. Rent them? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise InputError("nothing was launched: answer y, or give --yes")
    skypilot.start(launch)
    print("`sky jobs queue` lists the jobs, and this command with --status shows the trials.")


COMMAND = Command(
    "sweep",
    "Trains, evaluates and adapts every trial of FILE, skipping what is done, and writes a report.",
    _sweep,
    (_Flags,),
    ("FILE",),
)
