"""Plays all episodes of all cells as one jitted batch, on our own vector env."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ldg_jax.envs.make import EnvConfig
from ldg_jax.envs.shifts import Shift, shifted_env
from ldg_jax.envs.vector import EnvState, VectorEnv
from ldg_jax.evaluation.results import Episodes
from ldg_jax.methods.agent import Agent, AgentParams
from ldg_jax.policy.policy import Policy


class _Play(NamedTuple):
    envs: EnvState
    window: jax.Array
    playing: jax.Array
    """Whether each env is still in its first episode, the only one that counts."""
    returns: jax.Array
    survived: jax.Array
    diverged: jax.Array


def play_batched(
    policy: Policy, config: EnvConfig, shifts: Sequence[Shift], counts: Sequence[int], seed: int
) -> list[Episodes]:
    """Plays `counts[i]` episodes under `shifts[i]`."""
    env = shifted_env(config, shifts, counts, seed)
    bounds = np.cumsum(counts)[:-1]
    groups = np.split(np.arange(env.num_envs), bounds)
    donors = np.concatenate(
        [np.roll(own, int(s.foreign_latent)) for s, own in zip(shifts, groups, strict=True)]
    )
    scored_from = np.repeat([shift.scored_from for shift in shifts], counts)
    last = jax.jit(_play, static_argnums=0)(
        policy.agent, policy.params, env, jax.random.key(seed), donors, scored_from
    )
    outcomes = jax.device_get((last.returns, last.survived, last.diverged))
    return [Episodes(*(column[own] for column in outcomes)) for own in groups]


def _play(
    agent: Agent,
    params: AgentParams,
    env: VectorEnv,
    key: jax.Array,
    donors: jax.Array,
    scored_from: jax.Array,
) -> _Play:
    def step(now: _Play) -> _Play:
        observation = now.envs.observation
        action = agent.act(params, now.window[donors], observation)
        envs, moved = env.step(now.envs, action)
        scored = now.playing & (now.envs.episode.age >= scored_from)
        return _Play(
            envs=envs,
            window=agent.next_window(
                now.window, observation, action, moved.ended, envs.observation
            ),
            playing=now.playing & ~moved.ended,
            returns=now.returns + scored * moved.reward,
            survived=now.survived | (now.playing & moved.truncated & ~moved.terminated),
            diverged=now.diverged | (now.playing & moved.diverged),
        )

    envs, never = env.reset(key), jnp.zeros(env.num_envs, bool)
    first = _Play(
        envs, agent.start_window(envs.observation), ~never, jnp.zeros(env.num_envs), never, never
    )
    with jax.default_matmul_precision("highest"):
        return jax.lax.while_loop(lambda now: now.playing.any(), step, first)
