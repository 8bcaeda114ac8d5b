"""Shares trials out among compiled programs and machines."""

import collections
from collections.abc import Sequence

from ldg_jax.sweeps.trial import Trial

RUNS_PER_DEVICE = 8


def packs(trials: Sequence[Trial], size: int) -> list[list[Trial]]:
    """Training runs in lists of at most `size` that share a program. An adaptation is alone."""
    groups = collections.defaultdict(list)
    for trial in trials:
        groups[trial.program or trial.name].append(trial)
    return [group[i : i + size] for group in groups.values() for i in range(0, len(group), size)]


def shard(trials: Sequence[Trial], index: int, count: int, pack: int | None) -> list[Trial]:
    """Every `count`th trial, or pack if a size is given. Adaptations go with their parents."""
    free = [trial for trial in trials if not trial.parent]
    units = packs(free, pack) if pack else [[trial] for trial in free]
    names = {trial.name for unit in units[index::count] for trial in unit}
    return [trial for trial in trials if (trial.parent or trial.name) in names]
