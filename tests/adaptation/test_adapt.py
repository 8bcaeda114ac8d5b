"""Whole adaptations."""

import json
import os
import signal

import jax
import numpy as np
import pytest

import ldg_jax
from ldg_jax import InputError, Shift, settings
from ldg_jax.adaptation.collect import collect
from ldg_jax.adaptation.journal import Journal
from ldg_jax.cli.main import run
from ldg_jax.methods.registry import get_method
from ldg_jax.policy.policy import Policy
from ldg_jax.training.presets import resolve

SHIFT = "sensor_gain:0.3,sensor_offset:0.3,sensor_tilt:10,distraction_seed:7"
QUICK = {"episodes": 128, "pretrain_steps": 6000, "steps": 1500, "progress": False}


def test_miscalibrated_sensors_are_repaired_and_good_ones_left_alone(tmp_path):
    result = ldg_jax.adapt(
        "pretrained:hopper", shift=SHIFT, workdir=tmp_path / "off", score_episodes=4, **QUICK
    )
    verdict = result.verdict
    assert verdict["zero_shot_return"] < 0.5 * verdict["clean_return"]
    assert verdict["adapted_return"] > 0.7 * verdict["clean_return"]
    cells = ldg_jax.evaluate(tmp_path / "off", episodes=4).cells
    assert [(cell.shift, cell.mean) for cell in cells] == [
        (result.policy.fields["adapted_to"], verdict["adapted_return"])
    ]
    with pytest.raises(InputError, match="adapted already"):
        ldg_jax.adapt(tmp_path / "off", shift=SHIFT)
    with pytest.raises(InputError, match="holds an adapted policy"):
        ldg_jax.train(workdir=tmp_path / "off")

    same = ldg_jax.adapt(
        "pretrained:hopper", shift="nominal", workdir=tmp_path / "same", score_episodes=0, **QUICK
    )
    assert not same.verdict["adapted"]
    assert same.policy.controller.correction is None


def test_a_robots_commands_and_last_action_pass_by_the_correction(tmp_path):
    (tmp_path / "bot.yaml").write_text(
        "model: package://gymnasium/envs/mujoco/assets/hopper.xml\n"
        "goal: velocity\nlatency_steps: [0, 1]\nepisode_steps: 40"
    )
    fields = settings.flatten(resolve({"env": str(tmp_path / "bot.yaml"), "preset": "tiny"}))
    policy = Policy(fields, jax.jit(get_method(fields).agent().init)(jax.random.key(0)))
    quick = {"preset": "tiny", "safe": False, "score_episodes": 0, "progress": False}
    result = ldg_jax.adapt(policy, shift="sensor_gain:0.5", workdir=tmp_path / "out", **quick)
    given = np.random.default_rng(0).normal(size=(4, *policy.observation_shape)).astype(np.float32)
    corrected = result.policy.controller.correction(given)
    np.testing.assert_array_equal(corrected[:, -6:], given[:, -6:])
    assert np.abs(corrected - given)[:, :-6].max() > 0.1


def walks(seed, smooth=False, offset=0.0):
    """A point that its actions push about, seen with an offset."""
    rng = np.random.default_rng(seed)
    actions = rng.uniform(-1, 1, (60, 1 if smooth else 20, 2)) * np.ones((20, 1))
    places = np.cumsum(actions, axis=1) - actions
    return {
        "observations": 0.2 * places.reshape(-1, 2) + offset,
        "actions": actions.reshape(-1, 2),
        "episode_starts": np.arange(1200) % 20 == 0,
    }


def shifted(offset, observations):
    return jax.numpy.tanh(observations + offset)


def adapt_function(workdir, data, source_data, **fields):
    fields = {"preset": "tiny", "steps": 200, "learning_rate": 0.02, "progress": False} | fields
    return ldg_jax.adapt(
        shifted,
        np.zeros(2, np.float32),
        data=data,
        source_data=source_data,
        workdir=workdir,
        **fields,
    )


@pytest.mark.parametrize("smooth", [False, True])
def test_any_encoder_adapts_between_recordings_of_like_behaviour(smooth, tmp_path):
    result = adapt_function(tmp_path, walks(1, smooth, 1.0), walks(0, smooth))
    np.testing.assert_allclose(result.params, -1, atol=0.25)
    assert result.verdict["distance_after"] < result.verdict["distance_before"] / 5
    assert not result.verdict["partial"]


