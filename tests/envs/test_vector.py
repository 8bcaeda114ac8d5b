"""Resets, redraws, anchors and divergence."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ldg_jax


def roll_out(env, steps, staggered=False):
    def step(state, _):
        after, result = env.step(state, jnp.zeros((env.num_envs, env.task.action_size)))
        return after, (result, after.observation)

    first = jax.jit(env.reset, static_argnums=1)(jax.random.key(0), staggered)
    return jax.device_get(jax.lax.scan(step, first, length=steps)[1])


def test_physics_changes_only_at_resets_and_never_for_anchors():
    env = ldg_jax.make_env("hopper", num_envs=8, anchor_share=0.25, redraw_steps=300)
    steps, _ = roll_out(env, 1500)
    assert not steps.dynamics_id[:, :2].any()
    assert steps.dynamics_id[:, 2:].all()
    changed = np.diff(steps.dynamics_id, axis=0) != 0
    assert not (changed & ~steps.ended[:-1]).any()
    for column in changed.T[2:]:
        held = np.diff(np.flatnonzero(column), prepend=-1)
        assert len(held) >= 2
        assert held.min() >= 300


def test_a_reset_draws_a_fresh_state_and_keeps_the_last_observation():
    steps, observations = roll_out(ldg_jax.make_env("hopper", num_envs=4, table_rows=8), 600)
    firsts, lasts = observations[steps.terminated], steps.next_observation[steps.terminated]
    assert len(np.unique(firsts, axis=0)) == len(firsts) > 4
    assert np.abs(firsts[:, 0] - 1.25).max() < 0.006
    assert ((lasts[:, 0] <= 0.7) | (np.abs(lasts[:, 1]) >= 0.2)).all()
    np.testing.assert_array_equal(observations[~steps.ended], steps.next_observation[~steps.ended])


def test_episodes_time_out_after_1000_steps_and_can_be_staggered():
    env = ldg_jax.make_env("halfcheetah", num_envs=4, table_rows=8)
    steps, _ = roll_out(env, 2000, staggered=True)
    assert not steps.terminated.any()
    ends = [np.flatnonzero(column) for column in steps.truncated.T]
    assert all(np.diff(each).tolist() == [1000] for each in ends)
    assert len({each[0] for each in ends}) == 4


@pytest.mark.parametrize("poison", [np.nan, 1e12, 2e4])
def test_a_diverged_env_is_flagged_and_reset_and_the_others_go_on(poison, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo logs its warning to a file in the working directory.
    env = ldg_jax.make_env("hopper", num_envs=3, table_rows=8)
    state, step = jax.jit(env.reset)(jax.random.key(0)), jax.jit(env.step)
    physics = state.episode.physics
    bad = physics.replace(qvel=physics.qvel.at[1, 0].set(poison))
    after, result = step(
        state.replace(episode=state.episode.replace(physics=bad)), jnp.zeros((3, 3))
    )
    assert result.diverged.tolist() == [False, True, False]
    assert after.episode.age.tolist() == [1, 0, 1]
    assert not result.terminated[1]
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves((after.episode, result)))
    clean = step(state, jnp.zeros((3, 3)))[1]
    assert not clean.diverged.any()
    np.testing.assert_array_equal(result.next_observation[::2], clean.next_observation[::2])


def test_robust_training_changes_physics_and_kills_motors_within_episodes():
    env = ldg_jax.make_env(
        "halfcheetah",
        num_envs=16,
        anchor_share=0.25,
        table_rows=4096,
        change_every=400,
        failure_rate=0.5,
    )
    ids = roll_out(env, 1000)[0].dynamics_id
    assert not ids[:, :4].any()
    assert (np.flatnonzero(np.diff(ids % 4096, axis=0).any(axis=1)) + 1).tolist() == [400, 800]
    assert 2 <= (ids[-1] >= 4096).sum() <= 10
