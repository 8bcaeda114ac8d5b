import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from ldg_jax.networks.config import NetworkConfig
from ldg_jax.networks.encoder import TemporalConvEncoder, patches
from ldg_jax.networks.gaussian import Gaussian
from ldg_jax.networks.moments import Moments

PAPER = {"kernels": (8, 5, 5), "strides": (4, 1, 1), "embedding_size": 32, "channels": 32}


@pytest.mark.parametrize(("kernel", "stride"), [(8, 4), (5, 1), (5, 5), (4, 4)])
def test_patches_times_a_matrix_are_a_convolution(kernel, stride):
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(2, 50, 3)), rng.normal(size=(kernel, 3, 4))
    # Reversed in time, a plain convolution starts at the newest step.
    expected = jax.lax.conv_general_dilated(
        x[:, ::-1], weights[::-1], (stride,), "VALID", dimension_numbers=("NWC", "WIO", "NWC")
    )[:, ::-1]
    np.testing.assert_allclose(
        patches(x, kernel, stride) @ weights.reshape(-1, 4), expected, atol=1e-4
    )


@pytest.mark.parametrize(
    ("fields", "seen"), [({}, 50), (PAPER, 48), (PAPER | {"history": 10}, 8), ({"history": 70}, 70)]
)
def test_the_encoder_sees_the_newest_pairs(fields, seen):
    config = NetworkConfig(**fields)
    encoder = TemporalConvEncoder(config)

    @jax.jit
    def sensitivity(key):
        window = jax.random.normal(key, (8, config.history, 6))
        params = encoder.init(key, window)
        return jnp.abs(jax.grad(lambda w: encoder.apply(params, w).mean.sum())(window)).sum((0, 2))

    used = np.asarray(sensitivity(jax.random.key(0))) > 0
    assert used.tolist() == [False] * (config.history - seen) + [True] * seen


def test_squashed_log_density_by_change_of_variables():
    mean, log_std, noise = np.random.default_rng(0).normal(size=(3, 6, 2)) * 0.7
    action, log_prob = Gaussian(mean, log_std).squashed_sample(noise)
    x = mean + np.exp(log_std) * noise
    expected = stats.norm.logpdf(x, mean, np.exp(log_std)) - np.log(1 - np.tanh(x) ** 2)
    np.testing.assert_allclose(action, np.tanh(x), atol=1e-6)
    np.testing.assert_allclose(log_prob, expected.sum(-1), atol=1e-5)
    assert np.isfinite(Gaussian(mean + 100, log_std).squashed_sample(noise)[1]).all()


def test_moments_match_numpy_and_skip_invalid_rows():
    rng = np.random.default_rng(0)
    rows, valid = rng.normal(5, 3, size=(20, 7, 2)), rng.random((20, 7)) < 0.7
    valid[0] = False
    rows[~valid] = np.nan
    moments = Moments.create(2)
    for batch, mask in zip(rows, valid, strict=True):
        moments = moments.update(batch, mask)
    np.testing.assert_allclose(moments.mean, rows[valid].mean(0), rtol=1e-5)
    np.testing.assert_allclose(moments.variance, rows[valid].var(0), rtol=1e-4)
    np.testing.assert_allclose(
        moments.standardize(rows[valid]), stats.zscore(rows[valid]), atol=1e-4
    )
