import ctypes.util
import json
import os
import subprocess
import sys

import jax
import mujoco
import numpy as np
import pytest
from references import gymnasium_env
from scipy import stats

import ldg_jax
from ldg_jax import Shift
from ldg_jax.envs.make import EnvConfig
from ldg_jax.envs.shifts import parse_shifts, shifted_env
from ldg_jax.envs.tasks import get_task
from ldg_jax.evaluation.batched import play
from ldg_jax.evaluation.gymnasium_referee import ShiftedGymnasium, authors_world
from ldg_jax.evaluation.protocols import Cell, full_range
from ldg_jax.evaluation.results import CellResult, Episodes

# Total-mass ratio and torque scale in episodes 1 to 4, replayed from the authors' seeding.
AUTHORS_DRAWS = {
    "hopper": [(1.274, 1.147), (1.078, 1.481), (1.550, 1.276), (1.383, 0.814)],
    "walker2d": [(1.114, 0.810), (1.468, 1.417), (1.342, 0.907), (1.155, 1.130)],
    "halfcheetah": [(1.393, 0.892), (1.123, 1.340), (1.002, 1.193), (0.953, 0.929)],
    "ant": [(1.159, 1.427), (1.506, 0.982), (1.374, 1.437), (1.205, 1.471)],
}


@pytest.mark.parametrize("name", AUTHORS_DRAWS)
def test_the_referee_draws_the_authors_five_sets_of_physics(name):
    task, nominal = get_task(name), gymnasium_env(name).model.body_mass.sum()
    worlds = [authors_world(task, full_range(task), episode) for episode in range(5)]
    drawn = [(world.model.body_mass.sum() / nominal, world.torque) for world in worlds]
    np.testing.assert_allclose(drawn, [(1, 1), *AUTHORS_DRAWS[name]], atol=6e-4)


def test_the_referees_changes_of_physics_carry_across_episodes():
    world = ShiftedGymnasium(get_task("halfcheetah"), Shift(mass=(0.9, 1.1), change_every=20))
    masses = []
    for seed in range(2):
        world.reset(seed)
        for _ in range(25):
            masses.append(world.model.body_mass.sum())
            world.step(np.zeros(6))
    assert masses[0] == pytest.approx(14)
    assert (np.flatnonzero(np.diff(masses)) + 1).tolist() == [20, 40]


def test_composed_shifts_move_the_robot_as_they_do_in_gymnasium():
    shifts = [
        Shift(),
        Shift(damping=2.2, friction=0.5, torque=0.7),
        Shift(dead_motor=1, failure_step=5),
        Shift(delay=3),
        Shift(mass=1.5, payload=4, delay=1),
        Shift(push=300, push_every=10),
    ]
    env = shifted_env(EnvConfig("halfcheetah", profile="exact"), shifts, [1] * 6, seed=0)
    actions = np.random.default_rng(0).uniform(-0.5, 0.5, (16, 1, 6)).astype(np.float32)
    first = jax.jit(env.reset)(jax.random.key(0))
    last, ours = jax.lax.scan(env.step, first, np.repeat(actions, 6, axis=1))

    def replayed(index, shift, seed):
        world = ShiftedGymnasium(env.task, shift)
        world.draw(shift.ranges)
        mujoco.mj_setConst(world.model, world.data)  # The referee leaves this out on purpose.
        world.reset(seed)
        physics = first.episode.physics
        world.env.unwrapped.set_state(physics.qpos[index], physics.qvel[index])
        return np.array([world.step(action[0])[0] for action in actions])

    def error(index, shift):
        """Some seed gives the push the same direction."""
        seeds = range(6 if shift.push else 1)
        return min(
            np.abs(replayed(index, shift, s) - ours.next_observation[:, index]).max() for s in seeds
        )

    assert last.episode.age.tolist() == [16] * 6
    for index, shift in enumerate(shifts):
        assert error(index, shift) < 2e-3, shift
        assert (error(index, Shift()) > 0.1) == (index > 0), shift


