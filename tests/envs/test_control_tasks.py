"""The pixel tasks against dm_control's own."""

import jax
import numpy as np
import pytest
from scipy import stats

import ldg_jax
from ldg_jax.envs.tasks import VISUAL
from ldg_jax.envs.vector import VectorEnv
from ldg_jax.evaluation.control_referee import load_suite_env

NINE = [name for name in VISUAL if name != "reach"]
NOMINAL = {"profile": "exact", "anchor_share": 1, "table_rows": 2}


def flat(observation):
    return np.hstack(list(observation.values()))


def put(reference, name, physics, goal):
    model, data = reference.physics.named.model, reference.physics.data
    data.qpos[:], data.qvel[:] = physics.qpos, physics.qvel
    if name == "reacher-easy":
        model.geom_pos["target", :2] = goal
    if name == "finger-turn_easy":
        model.site_pos["target", ::2] = model.body_pos["spinner", ::2] + goal
    reference.physics.forward()
    data.qacc_warmstart[:] = physics.qacc_warmstart


def rewarding(name, physics, goal):
    """A state from which a sparse task pays, so that both sides of its threshold are met."""
    qpos, qvel = physics.qpos.copy(), physics.qvel.copy()
    if name == "ball_in_cup-catch":
        qpos[0] = [0, 0, 0, 0.35]
    if name == "finger-spin":
        qpos[0, :2], qvel[0, 2] = [1.5, 0], -20
    if name == "finger-turn_easy":
        qpos[0] = [1.5, 0, np.arctan2(-goal[0, 0], goal[0, 1])]
    if name == "reacher-easy":
        bend = 2 * np.arccos(np.linalg.norm(goal[0]) / 0.24)
        qpos[0] = [np.arctan2(goal[0, 1], goal[0, 0]) - bend / 2, bend]
    return physics.replace(qpos=qpos, qvel=qvel)


@pytest.mark.parametrize("name", NINE)
def test_steps_and_resets_follow_dm_control(name):
    """dm_control restarts each action from our state, and holds it as long as we do."""
    pytest.importorskip("labmaze")
    env = ldg_jax.make_env(name, num_envs=256, **NOMINAL)
    reference = load_suite_env(name, 0)
    state = jax.device_get(jax.jit(env.reset)(jax.random.key(0)))
    theirs = np.stack([flat(reference.reset().observation) for _ in range(256)])
    assert (
        stats.ks_2samp(state.observation.round(4), theirs.astype("f").round(4)).pvalue.min() > 1e-4
    )

    env = env.replace(schedule=jax.tree.map(lambda x: x[:3], env.schedule))
    state = jax.tree.map(lambda x: x[:3] if x.ndim else x, state)
    physics = rewarding(name, state.episode.physics, state.episode.goal)
    state = state.replace(episode=state.episode.replace(physics=physics))
    step, rng, rewards = jax.jit(VectorEnv.step), np.random.default_rng(0), []
    for _ in range(30):
        actions = rng.uniform(-1, 1, (3, env.task.action_size)).astype(np.float32)
        before = state.episode
        state, result = jax.device_get(step(env, state, actions))
        for i, action in enumerate(actions):
            put(reference, name, jax.tree.map(lambda x, i=i: x[i], before.physics), before.goal[i])
            steps = [reference.step(action) for _ in range(env.task.action_repeat)]
            expected = flat(steps[-1].observation)
            np.testing.assert_allclose(result.next_observation[i], expected, atol=2e-3)
            rewards.append(sum(one.reward for one in steps))
            assert result.reward[i] == pytest.approx(rewards[-1], abs=1e-4)
    assert max(rewards) > min(rewards)
    assert env.task.episode_steps * env.task.action_repeat == reference._step_limit


def test_reach_moves_five_centimetres_a_step_and_pays_minus_the_distance():
    env = ldg_jax.make_env("reach", num_envs=64, **NOMINAL)
    state, step = jax.jit(env.reset)(jax.random.key(0)), jax.jit(env.step)
    goal = np.asarray(state.observation[:, 2:])
    assert 0.14 < np.abs(goal).max() <= 0.15
    for count in (1, 2):
        state, result = step(state, np.tile(np.float32([1, -0.5]), (64, 1)))
        place = count * np.array([0.05, -0.025])
        np.testing.assert_allclose(state.observation[:, :2] - place, 0, atol=1.5e-3)
        np.testing.assert_allclose(result.reward, -np.linalg.norm(goal - place, axis=1), atol=2e-3)


def test_a_pixel_env_shows_the_last_frame_of_an_episode_and_the_first_of_the_next():
    env = ldg_jax.make_env("reach", num_envs=2, pixels=True, image_size=32, **NOMINAL)
    first = jax.jit(env.reset)(jax.random.key(0))
    state = first.replace(episode=first.episode.replace(age=np.int32([49, 0])))
    state, result = jax.jit(env.step)(state, np.ones((2, 2), np.float32))
    assert (state.observation.shape, state.observation.dtype) == ((2, 32, 32, 3), np.uint8)
    assert result.truncated.tolist() == [True, False]
    assert (state.observation == result.next_observation).all((1, 2, 3)).tolist() == [False, True]
    np.testing.assert_allclose(state.truth[:, 0], [0, 0.05], atol=1.5e-3)
