"""Brax's SAC, with our env count, batch, update ratio, discount and learning rate."""

import functools
from collections.abc import Iterable

from brax.training.agents.sac import train as sac
from brax_learners import run_race

from ldg_jax.bench.config import BenchConfig
from ldg_jax.bench.timing import Figure, serve
from ldg_jax.training.presets import resolve


def race(config: BenchConfig) -> Iterable[Figure]:
    recipe = resolve({"env": config.env})
    num_envs = recipe.world.num_envs
    updates = round(num_envs * recipe.update_ratio)
    train = functools.partial(
        sac.train,
        batch_size=recipe.learner.batch_size,
        grad_updates_per_step=updates,
        discounting=recipe.learner.discount,
        learning_rate=recipe.learner.learning_rate,
        min_replay_size=recipe.warmup_steps,
        max_replay_size=recipe.replay_size,
    )
    batch = recipe.learner.batch_size
    note = f"1 update per {num_envs / updates:g} steps, batch {batch}, actor every 1"
    return run_race("Brax SAC", train, num_envs, 600 * num_envs, note, config)


if __name__ == "__main__":
    serve({"race": race})
