"""Plays a policy in a small batch of worlds, and shows its latent at every step."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from ldg_jax.envs.make import EnvConfig
from ldg_jax.envs.shifts import Shift, shifted_env
from ldg_jax.envs.vector import EnvState, select
from ldg_jax.physics.dynamics import Range, Ranges
from ldg_jax.policy.policy import Policy, PolicyState

FACTORS = Ranges._fields
_SPAN_OF_A_FIXED_FACTOR = (0.5, 1.5)


class Step(NamedTuple):
    """One step of every world: [worlds, ...]."""

    window: jax.Array
    latent: np.ndarray
    age: np.ndarray
    """The steps of its episode that `window` and `latent` come after."""
    reward: np.ndarray
    ended: np.ndarray


def trained_range(policy: Policy, factor: str) -> Range:
    """The values of `factor` that training drew from."""
    return getattr(policy.world.ranges(policy.agent.task), factor)


def span(policy: Policy, factor: str) -> Range:
    """The range to analyse: the task's and the run's together, so that ablations share it."""
    ends = (*getattr(policy.agent.task.ranges, factor), *trained_range(policy, factor), 1.0)
    return (min(ends), max(ends)) if min(ends) < max(ends) else _SPAN_OF_A_FIXED_FACTOR


def settled(ages: np.ndarray, history: int) -> np.ndarray:
    """Which windows are full. Of a policy that mostly falls sooner, the fuller half."""
    return ages >= min(history, np.median(ages))


@functools.lru_cache(maxsize=4)
def _simulator(world: EnvConfig, shifts: tuple[Shift, ...]) -> tuple[EnvState, Any]:
    """Compiled apart from any policy, so that all the runs on a task share it."""
    env = shifted_env(world, shifts, [1] * len(shifts), seed=0)

    def step(envs: EnvState, action: jax.Array) -> tuple[EnvState, jax.Array, jax.Array]:
        envs, moved = env.step(envs, action)
        return envs, moved.reward, moved.ended

    return jax.jit(env.reset)(jax.random.key(0)), jax.jit(step)


def play(policy: Policy, shifts: list[Shift]) -> Iterator[Step]:
    """Steps one world for each shift, without end. A world whose episode ends starts another."""
    # For so few worlds, MJX would take longer to compile than C MuJoCo takes to run.
    envs, step = _simulator(dataclasses.replace(policy.world, engine="native"), tuple(shifts))

    @jax.jit
    def act(state: PolicyState, observation: jax.Array, ended: jax.Array) -> tuple:
        state = select(ended, policy.reset(observation), state)
        return state.window, policy.latent(state), *policy.act(state, observation)

    shapes = jax.eval_shape(policy.reset, envs.observation)
    state = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
    age, ended = np.zeros(len(shifts), int), np.ones(len(shifts), bool)
    while True:
        window, latent, action, state = act(state, envs.observation, ended)
        envs, *outcome = step(envs, action)
        reward, ended = map(np.asarray, outcome)
        yield Step(window, np.asarray(latent), age, reward, ended)
        age = np.where(ended, 0, age + 1)
