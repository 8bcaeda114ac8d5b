"""Multiplies out the `grid:` and the `combinations:` of one section of a sweep file."""

import hashlib
import itertools
import math
import urllib.parse
from collections.abc import Mapping
from typing import Any

from ldg_jax import settings
from ldg_jax.errors import InputError

MAX_TRIALS = 10_000
_LONGEST_NAME = 240
"""File names hold 255 bytes, and a draft's is longer than its file's."""

Fields = dict[str, Any]


def expand(section: Mapping[str, Any]) -> tuple[Fields, list[Fields]]:
    """The section's fixed fields, and each of its combinations at each point of its grid."""
    fixed = dict(section)
    grid, combinations = fixed.pop("grid", {}), fixed.pop("combinations", [{}])
    if not isinstance(grid, dict):
        raise InputError("`grid:` must hold fields, each with a list of values")
    combinations = mappings(combinations, "`combinations:` must be a list of sets of fields")
    for name, values in grid.items():
        if any(name in others for others in (fixed, *combinations)):
            raise InputError(f"{name} is given both in the grid and outside it")
        if not isinstance(values, list) or not values:
            raise InputError(f"{name} in the grid needs a list of values, such as [1, 2]")
    check_count(len(combinations) * math.prod(map(len, grid.values())))
    return fixed, [
        combination | dict(zip(grid, values, strict=True))
        for combination in combinations
        for values in itertools.product(*grid.values())
    ]


def listed(given: object) -> list:
    """One value or a list of them, as a list."""
    return given if isinstance(given, list) else [given]


def mappings(given: object, complaint: str) -> list[Fields]:
    """One mapping or a list of them, as a list."""
    entries = listed(given)
    if not entries or not all(isinstance(entry, dict) for entry in entries):
        raise InputError(complaint)
    return entries


def check_count(trials: int) -> None:
    """Refuses a sweep that is too large."""
    if trials > MAX_TRIALS:
        raise InputError(f"the sweep has {trials:,} trials, and the limit is {MAX_TRIALS:,}")


def name_of(point: Mapping[str, Any], prefix: str = "") -> str:
    """`env=ant,seed=0`. Whatever the values are, it is a plain file name."""
    pairs = sorted((prefix + str(field), settings.as_text(v)) for field, v in point.items())
    return ",".join(
        "=".join(urllib.parse.quote(text.replace(",", "_"), safe="+") for text in pair)
        for pair in pairs
    )


def shortened(name: str) -> str:
    """The name, or if it is too long for a file, its start and a digest of it."""
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[: _LONGEST_NAME - 13]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"
