"""Corrections that are fitted in closed form, or nearly, to the statistics of two recordings."""

import jax
import jax.numpy as jnp
import numpy as np
from scipy import linalg, ndimage, optimize
from scipy.cluster.vq import kmeans2

from ldg_jax.envs.perception import Affine
from ldg_jax.networks.retouch import PALETTE, Retouch

_FRAMES = 2048
_MEDIAN_FRAMES = 256
_BATCH = 16
_MOVED = 16.0
"""A pixel that is further than this from the background shows something that moves."""
_FAINT = 0.15
_ROLLS = (0.0, -0.4, 0.4)
_BLURS = (0.07, 0.035, 0.015)
"""Coarse to fine, as shares of the frame."""


def match_sensors(source: np.ndarray, target: np.ndarray) -> list[Affine]:
    """Maps that give the target the source's means and spreads, and then its correlations too."""
    sides = [side.astype(np.float64) for side in (source, target)]
    spreads = [side.std(axis=0) + 1e-6 for side in sides]
    wanted, given = (
        np.atleast_2d(np.cov((side / spread).T)) + 1e-4 * np.eye(len(spread))
        for side, spread in zip(sides, spreads, strict=True)
    )
    root = linalg.sqrtm(given).real
    # Of all the linear maps between two Gaussians, this one moves points least.
    transport = linalg.solve(root, linalg.solve(root, linalg.sqrtm(root @ wanted @ root).real).T)
    matrices = [spreads[0][:, None] * m / spreads[1] for m in (np.eye(len(root)), transport)]
    return [
        Affine(jnp.float32(m), jnp.float32(sides[0].mean(axis=0) - m @ sides[1].mean(axis=0)))
        for m in matrices
    ]


def match_frames(source: np.ndarray, target: np.ndarray) -> list[Retouch]:
    """Ways to bring in the source's background, colours and viewpoint, the simplest first."""
    rng = np.random.default_rng(0)
    source, target = (x[rng.permutation(len(x))[:_FRAMES]] for x in (source, target))
    theirs, ours = _read_scene(source), _read_scene(target)
    plain = ours.replace(source_background=theirs.source_background)
    wanted, given = _occupancy(theirs, source), _occupancy(ours, target)
    salience = _salience(theirs, wanted), _salience(ours, given)
    homography = _fit_homography(
        np.tensordot(salience[0], wanted, 1), np.tensordot(salience[1], given, 1)
    )
    foreground = source.mean(axis=0) - np.asarray(theirs.source_background)
    moved = plain.replace(homography=jnp.float32(homography))
    warped = np.stack([_warp(layer, homography) for layer in given])
    # A floor that scrolls by lies in another plane than the robot, and one warp cannot suit both.
    bare = moved.replace(opacity=jnp.float32(salience[1] > _FAINT))
    recoloured = [_fit_colors(plain, given, foreground), _fit_colors(moved, warped, foreground)]
    return [
        plain,
        plain.replace(colors=recoloured[0]),
        moved,
        bare,
        moved.replace(colors=recoloured[1]),
    ]


def _salience(retouch: Retouch, occupancy: np.ndarray) -> np.ndarray:
    """Each palette colour's squared contrast with the background behind it, of at most 1."""
    palette, background = np.asarray(retouch.palette), np.asarray(retouch.target_background)
    squares = np.sum((palette[:, None, None] - background) ** 2, axis=-1)
    contrast = np.sum(occupancy * squares, axis=(1, 2)) / (occupancy.sum(axis=(1, 2)) + 1e-6)
    return contrast / (contrast.max() + 1e-6)


