"""`ldg bench`."""

import datetime
import sys
from typing import Any

from ldg_jax import settings
from ldg_jax.bench.config import BenchConfig
from ldg_jax.bench.plot import plot_stepping
from ldg_jax.bench.runner import measure, record
from ldg_jax.bench.timing import Figure
from ldg_jax.cli.command import Command
from ldg_jax.cli.table import format_table
from ldg_jax.files import as_path, write_whole

_HEADER = ("case", "subject", "note", "unit", "envs", "median", "min to max", "physics steps/s")


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _row(figure: Figure) -> list[str]:
    samples = figure.samples
    return [
        figure.case,
        figure.subject + " (peer)" * figure.peer,
        figure.note,
        figure.unit,
        f"{figure.num_envs:,}" if figure.num_envs else "",
        _number(figure.median) if samples else "not measured",
        f"{_number(min(samples))} to {_number(max(samples))}" if len(samples) > 1 else "",
        _number(figure.median * figure.substeps) if samples and figure.substeps else "",
    ]


def _bench(**flags: Any) -> None:
    config = settings.build(BenchConfig, flags)
    folder = as_path(config.output)
    folder.mkdir(parents=True, exist_ok=True)
    name = f"{config.env}-{datetime.datetime.now():%Y%m%d-%H%M%S}"
    figures: list[Figure] = []
    try:
        for figure in measure(config):
            figures.append(figure)
            print("  ".join(filter(None, _row(figure))), file=sys.stderr, flush=True)
    finally:  # An interrupted benchmark keeps what it has measured.
        if figures:
            print(format_table(_HEADER, map(_row, figures), text_columns=4))
            write_whole(folder / f"{name}.json", record(config, figures).encode())
            print(f"Saved {folder / name}.json")
        if curves := [f for f in figures if f.case == "stepping" and f.samples]:
            write_whole(folder / f"{name}.png", plot_stepping(config.env, curves))
            print(f"Saved {folder / name}.png")
    if failed := [figure.subject for figure in figures if figure.note.startswith("failed")]:
        raise ChildProcessError(f"these failed, as the table says: {', '.join(failed)}")


COMMAND = Command(
    "bench",
    "Times this machine. Run it when nothing else is running. `make bench` adds the peers.",
    _bench,
    (BenchConfig,),
)
