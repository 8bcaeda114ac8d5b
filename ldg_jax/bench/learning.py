"""The learner alone, whole training, and the race to the paper's return."""

import os
import time
from collections.abc import Iterable
from typing import Any

import jax
import psutil

from ldg_jax import settings
from ldg_jax.bench.config import BenchConfig
from ldg_jax.bench.timing import STEPS_PER_SECOND, Figure, time_calls
from ldg_jax.envs.make import build_env
from ldg_jax.envs.tasks import get_task
from ldg_jax.evaluation.protocols import full_range, paper_cells
from ldg_jax.evaluation.suite import evaluate
from ldg_jax.files import as_path
from ldg_jax.methods.registry import METHODS
from ldg_jax.policy.policy import Policy
from ldg_jax.training.chunk import Trainer, TrainState
from ldg_jax.training.config import TrainConfig
from ldg_jax.training.memory import replay_bytes
from ldg_jax.training.presets import resolve

RACE_EPISODES = 64
_RACE_CHECKS = 6
_ROUNDS_PER_CALL = 32


class Run:
    """Training under the default recipe, with no directory."""

    def __init__(self, env: str, **fields: Any) -> None:
        self.config = resolve({"env": env, **fields})
        self.env = build_env(self.config.world, self.config.seed)
        self.trainer = Trainer(self.config)
        self.state = jax.jit(self.trainer.init)(self.env, jax.random.PRNGKey(self.config.seed))
        self._chunk = jax.jit(self.trainer.chunk, donate_argnums=1)

    def advance(self) -> None:
        """One chunk."""
        self.state = jax.block_until_ready(self._chunk(self.env, self.state)[0])

    def speed(self, case: str, config: BenchConfig, note: str = "") -> Figure:
        """Steps a second, of collection and updates together."""
        recipe, world = self.config, self.config.world
        steps = recipe.chunk_cycles * recipe.steps_per_cycle
        return Figure(
            case,
            f"{recipe.method}, {recipe.learner.optimizer}, {world.engine} {world.profile}",
            STEPS_PER_SECOND,
            [steps / seconds for seconds in time_calls(self.advance, config)],
            world.num_envs,
            self.env.task.substeps(self.env.model) * self.env.task.action_repeat,
            recipe_note(recipe) + note,
        )


def recipe_note(config: TrainConfig) -> str:
    """The settings without which a training speed means nothing."""
    return (
        f"1 update per {1 / config.update_ratio:g} steps, batch {config.learner.batch_size}, "
        f"actor every {config.learner.actor_delay}"
    )


def update(config: BenchConfig) -> Iterable[Figure]:
    """One critic update, with its share of sampling and of the actor's, encoder's and decoder's."""
    run = Run(config.env, warmup_steps=0)
    run.advance()

    @jax.jit
    def rounds(state: TrainState) -> Any:
        keys = jax.random.split(state.key, _ROUNDS_PER_CALL)

        def one(learner: Any, key: jax.Array) -> Any:
            return run.trainer.update(run.env, state.replace(learner=learner), key)

        return jax.lax.scan(one, state.learner, keys)[0]

    seconds = time_calls(lambda: jax.block_until_ready(rounds(run.state)), config)
    updates = _ROUNDS_PER_CALL * run.config.learner.actor_delay
    note = f"batch {run.config.learner.batch_size}, {run.config.networks.precision}"
    yield Figure("update", "ldg", "ms/update", [1e3 * s / updates for s in seconds], note=note)


def training(config: BenchConfig) -> Iterable[Figure]:
    """Collection and updates together, past the warm-up. The peers' optimiser is Adam."""
    run = Run(config.env, warmup_steps=0, steps=10**9)
    yield run.speed("training", config)
    if run.config.learner.optimizer != "adam":
        as_peers = Run(config.env, warmup_steps=0, steps=10**9, optimizer="adam")
        yield as_peers.speed("training", config)
    recipe, num_envs = run.config, run.config.world.num_envs
    slot = replay_bytes(recipe) / (num_envs * recipe.replay_capacity)
    yield Figure("memory", "replay", "bytes/transition", [slot], num_envs)
    if config.profile:
        with jax.profiler.trace(os.fspath(as_path(config.output) / "trace")):
            run.advance()


def scaling(config: BenchConfig) -> Iterable[Figure]:
    """Training with ten times the replay, and then with ten times the envs too."""
    usual = resolve({"env": config.env})
    replay, num_envs = usual.replay_size, usual.world.num_envs
    for fields in (
        {},
        {"replay_size": 10 * replay},
        {"replay_size": 10 * replay, "num_envs": 10 * num_envs},
    ):
        run = Run(config.env, warmup_steps=0, steps=10**9, **fields)
        # Pretend that it is full, so that sampling ranges over all of its memory.
        full = run.state.replay.replace(cursor=run.state.replay.cursor + run.config.replay_capacity)
        run.state = run.state.replace(replay=full)
        yield run.speed("scaling", config, f"; {replay_bytes(run.config) / 1e6:,.0f} MB of replay")


def methods(config: BenchConfig) -> Iterable[Figure]:
    """Training with each of the state methods."""
    for name, method in METHODS.items():
        if not method.pixels:
            yield Run(config.env, method=name, warmup_steps=0, steps=10**9).speed("methods", config)


def race_figures(
    subject: str, env: str, num_envs: int, note: str, curve: list[tuple[float, float]], limit: float
) -> Iterable[Figure]:
    """Sums up (seconds, return) pairs, which end at the paper's return or at the time limit."""
    seconds, score = curve[-1]
    yield Figure(
        "race", subject, "return", [score], num_envs, note=f"after {seconds:.0f} s; {note}"
    )
    reached = score >= race_goal(env)
    yield Figure(
        "race",
        subject,
        f"s to {race_goal(env):,}",
        [seconds] if reached else [],
        num_envs,
        note="" if reached else f"not reached in {limit:g} s",
    )


def race_goal(env: str) -> float:
    """The paper's in-distribution return."""
    return paper_cells(get_task(env))[0].paper or 0


def process_age() -> float:
    """Seconds since this process began, so that imports count."""
    return time.time() - psutil.Process().create_time()


def race(config: BenchConfig) -> Iterable[Figure]:
    """From process start, compile included. The clock stops while the policy is scored."""
    run = Run(config.env)
    recipe, task = run.config, run.env.task
    curve: list[tuple[float, float]] = []
    scoring = 0.0
    for check in range(1, _RACE_CHECKS + 1):
        run.advance()
        while process_age() - scoring < config.race_seconds * check / _RACE_CHECKS and (
            int(run.state.cycle) < recipe.cycles
        ):
            run.advance()
        stopped = process_age()
        policy = Policy(settings.flatten(recipe), run.state.learner.agent)
        result = evaluate(
            policy, full_range(task), episodes=RACE_EPISODES, profile=recipe.world.profile
        )
        curve.append((stopped - scoring, result.cells[0].mean))
        scoring += process_age() - stopped
        if curve[-1][1] >= race_goal(config.env) or int(run.state.cycle) == recipe.cycles:
            break
    yield from race_figures(
        "ldg", config.env, recipe.world.num_envs, recipe_note(recipe), curve, config.race_seconds
    )
