"""Reads what runs stored. Whatever is damaged is noted, and the rest is kept."""

import contextlib
import dataclasses
import json
import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from etils import epath

from ldg_jax.errors import InputError
from ldg_jax.evaluation.results import results_folder
from ldg_jax.files import as_path, is_local
from ldg_jax.policy.storage import PRETRAINED, load_policy
from ldg_jax.runs.directory import RunDirectory, is_adaptation
from ldg_jax.runs.metrics import read_metrics

UNFINISHED = "unfinished"


class Score(NamedTuple):
    """One cell of a stored evaluation."""

    options: dict[str, Any]
    cell: str
    shift: str
    mean: float
    paper: float | None
    search_steps: float | None


@dataclasses.dataclass
class Record:
    """One run."""

    name: str
    """What `load_policy` takes."""
    fields: dict[str, Any] = dataclasses.field(default_factory=dict)
    """Its config. Empty if that cannot be read."""
    state: str = ""
    """`unfinished`, `pretrained`, or nothing."""
    lines: list[dict[str, float]] = dataclasses.field(default_factory=list)
    outcome: dict[str, float] = dataclasses.field(default_factory=dict)
    """The numbers in `finished.json`."""
    scores: list[Score] = dataclasses.field(default_factory=list)
    problems: list[str] = dataclasses.field(default_factory=list)

    @property
    def adapted(self) -> bool:
        """Whether `ldg adapt` made it."""
        return is_adaptation(self.fields)

    @contextlib.contextmanager
    def noting(self, part: str) -> Iterator[None]:
        """Notes any failure as a problem with `part`: damaged files and plugins raise all sorts."""
        try:
            yield
        except Exception as error:
            cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            self.problems.append(f"{part}: {' '.join(str(cause).split())}")

    def curve(self, x: str, y: str) -> np.ndarray:
        """The lines that have both numbers, as [2, points]."""
        points = sorted((line[x], line[y]) for line in self.lines if x in line and y in line)
        return np.reshape(points, (-1, 2)).T


def read_records(names: Sequence[epath.PathLike]) -> list[Record]:
    """The runs, shipped policies and children of sweep directories in `names`, each once."""
    found: dict[str, str] = {}
    for name in names:
        for run in _expand(os.fspath(name)):
            found.setdefault(os.path.realpath(run) if is_local(epath.Path(run)) else run, run)
    return [_shipped(run) if run.startswith(PRETRAINED) else _stored(run) for run in found.values()]


def _is_run(path: epath.Path) -> bool:
    run = RunDirectory(path)
    return any(part.exists() for part in (run.config, run.metrics, run.policy, run.finished))


def _expand(name: str) -> list[str]:
    if name.startswith(PRETRAINED):
        return [name]
    path = as_path(name)
    if not path.is_dir():
        raise InputError(f"there is no run or sweep directory at {name}")
    runs = [path] if _is_run(path) else sorted(filter(_is_run, path.iterdir()))
    if not runs:
        raise InputError(f"{name} is not a run, and holds none")
    return list(map(os.fspath, runs))


def _shipped(name: str) -> Record:
    policy = load_policy(name)
    record = Record(name, {"env": policy.env, "method": policy.method}, "pretrained")
    _read_scores(record, results_folder(name))
    return record


def _stored(name: str) -> Record:
    record, run = Record(name), RunDirectory(name)
    with record.noting("config.yaml"):
        fields = run.stored_fields() or {}
        for needed in ("env", "source" if is_adaptation(fields) else "method"):
            if not isinstance(fields.get(needed), str):
                raise InputError(f"it names no {needed}")
        record.fields = fields
    if not record.fields:
        return record
    with record.noting("metrics.jsonl"):
        record.lines = list(map(_numbers, read_metrics(run)))
    if not run.finished.exists():
        record.state = UNFINISHED
        record.problems.append("unfinished: only its curves are shown")
        return record
    with record.noting("finished.json"):
        record.outcome = _numbers(json.loads(run.finished.read_bytes()))
    if not record.adapted:
        _read_scores(record, run.path)
    return record


def _numbers(line: dict[str, Any]) -> dict[str, float]:
    return {n: float(v) for n, v in line.items() if isinstance(v, int | float) and np.isfinite(v)}


def _read_scores(record: Record, folder: epath.Path) -> None:
    paths = sorted((folder / "eval").glob("*.json"))
    if not paths:
        record.problems.append("not evaluated: `ldg eval` adds it to the table of shifts")
    for path in paths:
        with record.noting(f"eval/{path.name}"):
            stored = json.loads(path.read_bytes())
            options = {**stored["options"], "referee": str(stored["options"]["referee"])}
            record.scores += [_score(options, cell) for cell in stored["cells"]]


def _score(options: dict[str, Any], cell: dict[str, Any]) -> Score:
    numbers = _numbers(cell)
    extras = numbers.get("paper"), numbers.get("search_steps")
    return Score(options, str(cell["name"]), str(cell["shift"]), numbers["mean"], *extras)
