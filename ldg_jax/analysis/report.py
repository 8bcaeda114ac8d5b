"""Turns runs into a report."""

import dataclasses
import os
from typing import Any

from etils import epath
from threadpoolctl import threadpool_limits

from ldg_jax import settings
from ldg_jax.analysis import plots, results, simulated
from ldg_jax.analysis.adapted import adaptation_exhibits
from ldg_jax.analysis.groups import group_adapted, group_trained
from ldg_jax.analysis.page import write_page
from ldg_jax.analysis.records import read_records
from ldg_jax.analysis.rollouts import FACTORS
from ldg_jax.errors import InputError
from ldg_jax.files import as_path
from ldg_jax.policy.storage import PRETRAINED
from ldg_jax.settings import setting

_SHARED_EPISODES, _MOST_EPISODES = 24, 8


@dataclasses.dataclass(frozen=True)
class ReportConfig:
    """How much a report simulates. Curves and tables of returns always use every seed."""

    seeds: int = setting(
        1, "Seeds of each config to play for the factor and latent analyses. 0: none.", low=0
    )
    episodes: int | None = setting(
        None,
        f"Episodes at each value of each factor. none: {_SHARED_EPISODES} shared out among the "
        f"configs, with 1 to {_MOST_EPISODES} each.",
        low=1,
        high=100,
    )
    factors: tuple[str, ...] | None = setting(
        None,
        "The factors along which z is plotted. none: mass, and any that a run held fixed.",
        choices=FACTORS,
    )


def report(
    *runs: epath.PathLike, output: epath.PathLike | None = None, **options: Any
) -> epath.Path:
    """Writes `report.html`, with its figures as PNG and its numbers as CSV, and gives its path.

    Args:
      *runs: run directories, `pretrained:ENV`, or folders of run directories.
      output: the folder to write to. By default `report` in the one directory that is given, and
        otherwise `runs/report`.
      **options: the fields of `ReportConfig`.
    """
    config = settings.build(ReportConfig, options)
    if not runs:
        raise InputError("a report needs at least one run")
    records = read_records(runs)
    alone = len(runs) == 1 and not os.fspath(runs[0]).startswith(PRETRAINED)
    folder = as_path(output or epath.Path(runs[0] if alone else "runs") / "report")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"output must be a folder, and {folder} is a file")
    folder.mkdir(parents=True, exist_ok=True)

    trained, adapted = group_trained(records), group_adapted(records)
    episodes = config.episodes or min(
        max(1, _SHARED_EPISODES // (len(trained) or 1)), _MOST_EPISODES
    )
    played = [simulated.play_group(group, config.seeds, episodes) for group in trained]
    # On matrices this small, BLAS's and OpenMP's threads only wait for each other.
    with plots.style(), threadpool_limits(1):
        sections = {
            "Returns under shift": list(results.shift_tables(trained)),
            "Learning curves": list(results.learning_curves(trained)),
            "Physical factors": list(simulated.factor_plots(played, episodes)),
            "The latent": [
                *simulated.latent_table(played),
                *simulated.latent_plots(played, config.factors),
            ],
            "Adaptation": list(adaptation_exhibits(adapted)),
            "Runs": results.problem_list(records) + results.run_list(trained + adapted),
        }
    summary = f"{len(records)} run{'s' * (len(records) > 1)}"
    if incomplete := sum(bool(run.problems) for run in records):
        summary += f", with {incomplete} incomplete and listed under Runs"
    summary += (
        ". Bands, and the ranges under numbers, are 95% bootstrap intervals of the mean over "
        "seeds. One seed has none, and with few seeds they are too narrow."
    )
    return write_page(folder, summary, sections)
