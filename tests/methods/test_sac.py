"""The learner on probe envs, whose values are known."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ldg_jax.envs.task import Task
from ldg_jax.envs.vector import TimeStep
from ldg_jax.methods.agent import StateAgent
from ldg_jax.methods.learner import Context, LearnerConfig
from ldg_jax.methods.sac import Sac
from ldg_jax.networks.config import NetworkConfig
from ldg_jax.networks.encoder import NoEncoder, TemporalConvEncoder
from ldg_jax.replay.buffer import Replay

ENVS, ROUNDS, GAMMA = 64, 600, 0.8
NETWORKS = NetworkConfig(
    history=4,
    latent_size=4,
    kernels=(2, 2),
    strides=(2, 1),
    channels=16,
    actor_layers=(32,),
    critic_layers=(32, 32),
    decoder_layers=(16,),
)


class Probe(Task):
    observation_size = 1
    action_size = 1


def at(progress, step=0):
    return Context(jnp.float32(progress), jnp.int32(step), jnp.int32(0), jnp.zeros((1, 0)))


def make_learner(encoder=NoEncoder, **fields):
    settings = {
        "batch_size": 64,
        "latent_reuse": 1,
        "actor_delay": 2,
        "learning_rate": 3e-3,
        "target_rate": 0.1,
        "discount": GAMMA,
        "n_step": 1,
        "reward_scale": 1.0,
        "initial_temperature": 1e-4,
    }
    return Sac(LearnerConfig(**settings | fields), StateAgent(Probe(), NETWORKS, encoder(NETWORKS)))


def fit(learner, respond):
    """Trains on two-step episodes under uniform actions, in which the observation is the age.

    `respond(age, action)` gives the reward, the next observation, terminated and truncated.
    """

    @jax.jit
    def run(key):
        def collect(replay, data):
            age, action = data
            reward, following, terminated, truncated = (
                jnp.broadcast_to(value, ENVS) for value in respond(age, action[:, 0])
            )
            never, ages = jnp.zeros(ENVS, bool), jnp.full(ENVS, age)
            step = TimeStep(
                following[:, None] * 1.0, reward * 1.0, terminated, truncated, never, ages * 0
            )
            return replay.add(ages[:, None] * 1.0, ages, action, step), None

        actions = jax.random.uniform(key, (40, ENVS, 1), minval=-1)
        replay, _ = jax.lax.scan(collect, Replay.create(ENVS, 64, 2), (jnp.arange(40) % 2, actions))

        def update(state, i):
            batch = learner.sample(replay, jax.random.fold_in(key, i))
            return learner.update(state, batch, at(i / ROUNDS))

        return jax.lax.scan(update, learner.init(key, replay), jnp.arange(ROUNDS))[0]

    return run(jax.random.key(0))


def q_values(learner, state, observation, action=0.0):
    inputs = jnp.full((1, 1), observation), jnp.full((1, 1), action), jnp.zeros((1, 0))
    return np.asarray(learner.critic.apply(state.critic, *inputs))[:, 0]


@pytest.mark.parametrize("n_step", [1, 3])
def test_a_terminal_reward_is_discounted_and_not_bootstrapped(n_step):
    learner = make_learner(n_step=n_step)
    state = fit(learner, lambda age, _: (age, age + 1, age == 1, False))
    np.testing.assert_allclose(q_values(learner, state, 1.0), 1, atol=0.03)
    np.testing.assert_allclose(q_values(learner, state, 0.0), GAMMA, atol=0.03)


def test_a_fall_costs_in_full_by_the_end_of_training():
    learner = make_learner(fall_cost=1.5, reward_scale=0.5, optimizer="soap")
    state = fit(learner, lambda age, _: (age, age + 1, age == 1, False))
    np.testing.assert_allclose(q_values(learner, state, 1.0), 0.5 * (1 - 1.5), atol=0.04)
    assert learner.config.earned(1.0, True, 0.0) == 0.5


def test_a_timeout_bootstraps_from_the_true_last_observation():
    """State 1 pays 1 and leads to itself, where the episode is cut off and reset to state 0."""
    learner = make_learner(fall_cost=5.0)
    state = fit(learner, lambda age, _: (age, 1, False, age == 1))
    np.testing.assert_allclose(q_values(learner, state, 1.0), 1 / (1 - GAMMA), atol=0.15)


def test_the_actor_finds_the_best_action_at_the_target_entropy():
    learner = make_learner(initial_temperature=0.03, target_entropy=-0.5)
    state = fit(learner, lambda age, a: (-((a - 0.4 + 0.8 * age) ** 2), age + 1, age == 1, False))
    policy = learner.agent.decide(state.agent, jnp.array([[0.0], [1.0]]), jnp.zeros((2, 0)))
    np.testing.assert_allclose(np.tanh(policy.mean[:, 0]), [0.4, -0.4], atol=0.07)
    log_prob = policy.squashed_sample(jax.random.normal(jax.random.key(0), (4000, 2, 1)))[1]
    assert -log_prob.mean() == pytest.approx(-0.5, abs=0.15)


def test_the_rl_gradient_reaches_the_encoder():
    """With no objectives the encoder still moves, unless dropout hides z from the actor."""
    learner = make_learner(TemporalConvEncoder)
    replay = Replay.create(ENVS, 64, 2)
    noise = jax.random.normal(jax.random.key(0), replay.slots.pair.shape)
    slots = replay.slots.replace(pair=noise, valid=~replay.slots.valid, age=replay.slots.age + 4)
    replay, key = Replay(slots, replay.cursor + 60), jax.random.key(1)

    def encoder_step(learner):
        @jax.jit
        def run():
            state = learner.init(key, replay)
            after = learner.update(state, learner.sample(replay, key), at(0))[0]
            moved = jax.tree.map(jnp.subtract, after.agent.encoder, state.agent.encoder)
            return jnp.array([jnp.abs(leaf).max() for leaf in jax.tree.leaves(moved)])

        return run()

    assert encoder_step(learner).min() > 0
    assert encoder_step(make_learner(TemporalConvEncoder, latent_dropout=1.0)).max() == 0


def test_held_noise_is_standard_normal_and_mostly_lasts_for_its_hold():
    keys = jax.random.split(jax.random.key(0), 3)
    noise = [
        at(0, step).noise(key, (20_000,), 4) for step, key in zip((4, 7, 8), keys, strict=True)
    ]
    np.testing.assert_allclose(np.cov(noise), [[1, 0.64, 0], [0.64, 1, 0], [0, 0, 1]], atol=0.04)