def test_varying_physics_starts_nominal_and_changes_on_time():
    env = shifted_env(
        EnvConfig("halfcheetah"),
        [Shift(mass=2), Shift(mass=(0.9, 1.1), change_every=20)],
        [1, 8],
        0,
    )
    steps = jax.lax.scan(env.step, jax.jit(env.reset)(jax.random.key(0)), np.zeros((50, 9, 6)))[1]
    mass = np.asarray(env.table.fields["body_mass"].sum(-1)[steps.dynamics_id]) / 14
    np.testing.assert_allclose(mass[:, 0], 2, rtol=1e-5)
    np.testing.assert_allclose(mass[:20, 1:], 1, rtol=1e-5)
    assert (np.flatnonzero(np.diff(mass, axis=0).any(axis=1)) + 1).tolist() == [20, 40]
    assert 0 < np.abs(mass[20:, 1:] - 1).min() < np.abs(mass[20:, 1:] - 1).max() < 0.1


def test_shifts_print_as_they_are_typed():
    shifts = parse_shifts("mass:0.5..2, delay:1/2", get_task("ant"))
    assert shifts == [Shift(mass=(0.5, 2), delay=1), Shift(mass=(0.5, 2), delay=2)]
    assert str(shifts[1]) == "mass:0.5..2,delay:2"


def test_semicolons_separate_shifts_in_python_as_on_the_command_line():
    shifts = parse_shifts("nominal; delay:1/2", get_task("ant"))
    assert shifts == [Shift(), Shift(delay=1), Shift(delay=2)]


def test_the_interval_is_students():
    returns = np.array([10.0, 14, 9, 20, 12])
    cell = CellResult.summarize(
        Cell("", Shift()), Episodes(returns, returns > 11, returns < 0, returns)
    )
    low, high = stats.ttest_1samp(returns, 0).confidence_interval()
    assert (cell.mean - cell.interval, cell.mean + cell.interval) == pytest.approx((low, high))
    assert cell.survival == 0.6


def test_both_referees_agree_on_a_trained_policy():
    shifts = [Shift(), Shift(dead_motor=0, failure_step=990), Shift(torque=0)]
    batched, gymnasium = (
        ldg_jax.evaluate("pretrained:halfcheetah", shifts, episodes=6, referee=referee).cells
        for referee in ("batched", "gymnasium")
    )
    assert batched[0].mean == pytest.approx(gymnasium[0].mean, rel=0.05)
    for nominal, last_ten_steps, limp in (batched, gymnasium):
        assert nominal.survival == 1
        assert 0.003 < last_ten_steps.mean / nominal.mean < 0.013
        assert abs(limp.mean) < 10


def test_a_trained_policy_needs_its_own_latent():
    task = get_task("halfcheetah")
    shifts = [full_range(task), Shift(**task.ranges._asdict(), foreign_latent=True)]
    own, foreign = ldg_jax.evaluate("pretrained:halfcheetah", shifts, episodes=16).cells
    assert foreign.mean < 0.95 * own.mean


def test_a_second_evaluation_compiles_nothing():
    """Each compiled program holds memory maps, and a loop of evaluations would run out of them."""
    ldg_jax.evaluate("pretrained:hopper", "mass:30", episodes=2)
    compiled = play._cache_size()
    ldg_jax.evaluate("pretrained:hopper", "mass:40", episodes=2, seed=1)
    assert play._cache_size() == compiled


def test_errors_are_means_over_all_steps():
    returns, steps = np.zeros(2), np.array([10, 30])
    played = Episodes(returns, returns > 0, returns > 0, steps, {"miss": np.array([20.0, 20.0])})
    assert CellResult.summarize(Cell("", Shift()), played).errors == {"miss": 1.0}


@pytest.mark.skipif(not ctypes.util.find_library("OSMesa"), reason="OpenGL needs libosmesa6")
def test_a_shipped_policy_plays_on_dm_controls_own_frames(tmp_path):
    command = "eval pretrained:cartpole-swingup --referee=opengl --episodes=1 --output=out.json"
    done = subprocess.run(
        [sys.executable, "-m", "ldg_jax", *command.split()],
        cwd=tmp_path,
        env=os.environ | {"MUJOCO_GL": "osmesa"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads((tmp_path / "out.json").read_text())["cells"][0]["mean"] > 700
