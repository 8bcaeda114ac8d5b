"""Measures and projections of a set of latents."""

from collections.abc import Callable

import jax
import numpy as np
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.manifold import TSNE
from sklearn.metrics import r2_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.preprocessing import normalize, scale


def lipschitz(encode: Callable[[jax.Array], jax.Array], windows: np.ndarray) -> float:
    """The largest spectral norm of `encode`'s Jacobian at any of the windows. LDG, Eq. D.1."""

    def gram(window: jax.Array) -> jax.Array:
        jacobian = jax.jacrev(encode)(window).reshape(-1, window.size)
        return jacobian @ jacobian.T

    grams = jax.jit(jax.vmap(gram))
    # In batches of one size, which bound the memory. Repeats change no maximum.
    batches = np.resize(windows, (-(-len(windows) // 32), 32, *windows.shape[1:]))
    return float(np.sqrt(max(np.linalg.eigvalsh(grams(batch)).max() for batch in batches)))


def alignment(latents: np.ndarray, worlds: np.ndarray) -> float:
    """The mean of ‖u − v‖² over pairs of unit latents from the same world. Wang and Isola, 2020."""
    return float(_pair_distances(latents)[pdist(worlds[:, None]) == 0].mean())


def uniformity(latents: np.ndarray, worlds: np.ndarray) -> float:
    """The log of the mean of exp(−2‖u − v‖²) over pairs of unit latents from different worlds."""
    return float(np.log(np.exp(-2 * _pair_distances(latents)[pdist(worlds[:, None]) > 0]).mean()))


def _pair_distances(latents: np.ndarray) -> np.ndarray:
    return pdist(normalize(latents), "sqeuclidean")


def probe(latents: np.ndarray, targets: np.ndarray, worlds: np.ndarray) -> np.ndarray:
    """R² of a linear map to each column of `targets`, in worlds that it was not fitted on."""
    inputs = scale(latents.astype(np.float64))
    predicted = cross_val_predict(Ridge(), inputs, targets, groups=worlds, cv=GroupKFold())
    return r2_score(targets, predicted, multioutput="raw_values")


class Projection:
    """The first two principal components of `latents`. One that they lack is zero."""

    def __init__(self, latents: np.ndarray) -> None:
        with np.errstate(invalid="ignore"):  # A collapsed z has no variance to share out.
            self._pca = PCA(min(3, *latents.shape), svd_solver="full").fit(latents)
        self.shares = np.nan_to_num(self._pca.explained_variance_ratio_)
        """Of the variance, in each of the first three components."""

    def __call__(self, latents: np.ndarray) -> np.ndarray:
        """[points, latent] -> [points, 2]."""
        return np.pad(self._pca.transform(latents), ((0, 0), (0, 1)))[:, :2]


def tsne(latents: np.ndarray) -> np.ndarray:
    """[points, latent] -> [points, 2]."""
    perplexity = min(20, len(latents) / 3)
    embedding = TSNE(perplexity=perplexity, init="random", max_iter=400, random_state=0)
    return embedding.fit_transform(latents)
