import pathlib

import pytest

from ldg_jax import InputError
from ldg_jax.cli.main import run
from ldg_jax.sweeps.grid import read_trials

EXPERIMENTS = sorted((pathlib.Path(__file__).parents[2] / "experiments").glob("*.yaml"))


def write(folder, text):
    (folder / "my sweep.yaml").write_text(text)
    return str(folder / "my sweep.yaml")


def test_the_grid_is_the_product_of_its_lists(tmp_path):
    text = "steps: 1e6\neval: false\ngrid:\n  env: [Ant, hopper]\n  actor_layers: [[64, 64], 32]"
    trials = read_trials(write(tmp_path, text))
    assert [trial.name for trial in trials] == [
        "actor_layers=64_64,env=ant",
        "actor_layers=32,env=ant",
        "actor_layers=64_64,env=hopper",
        "actor_layers=32,env=hopper",
    ]
    assert trials[0][1:] == ({"steps": 10**6, "env": "ant", "actor_layers": (64, 64)}, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1", "needs a `grid:`"),
        ("grid: {seed: 3}", "needs a list"),
        ("grid: {seed: [1, 1.0]}", "twice"),
        ("seed: 1\ngrid: {seed: [2]}", "both in the grid and outside"),
        ("grid: {seeds: [1]}", "did you mean 'seed'"),
        ("grid: {env: [walker2d, ant]}\nankle_limit: true", "trial env=ant: ankle_limit"),
        ("grid: {seed: [1]}\neval: {refere: gymnasium}", "did you mean 'referee'"),
    ],
)
def test_every_trial_is_checked_before_any_starts(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_trials(write(tmp_path, text))


@pytest.mark.parametrize("path", EXPERIMENTS, ids=lambda path: path.name)
def test_shipped_experiments_are_valid(path):
    assert len(read_trials(path)) > 1


def test_a_failed_trial_stops_no_other_and_what_is_done_is_skipped(tmp_path, capfd):
    text = "env: hopper\npreset: tiny\nmethod: sac_dr\neval: {episodes: 2}\n"
    sweep = ["sweep", write(tmp_path, text + "grid: {reward_scale: [1e38, 0.1]}")]
    sweep.append(f"--workdir={tmp_path / 'trials'}")

    def states(*flags):
        code = run([*sweep, *flags])
        return code, [row.split("|")[2].strip() for row in capfd.readouterr().out.splitlines()[2:]]

    assert states("--status") == (0, ["waiting", "waiting"])
    assert states() == (1, ["failed: exit status 1", "done"])
    (result,) = tmp_path.glob("trials/*/eval/*.json")
    written = result.stat().st_mtime_ns
    assert states("--shard=1/2") == (0, ["done"])
    assert result.stat().st_mtime_ns == written
    assert states("--status") == (0, ["started", "done"])
