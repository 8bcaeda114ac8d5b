"""Each loss against values from SciPy, from plain loops, or worked out by hand."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import integrate, stats

from ldg_jax.losses import elbo, sac
from ldg_jax.losses.contrastive import info_nce
from ldg_jax.losses.masking import masked_mean


def test_kl_is_the_integral():
    mean, std = [0.3, -1.2], [0.5, 2.0]

    def one(q):
        return integrate.quad(lambda x: q.pdf(x) * (q.logpdf(x) - stats.norm.logpdf(x)), -25, 25)[0]

    expected = sum(one(stats.norm(m, s)) for m, s in zip(mean, std, strict=True))
    kl = elbo.kl_to_unit_gaussian(jnp.array([mean]), jnp.log(jnp.array([std])))
    assert kl[0] == pytest.approx(expected, rel=1e-5)


def test_nll_is_the_mean_log_density():
    mean, log_std, target = np.random.default_rng(0).normal(size=(3, 4, 5))
    expected = -stats.norm.logpdf(target, mean, np.exp(log_std)).mean(axis=-1)
    np.testing.assert_allclose(elbo.gaussian_nll(mean, log_std, target), expected, rtol=1e-5)


def test_kl_weight_rises_over_the_first_half():
    weights = elbo.annealed_kl_weight(0.1, jnp.array([0, 0.25, 0.5, 1]))
    np.testing.assert_allclose(weights, [0, 0.05, 0.1, 0.1])


def test_info_nce_by_hand():
    latent = jnp.array([[2.0, 0], [5, 0], [0, 1]])
    rows = info_nce(latent, jnp.array([7, 7, 8]), ~np.eye(3, dtype=bool), 1.0)
    np.testing.assert_allclose(rows, [math.log(1 + 1 / math.e)] * 2 + [0], rtol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_info_nce_is_equation_12(seed):
    rng = np.random.default_rng(seed)
    latent, ids, temperature = rng.normal(size=(12, 4)), rng.integers(5, size=12), 0.3
    comparable = (rng.random((12, 12)) < 0.8) & ~np.eye(12, dtype=bool)
    unit = latent / np.linalg.norm(latent, axis=1, keepdims=True)
    expected = []
    for i in range(12):
        scores = {
            k: math.exp(unit[i] @ unit[k] / temperature) for k in range(12) if comparable[i, k]
        }
        terms = [-math.log(scores[j] / sum(scores.values())) for j in scores if ids[j] == ids[i]]
        expected.append(np.mean(terms) if terms else 0)
    np.testing.assert_allclose(info_nce(latent, ids, comparable, temperature), expected, atol=1e-5)


def test_info_nce_has_a_finite_gradient_with_nothing_to_compare():
    def loss(latent):
        return info_nce(latent, jnp.zeros(3), np.zeros((3, 3), bool), 0.1).sum()

    np.testing.assert_array_equal(jax.grad(loss)(jnp.zeros((3, 2))), 0)


def test_sac_losses_by_hand():
    q, alpha = jnp.array([[1.0, 6.0], [3.0, 2.0]]), jnp.array(0.5)
    log_prob = jnp.array([-2.0, 4.0])
    assert sac.blend_twins(q, 1.0).tolist() == [1, 2]
    assert sac.blend_twins(q, 0.0).tolist() == [2, 4]
    target = sac.soft_target(jnp.array([1.0, 2.0]), jnp.array([0.5, 0.0]), q[1], log_prob, alpha)
    assert target.tolist() == [3, 2]
    assert sac.critic_loss(q, target).tolist() == [2, 8]
    assert sac.actor_loss(q[0], log_prob, alpha).tolist() == [-2, -4]
    # Entropy 2 is above a target of -1, so descent lowers α; entropy -4 raises it.
    assert jax.jacobian(sac.temperature_loss)(alpha, log_prob, -1.0).tolist() == [3, -3]


def test_masked_mean_ignores_invalid_rows():
    values = jnp.array([1.0, jnp.nan, 3.0])
    assert masked_mean(values, jnp.array([True, False, True])) == 2
    assert masked_mean(values, jnp.zeros(3, bool)) == 0
