"""Runs a sweep's trials on this machine, each step of each in a process of its own."""

import contextlib
import json
import subprocess
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

from etils import epath

from ldg_jax import settings
from ldg_jax.errors import InputError
from ldg_jax.evaluation.results import result_path
from ldg_jax.runs.directory import RunDirectory
from ldg_jax.runs.interrupts import deferred_signals
from ldg_jax.runs.metrics import read_metrics
from ldg_jax.sweeps.grid import Trial
from ldg_jax.training.run import check_resumable


class Status(NamedTuple):
    """How far a trial has come."""

    name: str
    state: str
    """`waiting`, `started`, `trained` (but not yet evaluated), `done`, or `failed: CAUSE`."""
    step: int = 0
    episode_return: float | None = None
    """The latest in training."""
    evaluated: float | None = None
    """The mean of the evaluation's in-distribution cell."""


def status(trial: Trial, workdir: epath.Path) -> Status:
    """Reads the trial's directory."""
    run = RunDirectory(workdir / trial.name)
    try:
        if not check_resumable(run, trial.fields):
            return Status(trial.name, "waiting")
        lines = read_metrics(run)
    except InputError as error:
        return Status(trial.name, f"failed: {error}")
    now = Status(trial.name, "started")
    if lines:
        now = now._replace(step=int(lines[-1]["step"]), episode_return=lines[-1]["episode_return"])
    if not run.finished.exists():
        return now
    if trial.evaluation is None:
        return now._replace(state="done")
    result = result_path(run.path, trial.evaluation)
    if not result.exists():
        return now._replace(state="trained")
    return now._replace(state="done", evaluated=json.loads(result.read_bytes())["cells"][0]["mean"])


def run_trials(trials: list[Trial], workdir: epath.Path) -> list[Status]:
    """Does what is left of each trial. One that fails does not stop the others."""
    outcomes = []
    with deferred_signals() as signals:
        for number, trial in enumerate(trials, 1):
            path, now = str(workdir / trial.name), status(trial, workdir)
            print(f"Trial {number} of {len(trials)}, {trial.name}: {now.state}", file=sys.stderr)
            code = 0
            if now.state in ("waiting", "started"):
                code = _call(["train", f"--workdir={path}"], trial.fields, signals)
                now = status(trial, workdir)
            if now.state == "trained" and not signals:
                code = _call(["eval", "--", path], trial.evaluation or {}, signals)
                now = status(trial, workdir)
            if signals:
                break
            outcomes.append(now._replace(state=f"failed: exit status {code}") if code else now)
    return outcomes


def _call(command: list[str], fields: Mapping[str, Any], signals: list[int]) -> int:
    """Runs `ldg`. If a signal comes, the child is told to save and stop."""
    flags = [f"--{name}={settings.as_text(value)}" for name, value in fields.items()]
    arguments = [sys.executable, "-m", "ldg_jax", command[0], *flags, *command[1:]]
    with subprocess.Popen(arguments, stdout=sys.__stderr__) as child:
        while child.poll() is None and not signals:
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(timeout=0.1)
        child.terminate()
    return child.returncode
