"""Using a trained policy: one step, and the whole evaluation suite."""

import time
from collections.abc import Iterable

import numpy as np

from ldg_jax.bench.config import BenchConfig
from ldg_jax.bench.timing import Figure, time_calls
from ldg_jax.evaluation.suite import evaluate
from ldg_jax.policy.storage import PRETRAINED, load_policy


def latency(config: BenchConfig) -> Iterable[Figure]:
    """`policy.act`, from a NumPy observation to a NumPy action."""
    policy = load_policy(PRETRAINED + config.env)
    observation = np.random.default_rng(0).normal(size=policy.observation_shape)
    state = policy.reset(observation)

    def step() -> None:
        nonlocal state
        action, state = policy.act(state, observation)
        np.asarray(action)

    yield Figure("latency", "policy.act", "µs", [1e6 * s for s in time_calls(step, config)], 1)


def evaluation(config: BenchConfig) -> Iterable[Figure]:
    """The paper's suite under each referee, once, with its compile time."""
    for referee in ("batched", "gymnasium"):
        began = time.perf_counter()
        result = evaluate(PRETRAINED + config.env, referee=referee)
        seconds = time.perf_counter() - began
        episodes = sum(len(cell.returns) for cell in result.cells)
        yield Figure("evaluation", referee, "s", [seconds], note=f"{episodes} episodes")
