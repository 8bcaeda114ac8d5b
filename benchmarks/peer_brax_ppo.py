"""Brax's PPO, with the settings commonly used for Brax's own Ant."""

import functools
from collections.abc import Iterable

import jax
from brax.training.agents.ppo import train as ppo
from brax_learners import run_race

from ldg_jax.bench.config import BenchConfig
from ldg_jax.bench.timing import Figure, serve


def race(config: BenchConfig) -> Iterable[Figure]:
    """On a CPU, with an eighth of the envs and batch, so that it gets to update at all often."""
    on_cpu = jax.default_backend() == "cpu"
    num_envs, batch_size = (512, 256) if on_cpu else (4096, 2048)
    train = functools.partial(
        ppo.train,
        reward_scaling=10,
        unroll_length=5,
        num_minibatches=32,
        num_updates_per_batch=4,
        discounting=0.97,
        learning_rate=3e-4,
        entropy_cost=1e-2,
        batch_size=batch_size,
    )
    epoch_steps = 5 * 32 * batch_size * (8 if on_cpu else 24)
    note = f"4 epochs, batch {5 * batch_size}"
    return run_race("Brax PPO", train, num_envs, epoch_steps, note, config)


if __name__ == "__main__":
    serve({"race": race})