def _read_scene(frames: np.ndarray) -> Retouch:
    """The retouch of a scene into itself."""
    sample = frames[:_MEDIAN_FRAMES]
    background = np.median(sample, axis=0).astype(np.float32)
    change = np.linalg.norm(sample - background, axis=-1)
    # Edges are blends with the background. The pure colours are those that stand out most nearby.
    pure = (change > _MOVED) & (change > 0.9 * ndimage.maximum_filter(change, (1, 3, 3)))
    cells, counts = np.unique(sample[pure] // 4, axis=0, return_counts=True)
    # By the root of their counts, so that a small part gets a colour beside a large floor.
    colors = np.repeat(4.0 * cells + 1.5, np.sqrt(counts).astype(int) * (counts > 2), axis=0)
    if len(distinct := np.unique(colors, axis=0)) > PALETTE:
        distinct = kmeans2(colors, PALETTE, minit="++", seed=0)[0]
    palette = jnp.float32(np.resize(distinct, (PALETTE, 3)))
    return Retouch(
        jnp.asarray(background),
        jnp.asarray(background),
        palette,
        palette,
        jnp.ones(PALETTE),
        jnp.eye(3),
    )


@jax.jit
def _mean_shares(retouch: Retouch, frames: jax.Array) -> jax.Array:
    return retouch.shares(frames).mean(axis=1).reshape(PALETTE, *frames.shape[1:3])


def _occupancy(retouch: Retouch, frames: np.ndarray) -> np.ndarray:
    """How much of the time each palette colour covers each pixel: [PALETTE, height, width]."""
    batches = frames[: len(frames) // _BATCH * _BATCH].reshape(-1, _BATCH, *frames.shape[1:])
    return np.mean([_mean_shares(retouch, batch) for batch in batches], axis=0, dtype=float)


def _warp(image: np.ndarray, homography: np.ndarray) -> np.ndarray:
    size = len(image)
    y, x = np.mgrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
    u, v, w = np.tensordot(homography, [x, y, np.ones_like(x)], 1)
    return ndimage.map_coordinates(image, (np.array([v, u]) / w + 1) * (size - 1) / 2, order=1)


def _fit_homography(wanted: np.ndarray, given: np.ndarray) -> np.ndarray:
    """Lays the places where things move in the target over those in the source."""

    def matrix(change: np.ndarray) -> np.ndarray:
        return np.eye(3) + np.append(change, 0).reshape(3, 3)

    def misfit(change: np.ndarray, wanted: np.ndarray, given: np.ndarray) -> np.ndarray:
        # A small pull towards no change settles what the maps leave open, as a turn of a disc.
        difference = (_warp(given, matrix(change)) - wanted) / np.linalg.norm(wanted)
        return np.append(difference, 0.05 * change)

    fits = []
    for roll in _ROLLS:
        change = np.array(
            [np.cos(roll) - 1, -np.sin(roll), 0, np.sin(roll), np.cos(roll) - 1, 0, 0, 0]
        )
        for blur in _BLURS:
            # The root gives weight to the outline, where things rarely come.
            maps = [
                np.sqrt(ndimage.gaussian_filter(m, blur * len(m)) + 1e-4) - 1e-2
                for m in (wanted, given)
            ]
            if not maps[0].any():
                return np.eye(3)
            fit = optimize.least_squares(misfit, change, args=maps, bounds=(-0.8, 0.8), max_nfev=25)
            change = fit.x
        fits.append((fit.cost, tuple(change)))
    return matrix(np.array(min(fits)[1]))


def _fit_colors(retouch: Retouch, maps: np.ndarray, foreground: np.ndarray) -> jax.Array:
    """The colours that give the source's mean frame. Where a part moves tells which it is."""
    palette, background = np.asarray(retouch.palette, float), np.asarray(retouch.source_background)
    painted = np.tensordot(maps, palette, (0, 0)) - maps.sum(axis=0)[..., None] * background
    error = ndimage.gaussian_filter(foreground - painted, (1.5, 1.5, 0)).reshape(-1, 3)
    maps = ndimage.gaussian_filter(maps, (0, 1.5, 1.5)).reshape(PALETTE, -1)
    weighted = maps / (maps.sum(axis=0) + 0.02)
    # Shades of one material are found in the same places, so near colours must change alike.
    prior = np.exp(-np.sum((palette[:, None] - palette) ** 2, axis=-1) / (2 * 60.0**2))
    change = linalg.solve(
        prior @ weighted @ maps.T + 0.05 * np.eye(PALETTE), prior @ weighted @ error
    )
    return jnp.float32(np.clip(palette + change, 0, 255))
