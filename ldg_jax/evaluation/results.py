"""What an evaluation found."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from etils import epath
from scipy.special import stdtrit

from ldg_jax.evaluation.protocols import Cell
from ldg_jax.files import as_path
from ldg_jax.policy.storage import PRETRAINED


class Episodes(NamedTuple):
    """The outcome of each episode of one cell: [episodes]."""

    returns: Any
    survived: Any
    """Whether it lasted until the time limit and, on a task scored by success, succeeded."""
    diverged: Any
    """Whether the simulation failed, which ends an episode."""
    steps: Any
    errors: Any = None
    """By name, the sum over its steps of each of `Task.errors`, where the referee knows them."""


@dataclasses.dataclass(frozen=True)
class CellResult:
    """One row of a results table."""

    name: str
    shift: str
    mean: float
    interval: float | None
    """Half the width of the mean's 95% Student-t interval over episodes. None for one episode."""
    survival: float
    diverged: int
    paper: float | None
    returns: list[float]
    search_steps: float | None = None
    """SO-CMA's sample cost: the mean steps in the target physics before a scored episode."""
    errors: dict[str, float] = dataclasses.field(default_factory=dict)
    """The mean over all steps of each of `Task.errors`, such as the tracking error."""

    @classmethod
    def summarize(cls, cell: Cell, episodes: Episodes) -> "CellResult":
        """The statistics of `episodes`."""
        returns = episodes.returns.astype(np.float64)
        count, interval = len(returns), None
        if count > 1:
            interval = float(stdtrit(count - 1, 0.975) * returns.std(ddof=1) / np.sqrt(count))
        return cls(
            name=cell.name,
            shift=str(cell.shift),
            mean=float(returns.mean()),
            interval=interval,
            survival=float(episodes.survived.mean()),
            diverged=int(episodes.diverged.sum()),
            paper=cell.paper,
            returns=returns.tolist(),
            errors={
                name: float(sums.sum() / episodes.steps.sum())
                for name, sums in (episodes.errors or {}).items()
            },
        )


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """All cells of one evaluation. `evaluation["ID"]` is the cell of that name."""

    env: str
    method: str
    options: dict[str, Any]
    versions: dict[str, str]
    cells: list[CellResult]

    def __getitem__(self, name: str) -> CellResult:
        return {cell.name: cell for cell in self.cells}[name]

    def to_json(self) -> str:
        """Every field, with each episode's return."""
        return json.dumps(dataclasses.asdict(self), indent=1)


def results_folder(run: str) -> epath.Path:
    """Where the results of a run, a shipped policy or a policy file belong."""
    if run.startswith(PRETRAINED):
        return epath.Path("runs") / run.replace(":", "-").lower()
    path = as_path(run)
    return path if path.is_dir() else path.parent / path.stem


def result_path(run: epath.Path, flags: Mapping[str, Any]) -> epath.Path:
    """A file whose name differs with the flags, so that one evaluation never replaces another."""
    others = sorted((name, str(value)) for name, value in flags.items() if name != "referee")
    digest = f"-{hashlib.sha256(repr(others).encode()).hexdigest()[:8]}" if others else ""
    return run / "eval" / f"{flags.get('referee', 'batched')}{digest}.json"
