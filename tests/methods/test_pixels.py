"""The pixel networks, augmentations and learners."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import signal, special

import ldg_jax
from ldg_jax import InputError, settings
from ldg_jax.envs.make import build_env
from ldg_jax.envs.vector import TimeStep
from ldg_jax.methods.distill import Teacher
from ldg_jax.methods.learner import Context
from ldg_jax.methods.registry import get_method
from ldg_jax.networks.augmentations import random_convolution, random_shift
from ldg_jax.networks.pixels import image_patches, pooled
from ldg_jax.replay.buffer import Replay
from ldg_jax.replay.sampling import frame_stacks
from ldg_jax.training.chunk import Trainer
from ldg_jax.training.presets import resolve

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(("kernel", "stride"), [(3, 3), (3, 2), (3, 1), (4, 4)])
def test_patches_make_a_convolution(kernel, stride):
    x = RNG.normal(size=(2, 3, 11, 13, 2)).astype(np.float32)
    weights = RNG.normal(size=(3, kernel, kernel, 2, 5)).astype(np.float32)
    numbers = ("NDHWC", "DHWIO", "NDHWC")
    expected = jax.lax.conv_general_dilated(
        x, weights, (1, stride, stride), "VALID", None, None, numbers
    )
    ours = jax.jit(image_patches, static_argnums=(1, 2))(x, kernel, stride) @ weights.reshape(-1, 5)
    np.testing.assert_allclose(ours, expected[:, 0], atol=1e-4)


def test_pooling_rounds_the_mean():
    frame = np.uint8([[0, 1, 255, 255], [1, 1, 255, 255]])[..., None].repeat(3, axis=-1)
    assert pooled(frame, 2)[..., 0].tolist() == [[1, 255]]


def test_a_shift_moves_a_whole_stack_alike_and_reaches_every_offset():
    stacks = np.zeros((200, 2, 7, 7, 3), np.uint8)
    stacks[:, :, 3, 3] = [1, 2, 3]
    moved = np.asarray(random_shift(jax.random.key(0), stacks, 1))
    np.testing.assert_array_equal(moved[:, 0], moved[:, 1])
    assert (moved[moved.any(-1)] == [1, 2, 3]).all()
    assert {tuple(p) for p in np.argwhere(moved[:, 0, :, :, 0])[:, 1:]} == set(np.ndindex(5, 5)) - {
        p for p in np.ndindex(5, 5) if min(p) < 2
    }


def test_the_random_convolution_is_one():
    key, stacks = jax.random.key(0), RNG.integers(256, size=(2, 2, 6, 6, 3)).astype(np.uint8)
    weights = np.asarray(jax.random.normal(key, (3, 3, 3, 3, 2)))[2, ..., 1]
    planes = np.moveaxis(stacks[1, 1], -1, 0) / 255
    expected = 255 * special.expit(signal.correlate(planes, weights, "valid")[0])
    ours = jax.jit(random_convolution)(key, stacks)[1, 1, 1:-1, 1:-1, 2]
    np.testing.assert_allclose(ours, expected, atol=0.01)


def two_step_episodes(side, steps=40, envs=16):
    """A dark frame, then a bright one, then the end. The best action is 0.5, and then −0.5."""

    def collect(replay, data):
        age, action = data
        frame, following = (
            jnp.full((envs, side, side, 3), 60 + 60 * a, jnp.uint8) for a in (age, age + 1)
        )
        reward, never = 1 - (action[:, 0] - 0.5 + age) ** 2, jnp.zeros(envs, bool)
        step = TimeStep(following, reward, never | (age == 1), never, never, jnp.zeros(envs, int))
        return replay.add(frame, jnp.full(envs, age), action, step, jnp.zeros((envs, 5))), None

    actions = jax.random.uniform(jax.random.key(0), (steps, envs, 1), minval=-1)
    empty = Replay.create(envs, 64, 6, (side, side, 3))
    return jax.lax.scan(collect, empty, (jnp.arange(steps) % 2, actions))[0]


def test_stacks_from_replay_are_padded_with_the_first_frame_and_end_with_the_last():
    stacks = frame_stacks(two_step_episodes(2), jnp.zeros(4, int), jnp.arange(4), 3)
    assert stacks[:, :, 0, 0, 0].tolist() == [[60] * 3, [60, 60, 120], [60, 120, 180], [60] * 3]


@pytest.mark.parametrize("method", ["drqv2", "svea", "sac_inv"])
def test_a_learner_finds_the_best_action_for_each_frame(method):
    fields = {"env": "cartpole-balance", "method": method, "preset": "tiny", "image_size": 16}
    fields |= {"learning_rate": 3e-3, "batch_size": 64, "reward_scale": 1, "n_step": 1}
    fields |= {"critic_layers": (32, 32), "initial_temperature": 0.01, "target_entropy": -1}
    learner = get_method(settings.flatten(resolve(fields))).learner()

    @jax.jit
    def actions(key):
        replay = two_step_episodes(8)

        def update(state, i):
            context = Context(i / 600, i, 0, jnp.zeros((1, 0)))
            return learner.update(
                state, learner.sample(replay, jax.random.fold_in(key, i)), context
            )

        state = jax.lax.scan(update, learner.init(key, replay), jnp.arange(600))[0]
        stacks = frame_stacks(replay, jnp.zeros(2, int), jnp.arange(2), 3)
        features = learner.agent.encode(state.agent, stacks)
        return jnp.tanh(learner.agent.decide(state.agent.actor, features).mean[:, 0])

    np.testing.assert_allclose(actions(jax.random.key(0)), [0.5, -0.5], atol=0.15)


@pytest.mark.parametrize("method", ["svea", "distill"])
def test_pixel_chunks_lower_for_cuda_and_tpu(method):
    fields = {"env": "reacher-easy", "method": method}
    config = resolve(settings.flatten(resolve(fields, backend="tpu")))
    assert (config.world.num_envs, config.world.engine) == (512, "mjx")
    agent = get_method({"env": "reacher-easy", "method": "sac_dr"}).agent()
    teacher = (
        Teacher(jax.jit(agent.init)(jax.random.key(0)), agent) if method == "distill" else None
    )
    env, trainer = build_env(config.world, 0), Trainer(config, teacher)
    state = jax.eval_shape(trainer.init, env, jax.random.PRNGKey(0))
    assert state.replay.slots.frame.dtype == np.uint8
    traced = jax.jit(trainer.chunk, donate_argnums=1).trace(env, state)
    for platform in ("cuda", "tpu"):
        assert "callback" not in traced.lower(lowering_platforms=(platform,)).as_text()


def test_distill_trains_a_teacher_and_then_a_student_that_takes_frames(tmp_path):
    fields = {"method": "distill", "preset": "tiny", "progress": False}
    policy = ldg_jax.train("reach", workdir=tmp_path / "run", steps=4096, **fields)
    assert ldg_jax.load_policy(tmp_path / "run" / "teacher").method == "sac_dr"
    lines = [
        json.loads(line) for line in (tmp_path / "run" / "metrics.jsonl").read_text().splitlines()
    ]
    assert lines[-1]["state_loss"] < lines[0]["state_loss"]
    frames = RNG.integers(256, size=(2, 24, 24, 3)).astype(np.uint8)
    actions, _ = policy.act(policy.reset(frames), frames[::-1])
    np.testing.assert_allclose(
        policy.act(policy.reset(frames[0]), frames[1])[0], actions[0], atol=1e-6
    )
    with pytest.raises(InputError, match="must be uint8"):
        policy.reset(frames / 255)
    with pytest.raises(InputError, match="plays reach at action_repeat 1, not cartpole-balance"):
        ldg_jax.train(
            "cartpole-balance",
            workdir=tmp_path / "other",
            teacher=tmp_path / "run" / "teacher",
            **fields,
        )
    assert not (tmp_path / "other" / "config.yaml").exists()
