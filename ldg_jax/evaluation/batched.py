"""Plays many episodes of many cells as one jitted batch, on our own vector env."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ldg_jax.envs.shifts import Shift
from ldg_jax.envs.vector import EnvState, VectorEnv
from ldg_jax.evaluation.results import Episodes
from ldg_jax.policy.policy import Controller


class Scoring(NamedTuple):
    """What each env's shift asks of the player: [envs]."""

    donor: np.ndarray
    """The env whose z it acts on."""
    scored_from: np.ndarray

    @classmethod
    def of(cls, shifts: Sequence[Shift], episodes: int) -> "Scoring":
        """For `episodes` envs under each shift in turn."""
        groups = np.arange(len(shifts) * episodes).reshape(len(shifts), episodes)
        donors = [
            np.roll(own, int(s.foreign_latent)) for s, own in zip(shifts, groups, strict=True)
        ]
        return cls(np.concatenate(donors), np.repeat([s.scored_from for s in shifts], episodes))


class _Play(NamedTuple):
    envs: EnvState
    window: jax.Array
    playing: jax.Array
    """Whether each env is still in its first episode, the only one that counts."""
    outcome: Episodes


@functools.partial(jax.jit, static_argnames="privileged")
def play(
    controller: Controller,
    env: VectorEnv,
    key: jax.Array,
    scoring: Scoring,
    latent: jax.Array | None = None,
    privileged: bool = False,
) -> Episodes:
    """One episode in each env, on z from the history or the true physics, or fixed at `latent`."""
    task = env.task

    def choose_latent(now: _Play) -> jax.Array:
        if privileged:
            factors = env.table.factors[now.envs.conditions.row]
            return controller.agent.consult_oracle(controller.params, factors)  # type: ignore[attr-defined]
        return controller.latent(now.window) if latent is None else latent

    def errors(envs: EnvState) -> dict[str, jax.Array]:
        return jax.vmap(task.errors)(env.moment(envs.episode))

    def step(now: _Play) -> _Play:
        chosen = choose_latent(now)[scoring.donor]
        action, window = controller.step(now.window, now.envs.observation, chosen)
        envs, moved = env.step(now.envs, action)
        scored = now.playing & (now.envs.episode.age >= scoring.scored_from)
        survived = moved.truncated & ~moved.terminated
        if task.success_reward is not None:
            survived &= moved.reward >= task.success_reward * task.action_repeat
        so_far = now.outcome
        outcome = Episodes(
            returns=so_far.returns + scored * moved.reward,
            survived=so_far.survived | (now.playing & survived),
            diverged=so_far.diverged | (now.playing & moved.diverged),
            steps=so_far.steps + now.playing,
            errors=jax.tree.map(
                lambda total, error: total + now.playing * error, so_far.errors, errors(now.envs)
            ),
        )
        return _Play(envs, window, now.playing & ~moved.ended, outcome)

    with jax.default_matmul_precision("highest"):
        envs, never = env.reset(key), jnp.zeros(env.num_envs, bool)
        zeros = jnp.zeros(env.num_envs)
        no_errors = dict.fromkeys(errors(envs), zeros)
        nothing = Episodes(zeros, never, never, never.astype(jnp.int32), no_errors)
        first = _Play(envs, controller.start(envs.observation), ~never, nothing)
        return jax.lax.while_loop(lambda now: now.playing.any(), step, first).outcome
