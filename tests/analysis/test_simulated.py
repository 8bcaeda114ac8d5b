"""The analyses that play a policy."""

import csv
import dataclasses
import itertools

import numpy as np
import pytest

import ldg_jax
from ldg_jax.analysis.factors import scan_factors
from ldg_jax.analysis.latents import latent_metrics
from ldg_jax.analysis.report import report
from ldg_jax.analysis.rollouts import play


def test_a_trained_latent_carries_the_physics():
    metrics = latent_metrics("pretrained:halfcheetah")
    assert min(metrics.probe["mass"], metrics.probe["torque"]) > 0.6
    assert metrics.alignment < 0.5
    assert metrics.uniformity < -1


def test_a_scan_agrees_with_evaluation_and_marks_what_training_covered():
    policy = ldg_jax.load_policy("pretrained:halfcheetah")
    policy.world = dataclasses.replace(policy.world, mass_range=(1.0,))
    scans = scan_factors(policy, episodes=1)
    mass, damping = scans["mass"], scans["damping"]
    assert mass.values[mass.seen].tolist() == [1]
    assert damping.values[~damping.seen].tolist() == [0.3, 2.5]
    scored = ldg_jax.evaluate(policy, "damping:1/2.5", episodes=2, profile="fast")
    assert damping.returns[[3, 6]] == pytest.approx([c.mean for c in scored.cells], rel=0.1)

    centres = np.array([latents.mean(axis=0) for latents in mass.latents])
    for steps, value in ((slice(150, 250), 1), (slice(400, 500), mass.change.mass[0])):
        distances = np.linalg.norm(centres - mass.trace[steps].mean(axis=0), axis=1)
        assert mass.values[distances.argmin()] == value


def test_the_policy_forgets_an_episode_that_ends(tiny_run):
    steps = list(itertools.islice(play(ldg_jax.load_policy(tiny_run), [ldg_jax.Shift()]), 300))
    after = next(now for last, now in itertools.pairwise(steps) if last.ended[0])
    assert after.age[0] == 0
    assert not np.ptp(np.asarray(after.window[0]), axis=0).any()


def test_a_report_on_a_policy_that_falls_at_once(tiny_run, tmp_path):
    page = report(tiny_run, output=tmp_path, episodes=1)
    assert "not simulated" not in page.read_text()
    assert "z along friction (structure discovery)" in page.read_text()
    with open(tmp_path / "latents-hopper-friction.csv", newline="") as file:
        seen = {row["friction"] for row in csv.DictReader(file) if row["seen"] == "True"}
    assert seen == {"1.0"}
