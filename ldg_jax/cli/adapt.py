"""`ldg adapt`."""

import dataclasses
from typing import Any

from ldg_jax.adaptation.config import AdaptConfig
from ldg_jax.adaptation.run import adapt
from ldg_jax.cli.command import Command
from ldg_jax.cli.table import format_table
from ldg_jax.settings import setting

_ROWS = (
    ("held-out distance", "{:.3f}", "distance_before", "distance_after", None),
    ("held-out misfit", "{:.3f}", "misfit_before", "misfit_after", None),
    ("return", "{:,.1f}", "zero_shot_return", "adapted_return", "clean_return"),
    ("success", "{:.0%}", "zero_shot_success", "adapted_success", "clean_success"),
)


@dataclasses.dataclass(frozen=True)
class _Where:
    workdir: str | None = setting(None, "The new run directory. none: runs/ENV-METHOD-TARGET.")


def _adapt(run: str, **flags: Any) -> None:
    _, _, verdict, workdir = adapt(run, **flags)
    rows = [
        [name, *(form.format(verdict[key]) if key else "" for key in keys)]
        for name, form, *keys in _ROWS
        if keys[0] in verdict
    ]
    if rows:
        print(format_table(["", "before", "after", "clean"], rows))
    if not verdict.get("actions_alike", True):
        print(
            f"The two sides' actions are too unlike to compare what they saw (a gap of "
            f"{verdict['action_gap']:.2f}). Record both under the same behaviour, such as random "
            "actions, or raise max_action_gap."
        )
    elif not verdict["adapted"]:
        print("No change was clearly better on held-out data.")
    elif verdict.get("partial"):
        print("The two sides still differ, so check the policy before you deploy it.")
    print(f"The {'adapted' if verdict['adapted'] else 'unchanged'} policy is in {workdir}.")


COMMAND = Command(
    "adapt",
    "Adapts the perception of RUN, a run directory or pretrained:ENV, into a new run. The values\n"
    "below are for pixel policies. `ldg eval --help` lists what a shift may name.",
    _adapt,
    (_Where, AdaptConfig),
    ("RUN",),
)
