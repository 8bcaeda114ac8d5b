"""`ldg report`."""

import dataclasses
from typing import Any

from ldg_jax.analysis.report import ReportConfig, report
from ldg_jax.cli.command import Command
from ldg_jax.settings import setting


@dataclasses.dataclass(frozen=True)
class _Where:
    output: str | None = setting(
        None, "The folder to write to. none: RUN/report for one directory, else runs/report."
    )


def _report(*runs: str, **flags: Any) -> None:
    print(f"Saved {report(*runs, **flags)}")


COMMAND = Command(
    "report",
    "Writes one HTML page of curves, tables and latent plots, with PNG and CSV files beside it.\n"
    "Each RUN is a run directory, a sweep's directory or pretrained:ENV.",
    _report,
    (_Where, ReportConfig),
    ("RUN...",),
)
