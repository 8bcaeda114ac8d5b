"""Expands a sweep file into checked trials."""

import itertools
import math
import urllib.parse
from typing import Any, NamedTuple

from etils import epath

from ldg_jax import settings
from ldg_jax.errors import InputError
from ldg_jax.evaluation.suite import EvalConfig
from ldg_jax.runs.directory import read_fields
from ldg_jax.training.config import TrainConfig
from ldg_jax.training.presets import resolve

MAX_TRIALS = 10_000


class Trial(NamedTuple):
    """One run of a sweep."""

    name: str
    """Its directory, made of its values in the grid, so that it survives edits to the grid."""
    fields: dict[str, Any]
    evaluation: dict[str, Any] | None
    """The options of `ldg eval`, or None to only train."""


def read_trials(path: epath.PathLike) -> list[Trial]:
    """Every trial of the file. If one of them could not start, this raises."""
    shared = read_fields(path)
    grid, evaluation = shared.pop("grid", None), shared.pop("eval", {})
    if not isinstance(grid, dict) or not grid:
        raise InputError(f"{path} needs a `grid:` of fields, each with a list of values")
    if evaluation is not False and not isinstance(evaluation, dict):
        raise InputError(f"`eval:` in {path} must hold options of ldg eval, or be false")
    options = None if evaluation is False else settings.parse(EvalConfig, evaluation)
    settings.build(EvalConfig, options or {})

    axes = {name: _axis(name, values, shared) for name, values in grid.items()}
    if (count := math.prod(map(len, axes.values()))) > MAX_TRIALS:
        raise InputError(f"the grid has {count:,} trials, and the limit is {MAX_TRIALS:,}")
    shared, trials = settings.parse(TrainConfig, shared), []
    for values in itertools.product(*axes.values()):
        point = dict(zip(axes, values, strict=True))
        name = ",".join(f"{field}={_in_a_name(value)}" for field, value in sorted(point.items()))
        try:
            resolve(shared | point, backend="cpu")
        except InputError as error:
            raise InputError(f"trial {name}: {error}") from error
        trials.append(Trial(name, shared | point, options))
    return trials


def _axis(name: str, values: object, shared: dict[str, Any]) -> list[Any]:
    if name in shared:
        raise InputError(f"{name} is given both in the grid and outside it")
    if not isinstance(values, list) or not values:
        raise InputError(f"{name} in the grid needs a list of values, such as [1, 2]")
    parsed = [settings.parse(TrainConfig, {name: value})[name] for value in values]
    if len(set(parsed)) < len(parsed):
        raise InputError(f"{name} in the grid lists a value twice")
    return parsed


def _in_a_name(value: object) -> str:
    return urllib.parse.quote(settings.as_text(value).replace(",", "_"), safe="+")
