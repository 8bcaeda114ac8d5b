"""Reads a recording of frames as a still background, and a few colours that move before it."""

import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy import ndimage
from scipy.cluster.vq import kmeans2

from ldg_jax.adaptation.recording import Recording
from ldg_jax.networks.retouch import PALETTE, Retouch

_BACKGROUND_FRAMES = 256
_PHASE_FRAMES = 512
_PHASES = (0, 2, 4, 8, 16, 32, np.inf)
"""Spans of an episode's steps. Its start shows poses, such as upright ones, that later are rare."""
_BATCH = 16
_MOVED = 16.0
"""A pixel that is further than this from the background shows something that moves."""
_CELL = 16
_REWEIGHTINGS = 4


class Scene(NamedTuple):
    """What a recording shows, with its motion averaged out."""

    retouch: Retouch
    """Of the scene into itself."""
    by_phase: np.ndarray
    """How much of the time each colour covers each pixel: [phases, PALETTE, height, width]."""
    steps: np.ndarray
    """The recording's steps in each phase."""

    @classmethod
    def of(cls, recording: Recording) -> "Scene":
        """From a sample of the frames."""
        frames, ages = recording.observations, recording.ages
        order = np.random.default_rng(0).permutation(len(frames))
        sample = frames[order[:_BACKGROUND_FRAMES]]
        background = still_background(sample)
        still, palette = jnp.asarray(background), jnp.float32(_palette(sample, background))
        retouch = Retouch(still, still, palette, palette, jnp.ones(PALETTE), jnp.eye(3))
        phases = [
            order[(ages[order] >= first) & (ages[order] < last)]
            for first, last in itertools.pairwise(_PHASES)
        ]
        maps = [_occupancy(retouch, frames[own[:_PHASE_FRAMES]]) for own in phases]
        return cls(retouch, np.stack(maps), np.array([len(own) for own in phases]))

    @property
    def occupancy(self) -> np.ndarray:
        """Over all phases: [PALETTE, height, width]."""
        return np.average(self.by_phase, axis=0, weights=self.steps)

    @property
    def salience(self) -> np.ndarray:
        """Each colour's squared contrast with the background behind it, of at most 1."""
        palette, occupancy = np.asarray(self.retouch.palette), self.occupancy
        contrast = (palette[:, None, None] - np.asarray(self.retouch.target_background)) ** 2
        mean = np.sum(occupancy * contrast.sum(-1), (1, 2)) / (occupancy.sum((1, 2)) + 1e-6)
        return mean / (mean.max() + 1e-6)

    @property
    def trust(self) -> np.ndarray:
        """How far each phase's map can be trusted, from 0 to 1."""
        return np.sqrt(np.minimum(self.steps / _PHASE_FRAMES, 1))


def still_background(frames: np.ndarray) -> np.ndarray:
    """[frames, height, width, 3] -> float32 [height, width, 3].

    A plain median holds the robot wherever it is most of the time. This one counts a colour for
    less, the more of it is seen in places where it is not the background.
    """
    shape, levels = frames.shape[1:], 256 // _CELL
    colors = frames.reshape(len(frames), -1, 3)
    by_brightness = np.argsort(colors @ np.array([2, 3, 1]), axis=0)
    colors = np.take_along_axis(colors, by_brightness[..., None], axis=0)
    cells, pixels = colors // _CELL @ np.array([levels**2, levels, 1]), np.arange(colors.shape[1])

    def density(cells: np.ndarray) -> np.ndarray:
        shares = np.bincount(cells.ravel(), minlength=levels**3) / cells.size
        return ndimage.gaussian_filter(shares.reshape(levels, levels, levels), 0.6).ravel()

    anywhere, stillness = density(cells) + 1e-12, np.ones(levels**3)
    for _ in range(_REWEIGHTINGS):
        weights = np.cumsum(stillness[cells] ** 2 + 1e-6, axis=0)
        middle = np.sum(weights < weights[-1] / 2, axis=0)
        stillness = np.minimum(density(cells[middle, pixels]) / anywhere, 1)
    image = colors[middle, pixels].reshape(shape).astype(np.float32)

    # A pixel that a thin limb seldom uncovers gets its colour that is most like those around it.
    around = ndimage.median_filter(image, (9, 9, 1))
    held = np.mean(np.linalg.norm(frames - image, axis=-1) < _MOVED, axis=0)
    hidden = (held < 0.6) & (np.linalg.norm(image - around, axis=-1) > 1.5 * _MOVED)
    gaps = np.linalg.norm(frames[:, hidden] - around[hidden], axis=-1)
    nearest = frames[:, hidden][gaps.argmin(axis=0), np.arange(gaps.shape[1])]
    image[hidden] = np.where(gaps.min(axis=0)[:, None] < 2 * _MOVED, nearest, around[hidden])
    return image


def _palette(frames: np.ndarray, background: np.ndarray) -> np.ndarray:
    change = np.linalg.norm(frames - background, axis=-1)
    # Edges are blends with the background. The pure colours are those that stand out most nearby.
    pure = (change > _MOVED) & (change > 0.9 * ndimage.maximum_filter(change, (1, 3, 3)))
    cells, counts = np.unique(frames[pure] // 4, axis=0, return_counts=True)
    # By the root of their counts, so that a small part gets a colour beside a large floor.
    colors = np.repeat(4.0 * cells + 1.5, np.sqrt(counts).astype(int) * (counts > 2), axis=0)
    if len(distinct := np.unique(colors, axis=0)) > PALETTE:
        distinct = kmeans2(colors, PALETTE, minit="++", seed=0)[0]
    return np.resize(distinct, (PALETTE, 3))


@jax.jit
def _mean_shares(retouch: Retouch, frames: jax.Array) -> jax.Array:
    return retouch.shares(frames).mean(axis=1).reshape(PALETTE, *frames.shape[1:3])


def _occupancy(retouch: Retouch, frames: np.ndarray) -> np.ndarray:
    batches = np.resize(frames, (max(len(frames) // _BATCH, 1), _BATCH, *frames.shape[1:]))
    return np.mean([_mean_shares(retouch, batch) for batch in batches], axis=0, dtype=float)
