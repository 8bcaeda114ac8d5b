"""Brax's PPO and SAC, racing on our randomised task and our engine."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterable
from typing import Any

import jax
import numpy as np

from ldg_jax.bench.config import BenchConfig
from ldg_jax.bench.learning import RACE_EPISODES, process_age, race_figures, race_goal
from ldg_jax.bench.timing import STEPS_PER_SECOND, Figure
from ldg_jax.envs.adapters.brax_env import BraxEnv, already_wrapped
from ldg_jax.envs.make import build_env
from ldg_jax.envs.task import EPISODE_STEPS
from ldg_jax.training.presets import resolve

EPOCHS = 1000
"""More than any race lasts. The race ends from inside the progress callback."""


class RaceOver(Exception):
    """Brax's trainers have no other way to stop early."""


def device_put_replicated(tree: Any, devices: list[jax.Device]) -> Any:
    """Brax 0.14 calls this function of JAX's, which JAX has removed."""
    sharding = jax.NamedSharding(jax.sharding.Mesh(np.array(devices), "i"), jax.P("i"))
    return jax.tree.map(lambda x: jax.device_put(np.stack([x] * len(devices)), sharding), tree)


def run_race(
    subject: str,
    train: Callable[..., Any],
    num_envs: int,
    epoch_steps: int,
    note: str,
    config: BenchConfig,
) -> Iterable[Figure]:
    """Runs `train` until it reaches the paper's return, scoring it every `epoch_steps`."""
    jax.device_put_replicated = device_put_replicated
    world = resolve({"env": config.env}).world
    env = build_env(dataclasses.replace(world, num_envs=num_envs), seed=0)
    scored = build_env(dataclasses.replace(world, num_envs=RACE_EPISODES, anchor_share=0), seed=1)
    curve: list[tuple[float, float]] = []
    marks: list[tuple[int, float]] = []

    def progress(step: int, metrics: dict[str, float]) -> None:
        seconds = process_age() - metrics["eval/walltime"]
        curve.append((seconds, float(metrics["eval/episode_reward"])))
        marks.append((step, seconds))
        # Three epochs at least, as Brax may compile in the first two.
        late = seconds >= config.race_seconds and len(marks) > 3
        if late or curve[-1][1] >= race_goal(config.env):
            raise RaceOver

    with contextlib.suppress(RaceOver):
        train(
            BraxEnv(env),
            num_timesteps=EPOCHS * epoch_steps,
            num_evals=EPOCHS + 1,
            episode_length=EPISODE_STEPS,
            wrap_env_fn=already_wrapped,
            max_devices_per_host=1,
            normalize_observations=True,
            num_envs=num_envs,
            eval_env=BraxEnv(scored),
            num_eval_envs=RACE_EPISODES,
            deterministic_eval=True,
            progress_fn=progress,
        )
    speeds = [(b[0] - a[0]) / (b[1] - a[1]) for a, b in itertools.pairwise(marks[2:])]
    substeps = env.task.substeps(env.model)
    yield Figure("training", subject, STEPS_PER_SECOND, speeds, num_envs, substeps, note)
    yield from race_figures(subject, config.env, num_envs, note, curve, config.race_seconds)
