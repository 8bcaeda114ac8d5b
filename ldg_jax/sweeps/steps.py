"""The work of a sweep, and how a failure is confined to the trial that caused it."""

import contextlib
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from etils import epath
from jax.experimental import multihost_utils

from ldg_jax.adaptation import run as adaptation
from ldg_jax.errors import InputError, TrainingDiverged
from ldg_jax.evaluation import suite
from ldg_jax.evaluation.results import result_path
from ldg_jax.files import write_whole
from ldg_jax.runs.claim import wait_for_expiry
from ldg_jax.runs.directory import RunDirectory
from ldg_jax.sweeps.packing import RUNS_PER_DEVICE, packs
from ldg_jax.sweeps.trial import Trial, status
from ldg_jax.training import hosts
from ldg_jax.training.run import train_many

UNFINISHED = ("waiting", "started")
_LONGEST_CAUSE = 2**16

Failures = dict[str, str]
"""Causes, by the name of the trial."""


def devices() -> tuple[str, int]:
    """The kind of device that JAX finds, and how many there are."""
    return jax.default_backend(), jax.device_count()


def train(trials: Sequence[Trial], workdir: epath.Path) -> None:
    """Trains a pack."""
    for trial in trials:
        run = RunDirectory(workdir / trial.name)
        wait_for_expiry(run.claims)
        wait_for_expiry(RunDirectory(run.teacher).claims)
    train_many([(workdir / trial.name, trial.fields) for trial in trials])


def evaluate(trials: Sequence[Trial], workdir: epath.Path) -> None:
    """Plays the evaluations that have no result yet."""
    for trial in trials:
        run = workdir / trial.name
        for flags in trial.evaluations:
            if not (path := result_path(run, flags)).exists():
                print(f"Evaluating {run}", file=sys.stderr)
                write_whole(path, suite.evaluate(run, **flags).to_json().encode())


def adapt(trials: Sequence[Trial], workdir: epath.Path) -> None:
    """Adapts, one trial after another."""
    for trial in trials:
        wait_for_expiry(RunDirectory(workdir / trial.name).claims)
        source = trial.source or workdir / str(trial.parent)
        adaptation.adapt(source, workdir=workdir / trial.name, **trial.fields)


def report(workdir: epath.Path, options: dict[str, Any]) -> None:
    """Writes the report."""
    from ldg_jax.analysis import report  # Its plotting libraries are slow to import.

    print(f"Saved {report.report(workdir, output=workdir / 'report', **options)}", file=sys.stderr)


def isolating(
    step: Callable[[Sequence[Trial], epath.Path], None],
    trials: Sequence[Trial],
    workdir: epath.Path,
    states: Sequence[str],
    catching: tuple[type[Exception], ...],
) -> Failures:
    """Applies `step` to those of `trials` that are in one of `states`.

    If it fails, those that the error names have failed, and the others go on. If it names none,
    as when the pack is too big for the memory, each half is tried by itself.
    """

    def left(some: Sequence[Trial]) -> list[Trial]:
        return [trial for trial in some if status(trial, workdir).state in states]

    failures: Failures = {}
    todo = [trials]
    while todo:
        if not (tried := left(todo.pop())):
            continue
        try:
            step(tried, workdir)
        except catching as error:
            cause = " ".join(str(error).split())
            print(f"ldg: {cause}", file=sys.stderr)
            named = [t for t in tried if re.search(rf"/{re.escape(t.name)}[ /]", cause)]
            if named or len(tried) == 1:
                brief = "training diverged" if isinstance(error, TrainingDiverged) else cause
                failures |= dict.fromkeys((trial.name for trial in named or tried), brief)
                todo.append([trial for trial in tried if trial.name not in failures])
            else:
                todo += [tried[len(tried) // 2 :], tried[: len(tried) // 2]]
    return failures


def forget_failures(trials: Sequence[Trial], workdir: epath.Path) -> None:
    """Lets trials that failed before be tried again."""
    failed = {path.name for path in (workdir / "failures").glob("*")}
    for trial in trials:
        if trial.name in failed:
            trial.failure(workdir).unlink(missing_ok=True)


def note_failures(failures: Failures, trials: Sequence[Trial], workdir: epath.Path) -> None:
    """Stores the causes, for `--status` and for other shards."""
    for trial in trials:
        if trial.name in failures:
            with contextlib.suppress(OSError):  # The cause may be that nothing can be written.
                write_whole(trial.failure(workdir), failures[trial.name].encode())


def train_on_hosts(
    trials: Sequence[Trial], workdir: epath.Path, pack: int | None, placement: hosts.HostsConfig
) -> Failures | None:
    """Trains every pack together with the other hosts. All but the one that leads get None."""
    placement.join()
    with hosts.in_step():
        if hosts.leads():
            forget_failures(trials, workdir)
    failures: Failures = {}
    for some in packs(trials, pack or RUNS_PER_DEVICE * jax.device_count()):
        # Other errors may come on one host only, which would then be out of step.
        failures |= isolating(
            _train_in_step, some, workdir, UNFINISHED, (InputError, TrainingDiverged)
        )
    return failures if hosts.leads() else None


def _train_in_step(trials: Sequence[Trial], workdir: epath.Path) -> None:
    """As `train`, but every host gets the leader's error, once the leader has written all."""
    kind, cause = None, ""
    try:
        train(trials, workdir)
    except (InputError, TrainingDiverged) as error:
        kind, cause = type(error), str(error)
    text = np.frombuffer(cause.encode()[:_LONGEST_CAUSE].ljust(_LONGEST_CAUSE), np.uint8)
    text = multihost_utils.broadcast_one_to_all(text)
    if cause := np.asarray(text, np.uint8).tobytes().decode(errors="ignore").strip():
        raise (kind or InputError)(cause)
