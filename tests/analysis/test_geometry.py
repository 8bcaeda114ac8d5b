"""The measures and intervals, against values worked out by hand."""

import jax.numpy as jnp
import numpy as np
import pytest

from ldg_jax.analysis import geometry
from ldg_jax.analysis.intervals import estimate, mean_curve


def test_lipschitz_of_a_linear_map_is_its_largest_singular_value():
    rng = np.random.default_rng(0)
    matrix, windows = rng.normal(size=(3, 10)), rng.normal(size=(5, 2, 5))
    found = geometry.lipschitz(lambda window: matrix @ window.reshape(-1), windows)
    assert found == pytest.approx(np.linalg.norm(matrix, 2), rel=1e-4)


def test_lipschitz_is_that_of_the_steepest_window():
    windows = np.ones((33, 1, 2), np.float32)
    windows[-1] = [3, 4]
    found = geometry.lipschitz(lambda window: jnp.sum(window**2)[None], windows)
    assert found == pytest.approx(10)


def test_alignment_pairs_within_worlds_and_uniformity_across_them():
    latents = np.array([[2.0, 0], [0, 5], [-3, 0], [-1, 0]])
    worlds = np.array([0, 0, 1, 1])
    assert geometry.alignment(latents, worlds) == pytest.approx((2 + 0) / 2)
    across = np.log((np.exp(-2 * 4) + np.exp(-2 * 2)) / 2)
    assert geometry.uniformity(latents, worlds) == pytest.approx(across)


def test_the_probe_finds_a_factor_and_gains_nothing_by_memorising_worlds():
    rng = np.random.default_rng(0)
    targets, worlds = rng.normal(size=(40, 2)), np.tile(np.arange(40), 5)
    carried = np.column_stack([3 * targets[:, 0] + 1, rng.normal(size=40)])
    scores = geometry.probe(carried[worlds], targets[worlds], worlds)
    assert scores[0] > 0.99
    assert scores[1] < 0.1
    assert geometry.probe(np.eye(40)[worlds], targets[worlds], worlds).max() < 0.1


def test_projections_of_flat_narrow_and_collapsed_latents():
    cross = np.array([[2.0, 0, 0], [-2, 0, 0], [0, 0, 1], [0, 0, -1]])
    np.testing.assert_allclose(geometry.Projection(cross).shares, [0.8, 0.2, 0], atol=1e-9)
    np.testing.assert_allclose(abs(geometry.Projection(cross)(cross)), abs(cross[:, ::2]))
    assert geometry.Projection(cross[:, :1])(cross[:, :1]).shape == (4, 2)
    assert not geometry.Projection(0 * cross).shares.any()
    assert np.isfinite(geometry.tsne(np.zeros((20, 1)))).all()


def test_the_interval_of_many_seeds_is_the_normal_one():
    samples = np.random.default_rng(0).normal(5, 2, 400)
    found, half = estimate(samples), 1.96 * samples.std() / 20
    assert (found.low, found.high) == pytest.approx(
        (found.mean - half, found.mean + half), abs=0.02
    )
    assert estimate([3.0]) == (3.0, None, None, 1)


def test_curves_are_averaged_only_where_all_of_them_go():
    x, y = mean_curve([np.array([[0, 10], [0, 10]]), np.array([[2, 4], [6, 8]])])
    np.testing.assert_allclose([x, y.mean], [[2, 4], [4, 6]])
