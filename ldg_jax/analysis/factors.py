"""Varies each physical factor on its own, and records the returns and the latents."""

import itertools
from typing import NamedTuple

import numpy as np

from ldg_jax import settings
from ldg_jax.analysis.rollouts import FACTORS, play, settled, span, trained_range
from ldg_jax.envs.shifts import Shift
from ldg_jax.physics.dynamics import Range
from ldg_jax.policy.policy import Policy

_POINTS_PER_VALUE = 24


class Scan(NamedTuple):
    """What a policy did along one factor, with the others nominal."""

    trained: Range
    values: np.ndarray
    """The multipliers that were tried, rising: [values]."""
    seen: np.ndarray
    """Whether training covered each: [values]."""
    returns: np.ndarray
    """The mean over episodes: [values]."""
    latents: list[np.ndarray]
    """For each value, z at evenly spaced steps: [points, latent]."""
    change: Shift
    """A step from the nominal value to another, within an episode."""
    trace: np.ndarray
    """z through the longest such episode, up to half of the time limit: [steps, latent]."""


def _values(low: float, high: float) -> np.ndarray:
    inside = [low, (low + 1) / 2, 1.0, (1 + high) / 2, high]
    return np.unique(np.round([0.6 * low, *inside, min(1.25 * high, 100)], 6))


def scan_factors(policy: Policy, episodes: int) -> dict[str, Scan]:
    """Plays `episodes` at each value of each factor, all in one batch."""
    length = policy.agent.task.episode_steps
    values = {factor: _values(*span(policy, factor)) for factor in FACTORS}
    tries = max(2, episodes)  # At the change within an episode, before which the robot may fall.
    shifts: list[Shift] = []
    for factor, tried in values.items():
        changed = tried[-3] if tried[-3] > 1 else tried[2]
        shifts += [settings.build(Shift, {factor: changed, "change_every": length // 4})] * tries
        shifts += [settings.build(Shift, {factor: value}) for value in tried.repeat(episodes)]

    steps, playing = [], np.ones(len(shifts), bool)
    for step in itertools.islice(play(policy, shifts), length):
        steps.append((step.latent, step.age, step.reward, playing))
        playing = playing & ~step.ended
        if not playing.any():
            break
    latents, ages, rewards, first_episode = map(np.stack, zip(*steps, strict=True))
    returns = (rewards * first_episode).sum(axis=0)

    def sample(worlds: np.ndarray) -> np.ndarray:
        points = latents[:, worlds][settled(ages[:, worlds], step.window.shape[-2])]
        return points[np.unique(np.linspace(0, len(points) - 1, _POINTS_PER_VALUE, dtype=int))]

    scans, first = {}, 0
    for factor, tried in values.items():
        changing = first + first_episode[:, first : first + tries].sum(axis=0).argmax()
        worlds = first + tries + np.arange(len(tried) * episodes).reshape(-1, episodes)
        low, high = trained_range(policy, factor)
        anchored = (tried == 1) & (policy.world.anchor_share > 0)
        scans[factor] = Scan(
            trained=(low, high),
            values=tried,
            seen=anchored | ((round(low, 6) <= tried) & (tried <= round(high, 6))),
            returns=returns[worlds].mean(axis=1),
            latents=[sample(row) for row in worlds],
            change=shifts[changing],
            trace=latents[first_episode[:, changing], changing][: length // 2],
        )
        first += tries + worlds.size
    return scans
