"""The tasks against Gymnasium's own."""

import jax
import numpy as np
import pytest
from references import IDS, give_physics, gymnasium_env
from scipy import stats
from scipy.spatial.transform import Rotation

import ldg_jax
from ldg_jax.envs.tasks import get_task
from ldg_jax.envs.vector import VectorEnv


@pytest.mark.parametrize("name", IDS)
def test_exact_profile_follows_gymnasium_step_by_step(name):
    """Env 0 is nominal and the others randomised. Gymnasium restarts each step from our state."""
    env = ldg_jax.make_env(
        name, num_envs=4, profile="exact", anchor_share=0.25, table_rows=16, redraw_steps=10**6
    )
    state, step = jax.jit(env.reset)(jax.random.key(0)), jax.jit(VectorEnv.step)
    rows = np.asarray(state.conditions.row)
    assert rows[0] == 0
    assert rows[1:].all()
    references = [gymnasium_env(name) for _ in rows]
    for reference, row in zip(references[1:], rows[1:], strict=True):
        give_physics(reference, env.table, row)
    rng, terminations, contact_costs = np.random.default_rng(0), 0, 0
    for _ in range(150):
        action = rng.uniform(-1, 1, (4, env.task.action_size)).astype(np.float32)
        before = jax.device_get(state)
        state, result = jax.device_get(step(env, state, action))
        for i, reference in enumerate(references):
            physics = before.episode.physics
            if before.episode.age[i] == 0:
                reference.set_state(physics.qpos[i], physics.qvel[i])
                np.testing.assert_allclose(before.observation[i], reference._get_obs(), atol=1e-6)
            reference.data.qpos[:], reference.data.qvel[:] = physics.qpos[i], physics.qvel[i]
            reference.data.qacc_warmstart[:] = physics.qacc_warmstart[i]
            torque = np.asarray(env.table.torque)[rows[i]]
            observation, reward, terminated, _, info = reference.step(torque * action[i])
            np.testing.assert_allclose(result.next_observation[i], observation, atol=1e-4)
            assert result.reward[i] == pytest.approx(reward, abs=1e-4)
            assert result.terminated[i] == terminated
            terminations += terminated
            contact_costs += info.get("reward_contact", 0) < -1e-3
    assert (terminations > 0) == (name != "halfcheetah")
    assert (contact_costs > 0) == (name == "ant")


@pytest.mark.parametrize("name", IDS)
def test_resets_are_distributed_as_in_gymnasium(name):
    env = ldg_jax.make_env(name, num_envs=2000, table_rows=2)
    ours = np.asarray(jax.jit(env.reset)(jax.random.key(0)).observation)
    reference = gymnasium_env(name)
    theirs = np.stack([reference.reset(seed=seed)[0] for seed in range(2000)])
    assert stats.ks_2samp(ours, theirs).pvalue.min() > 1e-4


@pytest.mark.parametrize("name", IDS)
def test_fast_profile_keeps_the_bodies_and_the_control_period(name):
    task, reference = get_task(name), gymnasium_env(name)
    model = task.load_model("fast")
    assert task.substeps(model) * model.opt.timestep == pytest.approx(reference.dt)
    for field in ("body_mass", "body_inertia", "body_ipos", "dof_damping", "geom_friction"):
        np.testing.assert_allclose(
            getattr(model, field), getattr(reference.model, field), atol=1e-9
        )


def test_ant_sees_its_velocity_in_the_body_frame():
    observations = np.random.default_rng(0).normal(size=(20, 27))
    expected = observations.copy()
    torso = Rotation.from_quat(observations[:, 1:5], scalar_first=True)
    expected[:, 13:16] = torso.inv().apply(observations[:, 13:16])
    np.testing.assert_allclose(get_task("ant").features(observations), expected, atol=1e-5)


def test_ankle_limit_clips_only_the_feet():
    def after(action, **fields):
        env = ldg_jax.make_env("walker2d", num_envs=1, anchor_share=1, table_rows=2, **fields)
        moved = jax.jit(lambda: env.step(env.reset(jax.random.key(0)), np.float32([action])))()
        return moved[1].next_observation

    limited = after([1, 1, 1, -1, -1, -1], ankle_limit=True)
    np.testing.assert_array_equal(limited, after([1, 1, 0.2, -1, -1, -0.2]))
    assert np.abs(limited - after([1, 1, 1, -1, -1, -1])).max() > 0.1
