import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ldg_jax
from ldg_jax.envs.adapters.brax_env import BraxEnv
from ldg_jax.envs.adapters.gymnasium_vector import GymnasiumVectorEnv


@pytest.fixture(scope="module")
def env():
    return ldg_jax.make_env("hopper", num_envs=4, table_rows=8)


def test_gymnasium_wrappers_see_whole_episodes(env):
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(GymnasiumVectorEnv(env))
    first, _ = envs.reset(seed=3)
    assert first in envs.observation_space
    envs.action_space.seed(0)
    totals, episodes = np.zeros(4), 0
    for _ in range(100):
        observation, reward, terminated, _, info = envs.step(envs.action_space.sample())
        totals += reward
        for index in np.flatnonzero(terminated):
            assert info["episode"]["r"][index] == pytest.approx(totals[index], abs=1e-3)
            assert abs(info["final_obs"][index][1]) >= 0.2 > abs(observation[index][1])
            totals[index], episodes = 0, episodes + 1
    assert episodes > 4
    np.testing.assert_array_equal(envs.reset(seed=3)[0], first)


def test_braxs_evaluator_gets_the_return_of_each_first_episode(env):
    from brax.envs.wrappers.training import EvalWrapper

    wrapped = EvalWrapper(BraxEnv(env))

    def step(state, _):
        state = wrapped.step(state, jnp.ones((4, 3)))
        return state, (state.reward, state.done)

    first = jax.jit(wrapped.reset)(jax.random.split(jax.random.PRNGKey(0), 4))
    last, (rewards, done) = jax.lax.scan(step, first, length=100)
    lengths = np.argmax(done, axis=0) + 1
    scored = last.info["eval_metrics"]
    assert lengths.min() > 1
    np.testing.assert_array_equal(scored.episode_steps, lengths)
    expected = [rewards[:length, i].sum() for i, length in enumerate(lengths)]
    np.testing.assert_allclose(scored.episode_metrics["reward"], expected, rtol=1e-5)
