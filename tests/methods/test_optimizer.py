"""SOAP against Optax's Adam and against linear algebra done by hand."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from ldg_jax.methods import soap
from ldg_jax.methods.optimizer import Optimizer


def orthogonal(size, seed):
    return np.linalg.qr(np.random.default_rng(seed).normal(size=(size, size)))[0].astype("f")


def directions(scale, gradients):
    def step(state, gradient):
        return scale.update(gradient, state)[::-1]

    return jax.lax.scan(step, scale.init(gradients[0]), gradients)[1]


@pytest.mark.parametrize("shape", [(5,), (soap.MAX_AXIS + 1, 1)])
def test_what_is_not_rotated_takes_adams_steps(shape):
    gradients = jax.random.normal(jax.random.key(0), (40, *shape))
    adam = directions(optax.scale_by_adam(b2=0.99), gradients)
    ours = directions(soap.scale_by_soap(), gradients)
    np.testing.assert_allclose(ours, np.clip(adam, -1, 1), atol=1e-4)


def test_gradients_with_fixed_singular_vectors_get_adams_steps_on_their_singular_values():
    left, right = orthogonal(3, 0), orthogonal(3, 1)
    values = jax.random.normal(jax.random.key(0), (300, 3)) * jnp.array([9, 3, 1])
    ours = directions(soap.scale_by_soap(), jnp.einsum("ik,tk,jk->tij", left, values, right))
    adam = np.clip(directions(optax.scale_by_adam(b2=0.99), values), -1, 1)
    np.testing.assert_allclose(np.einsum("ik,tij,jk->tk", left, ours, right), adam, atol=2e-3)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_it_fits_correlated_inputs_far_better_than_adam(precision):
    rng = np.random.default_rng(0)
    inputs = (rng.normal(size=(256, 12)) * np.geomspace(1, 1e-2, 12)) @ orthogonal(12, 2)
    wanted = rng.normal(size=(12, 4))

    def error(optimizer):
        def step(carry, rate):
            gradient = jax.grad(lambda w: jnp.mean((inputs @ (w - wanted)) ** 2))(carry[0])
            return optimizer.descend(*carry, gradient, rate), None

        start = jnp.zeros((12, 4))
        rates = jnp.linspace(0.06, 0, 300)
        weights = jax.lax.scan(step, (start, optimizer.init(start)), rates)[0][0]
        return np.mean((weights - wanted) ** 2)

    assert error(Optimizer(soap.scale_by_soap(precision))) < error(Optimizer()) / 10


def test_a_gradient_of_zero_or_of_rank_one_gives_bounded_steps():
    """As from units that are dead, and then wake."""
    gradients = jnp.zeros((300, 6, 4)).at[150:, 0].set(1e6).at[290:, 1, 2].set(-1.0)
    steps = directions(soap.scale_by_soap(), gradients)
    assert not steps[:150].any()
    assert 0 < np.linalg.norm(steps[150:], axis=(1, 2)).max() <= 1.001 * (6 * 4) ** 0.5


def test_vmapped_runs_keep_their_own_schedules_and_skip_the_eigenvectors_together():
    scale = soap.scale_by_soap()
    gradients = jax.random.normal(jax.random.key(0), (2, 40, 3, 3))

    def step(state, gradient):
        return scale.update(gradient, state)[::-1]

    def run(gradients, count):
        return jax.lax.scan(step, scale.init(gradients[0])._replace(count=count), gradients)[1]

    counts = jnp.array([1, 5])
    alone = jax.lax.map(lambda own: run(*own), (gradients, counts))
    np.testing.assert_allclose(jax.vmap(run)(gradients, counts), alone, atol=1e-3)
    assert str(jax.make_jaxpr(jax.vmap(run))(gradients, counts)).count("cond[") == 2
