"""What sets each method apart, and users' own."""

import json
import pathlib
import shutil

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ldg_jax
from ldg_jax import InputError, settings
from ldg_jax.cli.main import run
from ldg_jax.envs.make import build_env
from ldg_jax.envs.shifts import Shift, shifted_env
from ldg_jax.evaluation.batched import Scoring, play
from ldg_jax.evaluation.search import search_latents
from ldg_jax.methods.registry import get_method
from ldg_jax.networks.spectral import spectral_norm
from ldg_jax.policy.policy import Policy
from ldg_jax.training.chunk import Trainer
from ldg_jax.training.presets import resolve

EXAMPLE = pathlib.Path(__file__).parents[2] / "examples" / "my_method.py"


@pytest.mark.parametrize("shape", [(40, 8), (8, 40), (3, 5, 7)])
def test_the_spectral_norm_and_its_gradient_are_the_svds(shape):
    kernel = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    left, values, right = np.linalg.svd(kernel.reshape(-1, shape[-1]))
    value, gradient = jax.jit(jax.value_and_grad(spectral_norm))(kernel)
    assert value == pytest.approx(values[0], rel=1e-4)
    np.testing.assert_allclose(
        gradient.reshape(-1, shape[-1]), np.outer(left[:, 0], right[0]), atol=0.01
    )


def test_the_sn_encoder_ignores_the_scale_of_its_matrices():
    def latents(method):
        agent = get_method(
            settings.flatten(resolve({"env": "hopper", "method": method, "preset": "tiny"}))
        ).agent()

        @jax.jit
        def both(key):
            params, window = agent.init(key), jax.random.normal(key, (4, 50, 14))
            large = params.replace(
                encoder=jax.tree.map(lambda x: x * (1 + 9 * (x.ndim > 1)), params.encoder)
            )
            return agent.infer(params, window).mean, agent.infer(large, window).mean

        return both(jax.random.key(0))

    np.testing.assert_allclose(*latents("sn"), atol=1e-5)
    assert not np.allclose(*latents("vae"), atol=1e-3)


def test_rma_trains_its_teacher_and_then_only_its_student():
    config = resolve({"env": "hopper", "method": "rma", "preset": "tiny", "student_share": 0.5})
    env, trainer = build_env(config.world, 0), Trainer(config)
    state, chunk = jax.jit(trainer.init)(env, jax.random.PRNGKey(0)), jax.jit(trainer.chunk)
    agents, losses = [state.learner.agent], []
    for _ in range(4):
        state, metrics = chunk(env, state)
        agents.append(state.learner.agent)
        losses.append(float(metrics["student_loss"]))

    def moved(first, last):
        return {
            name: not jax.tree.all(
                jax.tree.map(
                    np.array_equal, getattr(agents[first], name), getattr(agents[last], name)
                )
            )
            for name in ("encoder", "oracle", "actor", "moments")
        }

    assert moved(0, 2) == {"encoder": False, "oracle": True, "actor": True, "moments": True}
    assert moved(3, 4) == {"encoder": True, "oracle": False, "actor": False, "moments": False}
    assert losses[1] == 0 < losses[3] < losses[2]

    policy = Policy(settings.flatten(config), agents[-1])
    cells = {
        latent: ldg_jax.evaluate(policy, "mass:0.5..2", latent=latent, episodes=2).cells[0]
        for latent in ("history", "privileged", "search")
    }
    assert len({cell.mean for cell in cells.values()}) == 3
    assert cells["history"].search_steps is None
    assert 6 * 10 * 5 < cells["search"].search_steps <= 6 * 10 * 1000


def test_the_search_finds_the_latent_that_pays_best():
    """An actor whose every command is tanh(z₀), on a cart that is paid to stay in the middle."""
    fields = {
        "env": "cartpole-swingup",
        "method": "rma",
        "preset": "tiny",
        "latent_size": 2,
        "actor_layers": 2,
    }
    fields = settings.flatten(resolve(fields))
    params = jax.jit(get_method(fields).agent().init)(jax.random.key(0))
    actor = jax.tree.map(jnp.zeros_like, params.actor)["params"]
    actor["Trunk_0"]["Dense_0"]["kernel"] = jnp.zeros((7, 2)).at[5].set(jnp.array([30.0, -30.0]))
    actor["head"]["kernel"] = jnp.array([[1.0, 0], [-1, 0]])
    policy = Policy(fields, params.replace(actor={"params": actor}))

    env, scoring = shifted_env(policy.world, [Shift()], [1], 0), Scoring.of([Shift()], 1)
    found = search_latents(policy, env, scoring, 0)[0]
    spread = np.linspace(-0.1, 0.1, 21, dtype=np.float32)[:, None, None] * np.ones(
        (1, 2), np.float32
    )
    returns = [
        play(policy.controller, env, jax.random.key(0), scoring, z).returns[0]
        for z in (found, *spread)
    ]
    assert returns[0] > np.quantile(returns[1:], 0.75)


def test_a_users_method_works_through_training_resume_and_evaluation(tmp_path, monkeypatch, capsys):
    shutil.copy(EXAMPLE, tmp_path)
    monkeypatch.chdir(tmp_path)
    train = ["train", "--workdir=run"]
    first = ["--env=hopper", "--preset=tiny", "--steps=1024", "--method=my_method:Smooth"]
    assert run([*train, *first, "--gru_sise=6"]) == 2
    assert "did you mean 'gru_size'" in capsys.readouterr().err
    assert run([*train, *first, "--gru_size=6"]) == 0
    assert "smoothness" in json.loads(pathlib.Path("run/finished.json").read_text())
    assert run([*train, "--gru_size=7"]) == 2
    assert "gru_size is 6, not 7" in capsys.readouterr().err
    pathlib.Path("run/finished.json").unlink()
    assert run([*train, "--gru_size=6"]) == 0
    policy = ldg_jax.load_policy("run")
    assert policy.agent.encoder.gru_size == 6
    assert ldg_jax.evaluate(policy, "mass:1.5", episodes=2).cells[0].mean > 0
    alone = resolve({"method": "vae", "encoder": "my_method:GruEncoder", "gru_size": "3"})
    assert alone.own == {"gru_size": 3}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"method": "nowhere_at_all:Method"}, "cannot import"),
        ({"method": "os:system"}, "must be a subclass of"),
        ({"encoder": "flax.linen:Missing"}, "has no Missing"),
        ({"env": "ant", "method": "drqv2"}, "ant has no camera"),
        ({"env": "reach", "pixels": True}, "pixels goes with the methods"),
        ({"env": "reach", "method": "svea", "action_repeat": 3}, "does not divide"),
        ({"env": "reach", "method": "svea", "preset": "paper", "image_size": 32}, "at least 43"),
    ],
)
def test_a_method_that_cannot_work_is_refused_by_its_cause(fields, cause):
    with pytest.raises(InputError, match=cause):
        resolve(fields)
