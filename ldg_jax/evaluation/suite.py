"""Chooses the cells of an evaluation, and who plays them."""

import dataclasses
import operator
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from etils import epath

from ldg_jax import settings
from ldg_jax.envs.make import MAX_ENVS
from ldg_jax.envs.shifts import Shift, parse_shifts, shifted_env
from ldg_jax.envs.task import Task
from ldg_jax.errors import InputError
from ldg_jax.evaluation import gymnasium_referee, protocols
from ldg_jax.evaluation.batched import Scoring, play
from ldg_jax.evaluation.control_referee import play_in_dm_control
from ldg_jax.evaluation.protocols import FULL_RANGE_EPISODES, Cell
from ldg_jax.evaluation.results import CellResult, Evaluation
from ldg_jax.physics.profiles import PROFILES
from ldg_jax.physics.selection import ENGINES
from ldg_jax.policy.policy import Policy
from ldg_jax.policy.storage import load_policy
from ldg_jax.runs.directory import package_versions
from ldg_jax.settings import setting

Shifts = str | Shift | Sequence[str | Shift]

_EPISODES = 32
_SEARCH_EPISODES = 5
_MAX_EPISODES = MAX_ENVS // 4


@dataclasses.dataclass(frozen=True)
class EvalConfig:
    """How an evaluation is played."""

    referee: str = setting(
        "batched",
        "batched: our vector env, jitted. gymnasium, dm_control: that library's own envs. "
        "opengl: dm_control's envs and its renderer too.",
        choices=("batched", "gymnasium", "dm_control", "opengl"),
    )
    episodes: int | None = setting(
        None,
        f"Episodes in each cell. none: {_EPISODES}, or {_SEARCH_EPISODES} with a search. With the "
        "gymnasium referee, the paper's cells "
        f"always have the authors' five, and the full range has {FULL_RANGE_EPISODES}.",
        low=1,
        high=_MAX_EPISODES,
    )
    seed: int = setting(0, "Seeds the physics and the resets.", low=0, high=2**31 - 1)
    engine: str = setting("auto", "The batched referee's simulator.", choices=("auto", *ENGINES))
    profile: str = setting("exact", "The batched referee's physics profile.", choices=PROFILES)
    latent: str = setting(
        "history",
        "Where z comes from. For rma also privileged (its phase 1) or search (SO-CMA).",
        choices=("history", "privileged", "search"),
    )

    def __post_init__(self) -> None:
        if self.referee != "batched" and (self.engine, self.profile) != ("auto", "exact"):
            raise InputError(
                f"the {self.referee} referee has its own simulator: leave out engine and profile"
            )
        if self.referee != "batched" and self.latent != "history":
            raise InputError(f"latent {self.latent} needs the batched referee")

    def check(self, task: Task, method: str, has_oracle: bool) -> None:
        """Raises if a policy of `method` on `task` cannot be scored so."""
        library = "dm_control" if self.referee == "opengl" else self.referee
        if library not in ("batched", task.reference):
            choices = " or ".join(filter(None, ("batched", task.reference)))
            raise InputError(f"{library} has no {task.name}: the referee must be {choices}")
        if self.latent != "history" and not has_oracle:
            raise InputError(f"latent {self.latent} is for rma, not {method}")


