import pickle
import shutil

import jax
import numpy as np
import pytest
from references import IDS, gymnasium_env

import ldg_jax
from ldg_jax import InputError


@pytest.fixture(scope="module")
def policy():
    return ldg_jax.load_policy("pretrained:ant")


def drive(policy, observations, act=None):
    state, actions = policy.reset(observations[0]), []
    for observation in observations:
        action, state = (act or policy.act)(state, observation)
        actions.append(action)
    return np.array(actions)


def test_one_observation_a_batch_and_jit_give_the_same_actions(policy):
    observations = np.random.default_rng(0).normal(0, 0.3, (5, 2, 3, 27))
    batched = drive(policy, observations)
    assert batched.shape == (5, 2, 3, 8)
    np.testing.assert_allclose(drive(policy, observations[:, 1, 2]), batched[:, 1, 2], atol=1e-4)
    np.testing.assert_allclose(drive(policy, observations, jax.jit(policy.act)), batched, atol=1e-4)


def test_the_action_depends_on_the_history(policy):
    observations = np.random.default_rng(0).normal(0, 0.3, (5, 27))
    assert (
        np.abs(drive(policy, observations)[-1] - drive(policy, observations[-1:])[0]).max() > 1e-3
    )


def test_wrong_observations_are_explained(policy):
    with pytest.raises(InputError, match="include_cfrc_ext_in_observation=False"):
        policy.reset(np.zeros(105))
    with pytest.raises(InputError, match="reset for a batch of shape"):
        policy.act(policy.reset(np.zeros(27)), np.zeros((4, 27)))


@pytest.mark.parametrize("name", IDS)
def test_shipped_policies_run_in_gymnasium(name):
    policy, env = ldg_jax.load_policy(f"pretrained:{name}"), gymnasium_env(name)
    observation, _ = env.reset(seed=123)
    state = policy.reset(observation)
    for _ in range(300):
        action, state = policy.act(state, observation)
        observation, _, terminated, _, info = env.step(np.asarray(action))
        assert not terminated
    assert info["x_position"] / (300 * env.dt) > 1.2


def test_a_damaged_or_pickled_policy_is_refused(tiny_run, tmp_path):
    path = shutil.copytree(tiny_run, tmp_path / "run") / "policy" / "policy.npz"
    for contents in (path.read_bytes()[:500], b"", pickle.dumps({"about": 1})):
        path.write_bytes(contents)
        with pytest.raises(InputError, match="damaged"):
            ldg_jax.load_policy(tmp_path / "run")
