"""Corrections that are fitted in closed form, or nearly, to the statistics of two recordings."""

import jax
import jax.numpy as jnp
import numpy as np
from scipy import linalg, ndimage, optimize

from ldg_jax.adaptation.recording import Recording
from ldg_jax.adaptation.scenes import Scene
from ldg_jax.envs.perception import Affine
from ldg_jax.networks.retouch import PALETTE, Retouch

_MEAN_FRAMES = 2048
_FLOOR = 0.15
"""The salience under which a colour is taken for the floor's."""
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


def whitening(observations: np.ndarray) -> Affine:
    """The map that gives them no mean, no correlations and a spread of one."""
    rows = observations.astype(np.float64)
    spread = rows.std(axis=0) + 1e-4
    correlation = np.atleast_2d(np.cov((rows / spread).T)) + 1e-3 * np.eye(len(spread))
    matrix = linalg.inv(linalg.sqrtm(correlation).real) / spread
    return Affine(jnp.float32(matrix), jnp.float32(-matrix @ rows.mean(axis=0)))


def match_frames(source: Recording, target: Recording) -> list[Retouch]:
    """Ways to bring in the source's background, colours and viewpoint, the simplest first."""
    theirs, ours = Scene.of(source), Scene.of(target)
    plain = ours.retouch.replace(source_background=theirs.retouch.source_background)
    sample = source.observations[:: -(-len(source.observations) // _MEAN_FRAMES) | 1]
    foreground, given = sample.mean(axis=0) - np.asarray(plain.source_background), ours.occupancy
    candidates = [plain, plain.replace(colors=_fit_colors(plain, given, foreground))]
    # A floor that scrolls by lies in another plane than the robot, and one warp cannot suit both.
    # It is faint, but so may be a part of the robot: one fit leaves such colours out.
    for faint in (1 / 4, 0):
        wanted, seen = (_where_things_move(scene, faint) for scene in (theirs, ours))
        homography = _fit_homography(wanted, seen, np.minimum(theirs.trust, ours.trust))
        moved = plain.replace(homography=jnp.float32(homography))
        colors = _fit_colors(moved, _warp(given, homography), foreground)
        bare = [moved.replace(opacity=jnp.float32(ours.salience > _FLOOR))] if faint else []
        candidates += [moved, *bare, moved.replace(colors=colors)]
    return candidates


def _where_things_move(scene: Scene, faint: float) -> np.ndarray:
    """Without the colours whose salience is under `faint`: [phases, height, width]."""
    weights = np.clip(scene.salience / faint - 1, 0, 1) if faint else np.ones(PALETTE)
    return np.tensordot(scene.by_phase, weights, (1, 0))


def _warp(images: np.ndarray, homography: np.ndarray) -> np.ndarray:
    size = images.shape[-1]
    y, x = np.mgrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
    u, v, w = np.tensordot(homography, [x, y, np.ones_like(x)], 1)
    places = (np.array([v, u]) / w + 1) * (size - 1) / 2
    return np.stack(
        [ndimage.map_coordinates(image, places, order=1, mode="nearest") for image in images]
    )


def _fit_homography(wanted: np.ndarray, given: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """Lays the places where things move in the target over those in the source."""

    def matrix(change: np.ndarray) -> np.ndarray:
        return np.eye(3) + np.append(change, 0).reshape(3, 3)

    def misfit(change: np.ndarray, wanted: np.ndarray, given: np.ndarray) -> np.ndarray:
        # A small pull towards no change settles what the maps leave open, as a turn of a disc.
        difference = (_warp(given, matrix(change)) - wanted) / np.linalg.norm(wanted)
        return np.append(difference, 0.05 * change)

    def refine(changes: list[np.ndarray], blur: float) -> list[np.ndarray]:
        """The best first."""
        size = given.shape[-1]
        maps = ndimage.gaussian_filter([wanted, given], blur * size, axes=(2, 3))
        maps = ndimage.zoom(maps, (1, 1, *[min(1.5 / blur / size, 1)] * 2), order=1)
        # The root gives weight to the outline, where things rarely come.
        maps = tuple(trust[:, None, None] * (np.sqrt(maps + 1e-4) - 1e-2))
        fits = [
            optimize.least_squares(misfit, change, args=maps, bounds=(-0.8, 0.8), max_nfev=15)
            for change in changes
        ]
        return [fit.x for fit in sorted(fits, key=lambda fit: fit.cost)]

    if not wanted[trust > 0].any():
        return np.eye(3)
    rolls = [
        np.array([np.cos(r) - 1, -np.sin(r), 0, np.sin(r), np.cos(r) - 1, 0, 0, 0]) for r in _ROLLS
    ]
    coarse, middle, fine = _BLURS
    return matrix(refine(refine(refine(rolls, coarse), middle)[:1], fine)[0])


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