def evaluate(
    run: epath.PathLike | Policy, shift: Shifts | None = None, **options: Any
) -> Evaluation:
    """Scores a policy under the paper's protocols, or under each of the given shifts.

    A policy that was adapted to a simulated shift is by default scored under that one.

    Args:
      run: a policy, or anything that `load_policy` takes.
      shift: a `Shift`, text such as `"mass:0.5/1/2,delay:1"`, or a list of either.
      **options: the fields of `EvalConfig`.
    """
    config = settings.build(EvalConfig, options)
    policy = run if isinstance(run, Policy) else load_policy(run)
    task = policy.agent.task
    config.check(task, policy.method, getattr(policy.params, "oracle", None) is not None)
    shift = policy.fields.get("adapted_to") if shift is None else shift
    cells = _usual_cells(policy, config) if shift is None else own_cells(shift, task)
    episodes = config.episodes or (_SEARCH_EPISODES if config.latent == "search" else _EPISODES)
    if len(cells) * episodes > _MAX_EPISODES:
        raise InputError(
            f"{len(cells)} cells of {episodes} episodes are more than {_MAX_EPISODES:,}"
        )
    if any(cell.shift.foreign_latent for cell in cells) and (
        config.referee != "batched" or episodes < 2
    ):
        raise InputError("foreign_latent needs the batched referee and at least two episodes")

    if config.referee == "batched":
        results = _play_batched(policy, cells, episodes, config)
    elif config.referee == "gymnasium" and shift is None:
        results = [
            CellResult.summarize(cell, gymnasium_referee.play_as_the_authors(policy, cell))
            for cell in cells
        ]
        wide = Cell("full range", protocols.full_range(task))
        results.append(_referee(policy, wide, config.episodes or FULL_RANGE_EPISODES, config))
    else:
        results = [_referee(policy, cell, episodes, config) for cell in cells]
    return Evaluation(
        task.name, policy.method, settings.flatten(config), package_versions(), results
    )


def _referee(policy: Policy, cell: Cell, episodes: int, config: EvalConfig) -> CellResult:
    arguments = policy, cell.shift, episodes, config.seed
    if config.referee == "gymnasium":
        return CellResult.summarize(cell, gymnasium_referee.play_in_gymnasium(*arguments))
    return CellResult.summarize(cell, play_in_dm_control(*arguments, config.referee == "opengl"))


def _play_batched(
    policy: Policy, cells: Sequence[Cell], episodes: int, config: EvalConfig
) -> list[CellResult]:
    """One batch for the cells of each perception."""
    world = dataclasses.replace(policy.world, engine=config.engine, profile=config.profile)
    results = {}
    for perception in dict.fromkeys(cell.shift.perception for cell in cells):
        together = [cell for cell in cells if cell.shift.perception == perception]
        shifts = [cell.shift for cell in together]
        env = shifted_env(world, shifts, [episodes] * len(shifts), config.seed)
        scoring, latent, costs = Scoring.of(shifts, episodes), None, None
        if config.latent == "search":
            from ldg_jax.evaluation.search import search_latents  # cmaes is slow to import.

            latent, costs = search_latents(policy, env, scoring, config.seed)
        key, privileged = jax.random.key(config.seed), config.latent == "privileged"
        played = jax.device_get(play(policy.controller, env, key, scoring, latent, privileged))
        for cell, own in zip(together, np.arange(env.num_envs).reshape(-1, episodes), strict=True):
            result = CellResult.summarize(cell, jax.tree.map(operator.itemgetter(own), played))
            cost = None if costs is None else float(costs[own].mean())
            results[cell] = dataclasses.replace(result, search_steps=cost)
    return [results[cell] for cell in cells]


def _usual_cells(policy: Policy, config: EvalConfig) -> list[Cell]:
    if policy.world.pixels:
        cells = protocols.pixel_cells()
        return cells[:1] if config.referee == "opengl" or policy.controller.correction else cells
    if config.referee == "dm_control":
        return [Cell("1.0x", Shift())]
    return protocols.paper_cells(policy.agent.task)


def own_cells(given: Shifts, task: Task) -> list[Cell]:
    """A checked cell for each of the shifts that a user names."""
    shifts: list[Shift] = []
    for item in [given] if isinstance(given, str | Shift) else given:
        shifts += [item] if isinstance(item, Shift) else parse_shifts(item, task)
    if not shifts:
        raise InputError("the list of shifts is empty")
    for shift in shifts:
        shift.check(task)
    return [Cell(str(shift), shift) for shift in shifts]
