"""Reads a sweep file into checked trials."""

import collections
import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
from etils import epath

from ldg_jax import settings
from ldg_jax.adaptation.config import AdaptConfig
from ldg_jax.adaptation.job import plan
from ldg_jax.errors import InputError
from ldg_jax.methods.registry import get_method
from ldg_jax.policy.policy import Policy
from ldg_jax.policy.storage import load_policy
from ldg_jax.runs.directory import read_fields
from ldg_jax.sweeps.evaluations import Entry, read_entries
from ldg_jax.sweeps.grid import Fields, check_count, expand, listed, name_of, shortened
from ldg_jax.sweeps.trial import Trial
from ldg_jax.training.config import TrainConfig, parse_fields, traced_fields
from ldg_jax.training.presets import resolve


class Sweep(NamedTuple):
    """What a sweep file asks for."""

    trials: list[Trial]
    report: Fields | None
    """The options of `ldg report`, or None for no report."""


def read_sweep(path: epath.PathLike) -> Sweep:
    """Every trial of the file. If one of them could not start, this raises."""
    training = read_fields(path)
    report = _report_options(training.pop("report", {}))
    adapting = training.pop("adapt", None)
    if not isinstance(adapting, dict | None):
        raise InputError("`adapt:` must hold fields of ldg adapt")
    if adapting and "source" in adapting:
        if training:
            raise InputError(f"with a source nothing is trained: leave out {next(iter(training))}")
        trials = _adaptations(adapting, [])
    elif not (training.get("grid") or training.get("combinations")):
        raise InputError(f"{path} needs a `grid:` of fields, each with a list of values")
    else:
        trained = _training_runs(training)
        trials = [trial for trial, _ in trained]
        trials += [] if adapting is None else _adaptations(adapting, trained)
    for name, count in collections.Counter(trial.name for trial in trials).items():
        if count > 1:
            raise InputError(f"the trial {name} is listed twice")
    return Sweep(trials, report)


@contextlib.contextmanager
def _naming(trial: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"trial {trial}: {error}") from error


def _training_runs(section: Fields) -> list[tuple[Trial, TrainConfig]]:
    entries = read_entries(section.pop("eval", {}))
    fixed, points = expand(section)
    runs = []
    for point in points:
        fields = parse_fields(fixed | point)
        name = shortened(name_of({field: fields[field] for field in point})) or "default"
        with _naming(name):
            config = resolve(fields, backend="cpu")
            evaluations = _evaluations(entries, config)
        traced = traced_fields(config)
        program = repr(sorted(item for item in fields.items() if item[0] not in traced))
        runs.append((Trial(name, fields, evaluations, program), config))
    for entry in entries:
        if not any(entry.flags in trial.evaluations for trial, _ in runs):
            raise InputError(f"an entry of `eval:` fits no trial: {entry.misfit(runs[0][1])}")
    return runs


def _evaluations(entries: list[Entry], config: TrainConfig) -> tuple[Fields, ...]:
    fitting = [entry for entry in entries if not entry.misfit(config)]
    if entries and not fitting:
        raise InputError(f"no entry of `eval:` fits: {entries[0].misfit(config)}")
    for entry in fitting:
        entry.check_shifts(config)
    return tuple(entry.flags for entry in fitting)


def _adaptations(section: Fields, trained: list[tuple[Trial, TrainConfig]]) -> list[Trial]:
    sources = [str(source) for source in listed(section.pop("source", []))]
    if not sources and not trained:
        raise InputError("`source:` needs at least one run, or pretrained:ENV")
    fixed, points = expand(section)
    check_count(len(trained) + len(points) * len(sources or trained))
    variants = []
    for point in points:
        fields = settings.parse(AdaptConfig, fixed | point)
        variants.append((name_of({f: fields[f] for f in point}, "adapt.") or "adapt", fields))

    def of(name: str, policy: Policy | None, **origin: Any) -> Iterator[Trial]:
        for suffix, fields in variants:
            trial = Trial(shortened(f"{name},{suffix}"), fields, **origin)
            if policy:
                with _naming(trial.name):
                    plan(policy, fields)
            yield trial

    trials: list[Trial] = []
    checked = set()
    for source in sources:
        trials += of(name_of({"source": source}), load_policy(source), source=source)
    for parent, config in trained:
        policy = None if parent.program in checked else _untrained(config)
        trials += of(parent.name, policy, parent=parent.name)
        checked.add(parent.program)
    return trials


def _untrained(config: TrainConfig) -> Policy:
    """The policy that a run will give, with only the shapes of its weights."""
    fields = settings.flatten(config)
    agent = get_method(fields).agent()
    return Policy(fields, jax.eval_shape(lambda: agent.init(jax.random.key(0))))


def _report_options(given: Any) -> Fields | None:
    if given is False:
        return None
    if not isinstance(given, dict):
        raise InputError("`report:` must hold options of ldg report, or be false")
    if not given:
        return {}
    from ldg_jax.analysis.report import ReportConfig  # Its plotting libraries are slow to import.

    return settings.parse(ReportConfig, given)
