"""`ldg eval`."""

import dataclasses
from typing import Any

from ldg_jax import settings
from ldg_jax.cli.command import Command
from ldg_jax.cli.table import format_table
from ldg_jax.envs.shifts import Shift
from ldg_jax.evaluation.results import CellResult, result_path, results_folder
from ldg_jax.evaluation.suite import EvalConfig, evaluate
from ldg_jax.files import as_path, write_whole
from ldg_jax.policy.storage import load_policy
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
    policy = load_policy(run)
    result = evaluate(policy, **flags | {"shift": flags.get("shift") or None})
    outcome = "survival" if policy.agent.task.success_reward is None else "success"
    header = ["cell", "return", "95% CI", outcome, "episodes", "paper"]
    print(f"{result.method} on {result.env}, {result.options['referee']} referee")
    print(format_table(header, map(_row, result.cells)))
    for cell in result.cells:
        if cell.diverged:
            print(f"{cell.name}: {cell.diverged} episodes ended where the simulation diverged")
        if cell.errors:
            means = (f"{name} {value:.2f}" for name, value in cell.errors.items())
            print(f"{cell.name}: {'; '.join(means)}")
        if cell.search_steps:
            print(f"{cell.name}: each search took {cell.search_steps:,.0f} steps in the target")
    path = as_path(output) if output else result_path(results_folder(run), flags)
    write_whole(path, result.to_json().encode())
    print(f"Saved {path}")


COMMAND = Command(
    "eval",
    "Scores the policy of RUN, a run directory or pretrained:ENV. A shift may name:\n\n"
    + "\n".join(
        f"  {name:<18}{field.description}" for name, field in settings.declared(Shift).items()
    ),
    _evaluate,
    (_What, EvalConfig),
    ("RUN",),
)
