"""Means over seeds, with bootstrap intervals."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import bootstrap

_CURVE_POINTS = 100


class Estimate(NamedTuple):
    """A mean and its 95% interval: numbers, or arrays of them. One seed has no interval."""

    mean: Any
    low: Any = None
    high: Any = None
    seeds: Any = None


def estimate(samples: Sequence[Any]) -> Estimate:
    """The percentile bootstrap over `samples`, which hold a number or an array for each seed."""
    values = np.asarray(samples, np.float64)
    if len(values) == 1:
        return Estimate(values[0], seeds=1)
    interval = bootstrap(
        (values,), np.mean, n_resamples=2000, method="percentile", rng=np.random.default_rng(0)
    ).confidence_interval
    return Estimate(values.mean(axis=0), interval.low, interval.high, len(values))


def mean_curve(curves: Sequence[np.ndarray]) -> tuple[np.ndarray, Estimate]:
    """x, and the estimate of y there, as far as all the curves go. Each is [2, points]."""
    end = min(x[-1] for x, _ in curves)
    start = min(end, max(x[0] for x, _ in curves))
    grid = np.unique(np.concatenate([x for x, _ in curves]).clip(start, end))
    if len(grid) > _CURVE_POINTS:
        grid = np.linspace(start, end, _CURVE_POINTS)
    return grid, estimate([np.interp(grid, x, y) for x, y in curves])


def count_seeds(counts: Sequence[int]) -> str:
    """`1 seed`, `5 seeds` or `3 to 5 seeds`."""
    least, most = int(min(counts)), int(max(counts))
    return f"{least} to " * (least < most) + f"{most} seed" + "s" * (most > 1)
