"""One episode of a policy under a shift, step by step."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import numpy as np

from ldg_jax.envs.shifts import Shift, shifted_env
from ldg_jax.envs.vector import VectorEnv
from ldg_jax.evaluation.batched import Scoring
from ldg_jax.evaluation.suite import Shifts, own_cells
from ldg_jax.policy.policy import Controller, Policy


class Footage(NamedTuple):
    """What the policy acted on at each step, and what came of it: [steps, ...]."""

    qpos: np.ndarray
    goal: np.ndarray
    observation: np.ndarray
    latent: np.ndarray
    reward: np.ndarray
    ended: np.ndarray
    terminated: np.ndarray
    diverged: np.ndarray


def chosen_shifts(policy: Policy, given: Shifts | None = None) -> list[Shift]:
    """Those given, or else the one that the policy was adapted to, or else none."""
    usual = policy.fields.get("adapted_to") or Shift()
    return [cell.shift for cell in own_cells(usual if given is None else given, policy.agent.task)]


def stage(policy: Policy, shift: Shift, seed: int) -> VectorEnv:
    """One env, and a second if the shift takes z from another. So few are fastest on the host."""
    world = dataclasses.replace(policy.world, engine="native", profile="exact")
    return shifted_env(world, [shift], [1 + shift.foreign_latent], seed)


def record(policy: Policy, shift: Shift, steps: int, seed: int) -> Footage:
    """The first `steps` steps, or fewer if the episode ends."""
    env = stage(policy, shift, seed)
    donor = Scoring.of([shift], env.num_envs).donor
    played = jax.device_get(_play(policy.controller, env, jax.random.key(seed), donor, steps))
    length = played.ended.argmax() + 1 if played.ended.any() else steps
    return Footage(*(column[:length] for column in played))


@functools.partial(jax.jit, static_argnames="steps")
def _play(
    controller: Controller, env: VectorEnv, key: jax.Array, donor: jax.Array, steps: int
) -> Footage:
    def step(carry: Any, _: None) -> tuple[Any, Footage]:
        envs, window = carry
        latent = controller.latent(window)[donor]
        action, window = controller.step(window, envs.observation, latent)
        following, moved = env.step(envs, action)
        before = envs.episode.physics.qpos, envs.episode.goal, envs.observation, latent
        after = moved.reward, moved.ended, moved.terminated, moved.diverged
        return (following, window), Footage(*(x[0] for x in (*before, *after)))

    with jax.default_matmul_precision("highest"):
        envs = env.reset(key)
        return jax.lax.scan(step, (envs, controller.start(envs.observation)), length=steps)[1]
