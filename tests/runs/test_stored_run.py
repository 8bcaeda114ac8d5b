"""Runs that each format version wrote must open whole in every later release."""

import json
import pathlib
import shutil

import numpy as np
import pytest

import ldg_jax

STORED = pathlib.Path(__file__).parent


def assert_acts_as_it_did(run, observations, actions):
    policy = ldg_jax.load_policy(STORED / run)
    state = policy.reset(observations[0])
    for observation, expected in zip(observations, actions, strict=True):
        action, state = policy.act(state, observation)
        np.testing.assert_allclose(action, expected, atol=1e-5)


def test_a_policy_of_version_1_gives_the_actions_that_it_gave():
    recorded = json.loads((STORED / "format_1" / "actions.json").read_text())
    assert_acts_as_it_did("format_1/run", **recorded)


@pytest.mark.parametrize(
    ("version", "name"),
    [(2, "pixels"), (2, "robot"), (2, "retouched"), (2, "recalibrated"), (3, "soap")],
)
def test_a_policy_of_a_later_version_gives_the_actions_that_it_gave(version, name):
    recorded = np.load(STORED / f"format_{version}" / "actions.npz")
    columns = recorded[f"{name}.observations"], recorded[f"{name}.actions"]
    assert_acts_as_it_did(f"format_{version}/{name}", *columns)


@pytest.mark.parametrize("run", ["format_1/run", "format_2/pixels", "format_3/soap"])
def test_it_resumes_from_its_checkpoint(run, tmp_path):
    workdir = shutil.copytree(STORED / run, tmp_path / "run")
    before = (workdir / "metrics.jsonl").read_text().splitlines()
    ldg_jax.train(workdir=workdir, progress=False)
    after = (workdir / "metrics.jsonl").read_text().splitlines()
    assert after[: len(before)] == before
    assert [json.loads(line)["step"] for line in after[len(before) - 1 :]] == [256, 384]