def test_the_verdict_says_when_a_repair_is_partial(tmp_path):
    verdict = adapt_function(tmp_path, walks(1, offset=2.0), walks(0), steps=60).verdict
    assert verdict["adapted"]
    assert verdict["partial"]


def test_the_papers_critic_alone_aligns_too(tmp_path):
    paper = {"preset": "paper", "pretrain_steps": 20, "width": 16, "batch_size": 64, "steps": 400}
    result = adapt_function(tmp_path, walks(1, offset=0.7), walks(0), **paper, learning_rate=5e-3)
    np.testing.assert_allclose(result.params, -0.7, atol=0.25)


def test_a_stopped_adaptation_resumes_to_the_same_end(tmp_path, monkeypatch):
    data = walks(1, offset=1.0), walks(0)
    alone, log = adapt_function(tmp_path / "alone", *data), Journal.log

    def interrupting(self, step, metrics):
        log(self, step, metrics)
        if step == 60:
            os.kill(os.getpid(), signal.SIGINT)

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "log", interrupting)
        with pytest.raises(KeyboardInterrupt):
            adapt_function(tmp_path / "stopped", *data)
    with pytest.raises(InputError, match="another policy or other data"):
        adapt_function(tmp_path / "stopped", walks(2), walks(0))
    np.testing.assert_array_equal(adapt_function(tmp_path / "stopped", *data).params, alone.params)
    lines = (tmp_path / "stopped" / "metrics.jsonl").read_text().splitlines()
    assert [json.loads(line)["step"] for line in lines] == list(range(0, 201, 20))


def test_the_command_says_when_two_logs_have_unlike_actions(tmp_path, capsys):
    policy = ldg_jax.load_policy("pretrained:hopper")
    for name, own_actions in (("old", False), ("new", True)):
        np.savez(tmp_path / name, **collect(policy, [Shift()], 8, 64, 0, own_actions)._asdict())
    flags = [f"--data={tmp_path}/new.npz", f"--source_data={tmp_path}/old.npz"]
    assert run(["adapt", "pretrained:hopper", *flags, f"--workdir={tmp_path}/out"]) == 0
    printed = capsys.readouterr().out
    assert "actions are too unlike" in printed
    assert "unchanged policy" in printed


def test_a_shipped_pixel_policy_gets_over_a_background(tmp_path):
    small = {"episodes": 64, "episode_steps": 32, "pretrain_steps": 0, "steps": 0}
    result = ldg_jax.adapt(
        "pretrained:cartpole-swingup",
        shift="background:1,distraction_seed:7",
        workdir=tmp_path,
        score_episodes=2,
        progress=False,
        **small,
    )
    verdict = result.verdict
    assert verdict["zero_shot_return"] < 500 < 750 < verdict["adapted_return"]
    assert ldg_jax.evaluate(tmp_path, episodes=2).cells[0].mean == verdict["adapted_return"]


def test_pad_moves_the_convolutions_and_leaves_the_actor(tmp_path):
    fields = settings.flatten(resolve({"env": "reach", "method": "sac_inv", "preset": "tiny"}))
    policy = Policy(fields, jax.jit(get_method(fields).agent().init)(jax.random.key(0)))
    result = ldg_jax.adapt(
        policy, method="pad", shift="color:1", workdir=tmp_path, preset="tiny", progress=False
    )

    def same(name):
        return jax.tree.all(
            jax.tree.map(np.array_equal, getattr(policy.params, name), getattr(result.params, name))
        )

    assert [same(name) for name in ("convolutions", "inverse", "projection", "actor")] == [
        False,
        False,
        True,
        True,
    ]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "name the target"),
        ({"shift": "color:1"}, "for policies that see"),
        ({"shift": "sensor_gain:0.1/0.2"}, "one target"),
        ({"shift": "mass:2", "data": "log.npz"}, "not both"),
        ({"data": "missing.npz"}, "cannot read missing.npz"),
        ({"shift": "mass:2", "method": "pad"}, "inverse head"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_written(fields, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        ldg_jax.adapt("pretrained:hopper", workdir=tmp_path / "out", **fields)
    assert not (tmp_path / "out").exists()


def test_the_source_run_is_no_workdir(tiny_run):
    with pytest.raises(InputError, match="holds a training run"):
        ldg_jax.adapt(tiny_run, shift="mass:2", workdir=tiny_run)
