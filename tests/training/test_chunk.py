import jax
import numpy as np
import pytest

import ldg_jax
from ldg_jax import settings
from ldg_jax.envs.make import build_env
from ldg_jax.training import presets
from ldg_jax.training.chunk import Trainer


def set_up(**fields):
    config = presets.resolve(fields)
    env = build_env(config.world, config.seed)
    return config, env, Trainer(config)


def test_the_chunk_compiles_once_and_keeps_diverged_data_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo logs its warning to a file in the working directory.
    config, env, trainer = set_up(env="hopper", preset="tiny", steps=2400, num_envs=7)
    traces = []

    def traced(env, state):
        traces.append(None)
        return trainer.chunk(env, state)

    chunk = jax.jit(traced, donate_argnums=1)
    state, _ = chunk(env, jax.jit(trainer.init)(env, jax.random.PRNGKey(0)))
    physics = state.envs.episode.physics
    physics = physics.replace(qvel=physics.qvel.at[3].set(np.nan))
    state = state.replace(
        envs=state.envs.replace(episode=state.envs.episode.replace(physics=physics))
    )
    other_table = build_env(config.world, seed=1).table
    assert config.cycles % config.chunk_cycles  # The last chunk is a short one.
    assert config.cycle_rounds.denominator > 1
    while state.cycle < config.cycles:
        state, metrics = chunk(env.replace(table=other_table), state)

    assert len(traces) == 1
    assert state.cycle == config.cycles
    assert metrics["diverged_envs"] == 1
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(state))
    kept = config.cycles * config.steps_per_cycle - 1
    assert state.replay.slots.valid.sum() == state.learner.feature_moments.count == kept
    assert state.learner.critic_optimizer.count == config.updates_after(config.cycles)


def test_the_accelerator_recipe_lowers_for_cuda_and_tpu():
    fields = settings.flatten(presets.resolve({"env": "ant"}, backend="tpu"))
    config, env, trainer = set_up(**fields)
    assert (config.world.num_envs, config.world.engine) == (4096, "mjx")
    state = jax.eval_shape(trainer.init, env, jax.random.PRNGKey(0))
    traced = jax.jit(trainer.chunk, donate_argnums=1).trace(env, state)
    for platform in ("cuda", "tpu"):
        program = traced.lower(lowering_platforms=(platform,)).as_text()
        assert "stablehlo.while" in program
        assert "callback" not in program


@pytest.mark.parametrize(
    ("fields", "losses"),
    [
        ({"preset": "paper", "env": "ant"}, {"decoder_nll", "info_nce"}),
        ({"method": "vae"}, {"decoder_nll"}),
        ({"method": "sac_dr"}, set()),
        ({"method": "cadm"}, {"decoder_nll", "backward_nll"}),
        ({"method": "cadm_infonce"}, {"decoder_nll", "backward_nll", "info_nce"}),
    ],
)
def test_methods_differ_in_their_losses(fields, losses):
    _, env, trainer = set_up(**fields)
    state = jax.eval_shape(trainer.init, env, jax.random.PRNGKey(0))
    metrics = jax.eval_shape(trainer.chunk, env, state)[1]
    assert {"decoder_nll", "backward_nll", "info_nce"} & set(metrics) == losses


def test_the_latent_tells_heavy_from_light_after_a_short_run(tmp_path):
    policy = ldg_jax.train(
        "halfcheetah",
        preset="tiny",
        workdir=tmp_path,
        progress=False,
        num_envs=64,
        steps=60_000,
        replay_size=60_000,
        update_ratio=1 / 32,
        actor_delay=1,
        batch_size=64,
        channels=32,
        decoder_layers=64,
        table_rows=1024,
        redraw_steps=0,
        change_every=200,
        mass_range=(0.3, 3),
        damping_range=1,
        friction_range=1,
        torque_range=1,
    )

    def latents(mass):
        env = ldg_jax.make_env(
            "halfcheetah", num_envs=64, anchor_share=0, table_rows=2, mass_range=mass,
            damping_range=1, friction_range=1, torque_range=1,
        )  # fmt: skip

        def step(carry, _):
            action, memory = policy.act(carry[1], carry[0].observation)
            return (env.step(carry[0], action)[0], memory), None

        state = jax.jit(env.reset)(jax.random.key(5))
        memory = jax.lax.scan(step, (state, policy.reset(state.observation)), length=100)[0][1]
        return np.asarray(policy.latent(memory))

    light, heavy = latents(0.6), latents(2.5)
    centres = np.stack([light[:32].mean(0), heavy[:32].mean(0)])
    held_out = np.concatenate([light[32:], heavy[32:]])
    guesses = np.linalg.norm(held_out[:, None] - centres, axis=-1).argmin(-1)
    assert np.mean(guesses == np.repeat([0, 1], 32)) > 0.9
