import pathlib

import pytest

from ldg_jax import InputError
from ldg_jax.sweeps.file import read_sweep
from ldg_jax.sweeps.packing import packs, shard

EXPERIMENTS = sorted((pathlib.Path(__file__).parents[2] / "experiments").rglob("*.yaml"))


def names(trials):
    return [trial.name for trial in trials]


def test_the_grid_is_the_product_of_its_lists(write):
    text = "steps: 1e6\neval: false\ngrid:\n  env: [Ant, hopper]\n  actor_layers: [[64, 64], 32]"
    trials = read_sweep(write(text)).trials
    assert names(trials) == [
        "actor_layers=64_64,env=ant",
        "actor_layers=32,env=ant",
        "actor_layers=64_64,env=hopper",
        "actor_layers=32,env=hopper",
    ]
    assert trials[0][1:3] == ({"steps": 10**6, "env": "ant", "actor_layers": (64, 64)}, ())


def test_each_combination_is_run_at_each_point_and_wins_over_fixed_fields(write):
    text = "method: vae\ngrid: {seed: [0, 1]}\ncombinations: [{}, {method: sn, env: hopper}]"
    trials = read_sweep(write(text)).trials
    assert names(trials)[1:3] == ["seed=1", "env=hopper,method=sn,seed=0"]
    assert [trial.fields["method"] for trial in trials] == ["vae", "vae", "sn", "sn"]


def test_an_evaluation_goes_to_the_trials_that_it_fits(write):
    text = """
        grid: {method: [ldg, rma], env: [hopper, ant]}
        eval:
          - {episodes: 4}
          - {latent: search}
          - {shift: ["dead_motor:7", "mass:2"], only: {env: Ant}}
    """
    usual, search, shift = {"episodes": 4}, {"latent": "search"}, {"shift": "dead_motor:7;mass:2"}
    assert [trial.evaluations for trial in read_sweep(write(text)).trials] == [
        (usual,),
        (usual, shift),
        (usual, search),
        (usual, search, shift),
    ]


def test_adaptations_follow_their_trials_or_their_sources(write):
    section = "adapt: {steps: 9, grid: {shift: ['sensor_gain:0.3', 'mass:2']}"
    trials = read_sweep(write(f"env: hopper\ngrid: {{seed: [0, 1]}}\n{section}}}")).trials
    assert names(shard(trials, 1, 2, None)) == [
        "seed=1",
        "seed=1,adapt.shift=sensor_gain%3A0.3",
        "seed=1,adapt.shift=mass%3A2",
    ]
    assert (trials[-1].parent, trials[-1].fields) == ("seed=1", {"steps": 9, "shift": "mass:2"})
    trials = read_sweep(write(f"{section}, source: ['pretrained:hopper']}}")).trials
    assert names(trials)[1:] == ["source=pretrained%3Ahopper,adapt.shift=mass%3A2"]


def test_trials_that_differ_only_in_traced_numbers_are_packed(write):
    text = "grid: {seed: [0, 1, 2], env: [hopper, ant], learning_rate: [0.001, 0.002]}"
    trials = read_sweep(write(text)).trials
    envs = [[trial.fields["env"] for trial in pack] for pack in packs(trials, 4)]
    assert envs == [["hopper"] * 4, ["hopper"] * 2, ["ant"] * 4, ["ant"] * 2]
    assert shard(trials, 1, 5, None) == trials[1::5]
    shards = [shard(trials, index, 3, 4) for index in range(3)]
    assert [len(own) for own in shards] == [6, 2, 4]
    assert sorted(name for own in shards for name in names(own)) == sorted(names(trials))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1", "needs a `grid:`"),
        ("grid: [1]", "must hold fields"),
        ("grid: {seed: 3}", "needs a list"),
        ("grid: {seed: [1, 1.0]}", "twice"),
        ("seed: 1\ngrid: {seed: [2]}", "both in the grid and outside"),
        ("combinations: [{seed: 1}]\ngrid: {seed: [2]}", "both in the grid and outside"),
        ("combinations: [1]", "must be a list of sets"),
        ("grid: {seeds: [1]}", "did you mean 'seed'"),
        (f"grid: {{seed: {list(range(101))}, n_step: {list(range(100))}}}", "10,100 trials"),
        ("grid: {env: [walker2d, ant]}\nankle_limit: true", "trial env=ant: ankle_limit"),
        ("grid: {seed: [1]}\neval: {refere: gymnasium}", "did you mean 'referee'"),
        ("grid: {seed: [1]}\neval: [{}, {latent: search}]", "fits no trial: .* for rma"),
        ("grid: {env: [ant, reach]}\neval: {referee: gymnasium}", "env=reach: no entry"),
        ("grid: {env: [ant, hopper]}\neval: {shift: 'dead_motor:7'}", "env=hopper: .* 0 to 2"),
        ("grid: {seed: [1]}\nadapt: {}", "seed=1,adapt: name the target"),
        ("grid: {seed: [1]}\nadapt: {shift: 'mass:2', method: pad}", "inverse head"),
        ("adapt: {source: nowhere, shift: 'mass:2'}", "no run at nowhere"),
        ("seed: 1\nadapt: {source: 'pretrained:ant'}", "leave out seed"),
        ("grid: {seed: [1]}\nreport: 3", "`report:` must hold"),
    ],
    ids=lambda value: value[:40],
)
def test_every_trial_is_checked_before_any_starts(write, text, message):
    with pytest.raises(InputError, match=message):
        read_sweep(write(text))


@pytest.mark.parametrize("path", EXPERIMENTS, ids=lambda path: path.name)
def test_shipped_experiments_are_valid(path):
    assert len(read_sweep(path).trials) > 1
