"""One run of a sweep, and how far it has come."""

import json
from typing import Any, NamedTuple

from etils import epath

from ldg_jax.adaptation import run as adaptation
from ldg_jax.errors import InputError
from ldg_jax.evaluation.results import result_path
from ldg_jax.runs.directory import RunDirectory
from ldg_jax.runs.metrics import read_metrics
from ldg_jax.training import run as training


class Trial(NamedTuple):
    """A training run with its evaluations, or an adaptation."""

    name: str
    """Its directory, made of its values in the grid, so that it survives edits to the grid."""
    fields: dict[str, Any]
    evaluations: tuple[dict[str, Any], ...] = ()
    """The flags of each `ldg eval`."""
    program: str = ""
    """Equal, on any hardware, for training runs that can share a compiled program."""
    parent: str | None = None
    """The trial whose policy it adapts."""
    source: str | None = None
    """Or the policy from outside the sweep that it adapts."""

    @property
    def adapts(self) -> bool:
        """Whether it is an adaptation."""
        return bool(self.parent or self.source)

    def failure(self, workdir: epath.Path) -> epath.Path:
        """The file that says why its last attempt failed."""
        return workdir / "failures" / self.name


class Status(NamedTuple):
    """How far a trial has come."""

    name: str
    state: str
    """`waiting`, `started`, `trained` (but not yet evaluated), `done`, or `failed: CAUSE`."""
    step: int = 0
    episode_return: float | None = None
    """The latest in training."""
    evaluated: float | None = None
    """The mean of the first cell of the first evaluation, or the return after adapting."""

    @property
    def failed(self) -> bool:
        """Whether `state` names a failure."""
        return self.state.startswith("failed")


def status(trial: Trial, workdir: epath.Path) -> Status:
    """Reads the trial's directory."""
    try:
        now = _progress(trial, workdir)
    except InputError as error:
        return Status(trial.name, f"failed: {error}")
    if now.state != "done" and trial.failure(workdir).exists():
        return now._replace(state=f"failed: {trial.failure(workdir).read_text()}")
    return now


def _progress(trial: Trial, workdir: epath.Path) -> Status:
    run = RunDirectory(workdir / trial.name)
    if not (adaptation if trial.adapts else training).check_resumable(run, trial.fields):
        return Status(trial.name, "waiting")
    last = (read_metrics(run) or [{"step": 0}])[-1]
    now = Status(trial.name, "started", int(last["step"]), last.get("episode_return"))
    if not run.finished.exists():
        return now
    if trial.adapts:
        return now._replace(state="done", evaluated=_number(run.finished, "adapted_return"))
    results = [result_path(run.path, flags) for flags in trial.evaluations]
    if not all(result.exists() for result in results):
        return now._replace(state="trained")
    score = _number(results[0], "cells", 0, "mean") if results else None
    return now._replace(state="done", evaluated=score)


def _number(path: epath.Path, *keys: str | int) -> float | None:
    try:
        found = json.loads(path.read_bytes())
        for key in keys:
            found = found[key]
    except LookupError:
        return None
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}") from error
    return found
