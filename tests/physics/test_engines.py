"""MJX against C MuJoCo, from states that random actions reach under randomised physics."""

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest

import ldg_jax
from ldg_jax.physics.selection import make_engine

ENVS = 32


def visited(name, profile):
    env = ldg_jax.make_env(name, num_envs=ENVS, profile=profile, table_rows=64)
    actions = jax.random.uniform(jax.random.key(1), (26, ENVS, env.task.action_size), minval=-1)
    state = jax.jit(lambda: jax.lax.scan(env.step, env.reset(jax.random.key(0)), actions[1:])[0])()
    return env, state.episode.physics, actions[0], env.table.rows(state.conditions.row).fields


def compare(engine, name, profile):
    env, state, ctrl, fields = visited(name, profile)
    model, derived = env.model, ("xpos", *env.task.derived[1:])
    # MJX picks another friction frame than C for steep capsules, which only a pyramid can tell.
    if name == "ant":
        model.opt.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    model.opt.iterations, model.opt.ls_iterations = 100, 50
    forces = jnp.zeros((ENVS, model.nbody, 6)).at[:, 1, 0].set(5.0)
    ours, reference = (
        jax.jit(make_engine(each, model, 2, derived).step)(state, ctrl, fields, forces)
        for each in (engine, "native")
    )
    assert not ours.diverged.any()
    np.testing.assert_allclose(ours.state.qpos, reference.state.qpos, atol=1e-4)
    np.testing.assert_allclose(ours.state.qvel, reference.state.qvel, atol=5e-3)
    np.testing.assert_allclose(ours.derived["xpos"], reference.derived["xpos"], atol=1e-4)
    if name == "ant":
        assert np.abs(reference.derived["cfrc_ext"][:, 2:]).max() > 1
        np.testing.assert_allclose(
            ours.derived["cfrc_ext"][:, 1:],
            reference.derived["cfrc_ext"][:, 1:],
            atol=0.1,
            rtol=0.02,
        )


@pytest.mark.parametrize(
    ("name", "profile"),
    [("hopper", "exact"), ("walker2d", "fast"), ("halfcheetah", "exact"), ("ant", "fast")],
)
def test_mjx_agrees_with_c_mujoco(name, profile):
    compare("mjx", name, profile)


def test_warp_agrees_with_c_mujoco():
    compare("warp", "ant", "fast")


def test_mjx_multiplies_at_full_precision():
    env, state, ctrl, fields = visited("hopper", "fast")
    program = (
        jax.jit(make_engine("mjx", env.model, 1, ()).step).lower(state, ctrl, fields).as_text()
    )
    products = [line for line in program.splitlines() if "stablehlo.dot_general" in line]
    assert products
    assert all("precision = [HIGHEST, HIGHEST]" in line for line in products)


def test_native_engine_is_repeatable_and_can_be_vmapped():
    env, state, ctrl, fields = visited("ant", "exact")
    step = jax.jit(lambda ctrl: env.engine.step(state, ctrl, fields))
    alone = [step(ctrl), step(-ctrl)]
    together = jax.vmap(step)(jnp.stack([ctrl, -ctrl]))
    jax.tree.map(lambda both, *each: np.testing.assert_array_equal(both, each), together, *alone)
    jax.tree.map(np.testing.assert_array_equal, step(ctrl), alone[0])
