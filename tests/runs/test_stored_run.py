"""A run that format version 1 wrote must open whole in every later release."""

import json
import pathlib
import shutil

import numpy as np

import ldg_jax

STORED = pathlib.Path(__file__).parent / "format_1"


def test_its_policy_gives_the_actions_that_it_gave():
    policy = ldg_jax.load_policy(STORED / "run")
    recorded = json.loads((STORED / "actions.json").read_text())
    state = policy.reset(recorded["observations"][0])
    for observation, expected in zip(recorded["observations"], recorded["actions"], strict=True):
        action, state = policy.act(state, observation)
        np.testing.assert_allclose(action, expected, atol=1e-5)


def test_it_resumes_from_its_checkpoint(tmp_path):
    workdir = shutil.copytree(STORED / "run", tmp_path / "run")
    before = (workdir / "metrics.jsonl").read_text().splitlines()
    ldg_jax.train(workdir=workdir, progress=False)
    after = (workdir / "metrics.jsonl").read_text().splitlines()
    assert after[: len(before)] == before
    assert [json.loads(line)["step"] for line in after[len(before) - 1 :]] == [256, 384]
