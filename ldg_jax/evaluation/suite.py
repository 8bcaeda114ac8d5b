"""Chooses the cells of an evaluation, and who plays them."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from etils import epath

from ldg_jax import settings
from ldg_jax.envs.make import MAX_ENVS, EnvConfig
from ldg_jax.envs.shifts import Shift, parse_shifts
from ldg_jax.envs.task import Task
from ldg_jax.errors import InputError
from ldg_jax.evaluation import referee
from ldg_jax.evaluation.batched import play_batched
from ldg_jax.evaluation.protocols import FULL_RANGE_EPISODES, Cell, full_range, paper_cells
from ldg_jax.evaluation.results import CellResult, Episodes, Evaluation
from ldg_jax.physics.profiles import PROFILES
from ldg_jax.physics.selection import ENGINES
from ldg_jax.policy.policy import Policy
from ldg_jax.policy.storage import load_policy
from ldg_jax.runs.directory import package_versions
from ldg_jax.settings import setting

Shifts = str | Shift | Sequence[str | Shift]

_EPISODES = 32
_MAX_EPISODES = MAX_ENVS // 4


@dataclasses.dataclass(frozen=True)
class EvalConfig:
    """How an evaluation is played."""

    referee: str = setting(
        "batched",
        "batched: our vector env, jitted. gymnasium: Gymnasium's own envs.",
        choices=("batched", "gymnasium"),
    )
    episodes: int | None = setting(
        None,
        f"Episodes in each cell. none: {_EPISODES}; with the gymnasium referee, the paper's cells "
        f"always have the authors' five, and the full range has {FULL_RANGE_EPISODES}.",
        low=1,
        high=_MAX_EPISODES,
    )
    seed: int = setting(0, "Seeds the physics and the resets.", low=0, high=2**31 - 1)
    engine: str = setting("auto", "The batched referee's simulator.", choices=("auto", *ENGINES))
    profile: str = setting("exact", "The batched referee's physics profile.", choices=PROFILES)

    def __post_init__(self) -> None:
        if self.referee == "gymnasium" and (self.engine, self.profile) != ("auto", "exact"):
            raise InputError(
                "the gymnasium referee has its own simulator: leave out engine and profile"
            )


def evaluate(
    run: epath.PathLike | Policy, shift: Shifts | None = None, **options: Any
) -> Evaluation:
    """Scores a policy under the paper's protocols, or under each of the given shifts.

    Args:
      run: a policy, or anything that `load_policy` takes.
      shift: a `Shift`, text such as `"mass:0.5/1/2,delay:1"`, or a list of either.
      **options: the fields of `EvalConfig`.
    """
    config = settings.build(EvalConfig, options)
    policy = run if isinstance(run, Policy) else load_policy(run)
    task = policy.agent.task
    cells = paper_cells(task) if shift is None else _own_cells(shift, task)
    episodes = config.episodes or _EPISODES
    if len(cells) * episodes > _MAX_EPISODES:
        raise InputError(
            f"{len(cells)} cells of {episodes} episodes are more than {_MAX_EPISODES:,}"
        )
    if any(cell.shift.foreign_latent for cell in cells) and (
        config.referee != "batched" or episodes < 2
    ):
        raise InputError("foreign_latent needs the batched referee and at least two episodes")

    played: list[Episodes]
    if config.referee == "batched":
        world = EnvConfig(
            task.name,
            engine=config.engine,
            profile=config.profile,
            ankle_limit=task.has_ankle_limit,
        )
        shifts = [cell.shift for cell in cells]
        played = play_batched(policy, world, shifts, [episodes] * len(cells), config.seed)
    elif shift is None:
        played = [referee.play_as_the_authors(policy, cell) for cell in cells]
        cells.append(Cell("full range", full_range(task)))
        episodes = config.episodes or FULL_RANGE_EPISODES
        played.append(referee.play_in_gymnasium(policy, cells[-1].shift, episodes, config.seed))
    else:
        played = [referee.play_in_gymnasium(policy, c.shift, episodes, config.seed) for c in cells]
    results = [CellResult.summarize(*pair) for pair in zip(cells, played, strict=True)]
    return Evaluation(
        task.name, policy.method, settings.flatten(config), package_versions(), results
    )


def _own_cells(given: Shifts, task: Task) -> list[Cell]:
    shifts: list[Shift] = []
    for item in [given] if isinstance(given, str | Shift) else given:
        shifts += [item] if isinstance(item, Shift) else parse_shifts(item, task)
    if not shifts:
        raise InputError("the list of shifts is empty")
    for shift in shifts:
        shift.check(task)
    return [Cell(str(shift), shift) for shift in shifts]
