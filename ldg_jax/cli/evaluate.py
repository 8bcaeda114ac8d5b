"""`ldg eval`."""

import dataclasses
import hashlib
from typing import Any

from etils import epath

from ldg_jax import settings
from ldg_jax.cli.command import Command
from ldg_jax.cli.table import format_table
from ldg_jax.envs.shifts import Shift
from ldg_jax.evaluation.results import CellResult
from ldg_jax.evaluation.suite import EvalConfig, evaluate
from ldg_jax.policy.storage import PRETRAINED
from ldg_jax.runs.directory import RunDirectory
from ldg_jax.runs.files import write_whole
from ldg_jax.settings import setting


@dataclasses.dataclass(frozen=True)
class _What:
    shift: str | None = setting(
        None,
        "Your own shifts in place of the paper's, such as mass:0.5..2,delay:1/2/3 or "
        "dead_motor:each. Commas combine changes, slashes list values to try in turn, and "
        "semicolons separate shifts.",
    )
    output: str | None = setting(None, "The JSON file to write. none: one in RUN/eval/.")


def _default_output(run: str, flags: dict[str, Any]) -> epath.Path:
    """A name that differs with the flags, so that one evaluation never replaces another."""
    folder = RunDirectory(
        f"runs/{run.replace(':', '-').lower()}" if run.startswith(PRETRAINED) else run
    ).path
    if folder.exists() and not folder.is_dir():
        folder = folder.parent / folder.stem
    others = sorted((name, str(value)) for name, value in flags.items() if name != "referee")
    digest = f"-{hashlib.sha256(repr(others).encode()).hexdigest()[:8]}" if others else ""
    return folder / "eval" / f"{flags.get('referee', 'batched')}{digest}.json"


def _row(cell: CellResult) -> list[str]:
    return [
        cell.name,
        f"{cell.mean:,.0f}",
        "" if cell.interval is None else f"±{cell.interval:,.0f}",
        f"{cell.survival:.0%}",
        str(len(cell.returns)),
        "" if cell.paper is None else f"{cell.paper:,}",
    ]


def _evaluate(run: str, output: str | None = None, **flags: Any) -> None:
    shifts = flags["shift"].split(";") if flags.get("shift") else None
    result = evaluate(run, **flags | {"shift": shifts})
    header = ["cell", "return", "95% CI", "survival", "episodes", "paper"]
    print(f"{result.method} on {result.env}, {result.options['referee']} referee")
    print(format_table(header, map(_row, result.cells)))
    for cell in result.cells:
        if cell.diverged:
            print(f"{cell.name}: {cell.diverged} episodes ended where the simulation diverged")
    path = epath.Path(output) if output else _default_output(run, flags)
    write_whole(path, result.to_json().encode())
    print(f"Saved {path}")


COMMAND = Command(
    "eval",
    "Scores the policy of RUN, a run directory or pretrained:ENV. A shift may name:\n\n"
    + "\n".join(
        f"  {name:<16}{field.description}" for name, field in settings.declared(Shift).items()
    ),
    _evaluate,
    (_What, EvalConfig),
    ("RUN",),
)
