"""The run directory, and what is refused."""

import json
import shutil

import pytest
import yaml

import ldg_jax
from ldg_jax import InputError
from ldg_jax.errors import TrainingDiverged
from ldg_jax.runs.claim import claim
from ldg_jax.runs.directory import RunDirectory
from ldg_jax.training.presets import resolve
from ldg_jax.training.run import default_workdir


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def unfinished(tiny_run, tmp_path):
    workdir = shutil.copytree(tiny_run, tmp_path / "run")
    (workdir / "finished.json").unlink()
    return workdir


def test_a_run_directory_has_the_documented_files(tiny_run):
    config = yaml.safe_load((tiny_run / "config.yaml").read_text())
    assert (config["format_version"], config["engine"], config["steps"]) == (3, "native", 4096)
    assert {"jax", "mujoco"} <= set(config["versions"])
    last = json.loads((tiny_run / "metrics.jsonl").read_text().splitlines()[-1])
    assert (last["step"], last["updates"], last["batch_size"]) == (4096, (4096 - 512) // 16, 32)
    assert min(last["wall_s"], last["steps_per_s"], last["episode_return"]) > 0
    (events,) = tiny_run.glob("tensorboard/events.out.tfevents.*")
    assert b"episode_return" in events.read_bytes()


def test_a_finished_run_is_left_as_it_is(tiny_run, capsys):
    before = contents(tiny_run)
    policy = ldg_jax.train(
        "Hopper", workdir=tiny_run, engine="auto", config=tiny_run / "config.yaml"
    )
    assert "already finished" in capsys.readouterr().err
    assert policy.env == "hopper"
    assert contents(tiny_run) == before


def test_contradicting_flags_are_named(unfinished):
    before = contents(unfinished)
    with pytest.raises(InputError, match="env is hopper, not ant; seed is 0, not 3:"):
        ldg_jax.train("ant", workdir=unfinished, seed=3, steps="4_096", checkpoint_seconds=5)
    assert contents(unfinished) == before


def test_a_second_writer_is_refused(unfinished):
    with (
        claim(RunDirectory(unfinished).claims),
        pytest.raises(InputError, match="in use by process"),
    ):
        ldg_jax.train(workdir=unfinished)


def test_a_damaged_checkpoint_is_reported_and_not_replaced(unfinished):
    config = unfinished / "config.yaml"
    config.write_text(config.read_text().replace("\nsteps: 4096", "\nsteps: 8192"))
    for path in unfinished.glob("checkpoints/*/default/**/d/*"):
        path.write_bytes(b"torn")
    before = contents(unfinished)
    with pytest.raises(InputError, match=r"checkpoint .* is damaged"):
        ldg_jax.train(workdir=unfinished, progress=False)
    assert contents(unfinished) == before


def test_a_later_format_is_refused(unfinished):
    path = unfinished / "config.yaml"
    path.write_text(path.read_text().replace("format_version: 3", "format_version: 99"))
    with pytest.raises(InputError, match="format version 99"):
        ldg_jax.train(workdir=unfinished)


def test_someone_elses_files_are_not_written_over(tmp_path):
    (tmp_path / "metrics.jsonl").write_text("mine")
    with pytest.raises(InputError, match=r"no config\.yaml"):
        ldg_jax.train("hopper", workdir=tmp_path)
    assert (tmp_path / "metrics.jsonl").read_text() == "mine"


def test_a_diverged_run_stops_and_keeps_its_last_good_policy(tmp_path):
    with pytest.raises(TrainingDiverged, match="after step 1,024"):
        ldg_jax.train(
            "hopper",
            preset="tiny",
            method="sac_dr",
            workdir=tmp_path,
            reward_scale=1e38,
            warmup_steps=1500,
            checkpoint_seconds=0,
            progress=False,
        )
    policy = ldg_jax.load_policy(tmp_path)
    observation = [0.0] * 11
    assert abs(policy.act(policy.reset(observation), observation)[0]).max() < 1
    assert (tmp_path / "checkpoints" / "1024").is_dir()


def test_default_workdirs_keep_runs_apart():
    assert default_workdir({"env": "ant", "seed": 0, "method": "ldg"}) == "runs/ant"
    assert default_workdir({"env": "hopper", "seed": 2, "method": "vae"}) == "runs/hopper-vae-seed2"


@pytest.mark.parametrize("num_envs", [1, 100, 128, 1024, 16384])
def test_the_update_ratio_holds_at_any_env_count(num_envs):
    config = resolve({"num_envs": num_envs, "update_ratio": 1 / 16, "warmup_steps": 0})
    ratio = config.updates_after(config.cycles) / config.steps
    assert ratio == pytest.approx(1 / 16, rel=0.01)


def test_the_paper_preset_has_the_published_cycle():
    config = resolve({"env": "ant", "preset": "paper"})
    assert (config.cycle_vector_steps, config.cycle_rounds, config.learner.batch_size) == (
        128,
        2048,
        256,
    )
    assert (config.learner.learning_rate, config.learner.reward_scale) == (1e-4, 0.006)
    assert (config.networks.latent_size, config.objectives.kl_weight) == (5, 0.04)
