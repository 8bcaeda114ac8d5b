"""The numbers that say what a policy's latent learnt."""

import dataclasses
import itertools

import jax
import numpy as np
from etils import epath

from ldg_jax.analysis import geometry
from ldg_jax.analysis.rollouts import FACTORS, play, settled, span
from ldg_jax.envs.shifts import Shift
from ldg_jax.errors import InputError
from ldg_jax.policy.policy import Policy
from ldg_jax.policy.storage import load_policy

WORLDS = 96
_WINDOWS_PER_WORLD = 3
_LEAST_STEPS_APART = 50


@dataclasses.dataclass(frozen=True)
class LatentMetrics:
    """The geometry of z over worlds in which mass, damping, friction and torque all differ."""

    lipschitz: float
    """The most that z moves for a unit change of the window. LDG, Eq. D.1."""
    spread: float
    """The root mean square distance of z from its mean: the scale of `lipschitz`."""
    alignment: float
    """From 0 to 4. Lower: windows from one world give more alike latents."""
    uniformity: float
    """At most 0. Lower: different worlds lie further apart on the unit sphere."""
    probe: dict[str, float]
    """By factor, the held-out R² of a linear map from z. 1 is exact, and 0 is no knowledge."""


def latent_metrics(run: epath.PathLike | Policy) -> LatentMetrics:
    """Plays a policy, or anything that `load_policy` takes, and measures its latent."""
    policy = run if isinstance(run, Policy) else load_policy(run)
    if len(policy.observation_shape) != 1:
        raise InputError(f"{policy.method} on {policy.env} acts on pixels, and has no latent")
    state = jax.eval_shape(policy.reset, np.zeros(policy.observation_shape, np.float32))
    if not jax.eval_shape(policy.latent, state).size:
        raise InputError(f"{policy.method} has no latent")
    lows, highs = np.transpose([span(policy, factor) for factor in FACTORS])
    values = np.random.default_rng(0).uniform(lows, highs, (WORLDS, len(FACTORS)))
    shifts = [Shift(**dict(zip(FACTORS, row, strict=True))) for row in values]

    history = state.window.shape[-2]
    apart = max(history, _LEAST_STEPS_APART)  # Windows that overlap would flatter the alignment.
    steps = itertools.islice(play(policy, shifts), apart, _WINDOWS_PER_WORLD * apart + 1, apart)
    windows, latents, ages, *_ = map(np.concatenate, zip(*steps, strict=True))
    kept = settled(ages, history)
    latents, worlds = latents[kept], np.tile(np.arange(WORLDS), _WINDOWS_PER_WORLD)[kept]
    scores = geometry.probe(latents, values[worlds], worlds)
    return LatentMetrics(
        lipschitz=geometry.lipschitz(
            lambda window: policy.agent.infer(policy.params, window[None]).mean[0],
            windows[kept],
        ),
        spread=float(np.sqrt(latents.var(axis=0).sum())),
        alignment=geometry.alignment(latents, worlds),
        uniformity=geometry.uniformity(latents, worlds),
        probe=dict(zip(FACTORS, scores.tolist(), strict=True)),
    )
