"""Sorts runs into groups that differ only in their seed, and names each by what sets it apart."""

import collections
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from ldg_jax import settings
from ldg_jax.analysis.records import Record

Item = TypeVar("Item")
Fields = Mapping[str, Any]


class Group(NamedTuple):
    """The seeds of one config."""

    env: str
    method: str
    """For adapted runs, the shift."""
    variant: str
    """The other fields that tell it from the groups beside it, such as `latent_size=3`."""
    state: str
    runs: list[Record]

    @property
    def label(self) -> str:
        """Its name in tables and legends."""
        return join(self.method, self.variant, self.state)


def join(*parts: str) -> str:
    """The parts that are not empty, between commas."""
    return ", ".join(filter(None, parts))


def bucket(items: Iterable[Item], key: Callable[[Item], Any]) -> dict[Any, list[Item]]:
    """The items by key, in the order in which the keys first come."""
    buckets = collections.defaultdict(list)
    for item in items:
        buckets[key(item)].append(item)
    return dict(buckets)


def _text(value: object) -> str:
    return settings.as_text(tuple(value) if isinstance(value, list) else value)


def describe(fields: Fields, names: Iterable[str]) -> str:
    """`name=value` for each of `names` that is set."""
    return join(*(f"{n}={_text(fields[n])}" for n in names if fields.get(n) is not None))


def bearing(fields: Fields) -> Fields:
    """The fields in which the seeds of one group agree."""
    return {n: value for n, value in fields.items() if n not in ("seed", "checkpoint_seconds")}


def differing(configs: Sequence[Fields]) -> list[str]:
    """The fields with more than one value. One that a config lacks does not count there."""
    names = dict.fromkeys(name for fields in configs for name in fields)
    return [n for n in names if len({_text(fields[n]) for fields in configs if n in fields}) > 1]


def _telling(configs: Sequence[Fields], known: list[str]) -> list[str]:
    """Enough fields to tell the configs apart, less those that follow from a method or preset."""

    def count(names: list[str]) -> int:
        return len({describe(fields, known + names) for fields in configs})

    chosen: list[str] = []
    for name in sorted(differing(list(map(bearing, configs))), key=lambda name: name != "preset"):
        if count([*chosen, name]) > count(chosen):
            chosen.append(name)
    return chosen


def _variants(configs: Sequence[Fields], names: list[str]) -> Callable[[Fields], str]:
    """Describes a config by `names`, less the values that most of the distinct `configs` share."""
    distinct = list({describe(fields, ["method", *names]): fields for fields in configs}.values())
    usual = {}
    for name in names:
        counts = collections.Counter(describe(fields, [name]) for fields in distinct)
        ((text, count),) = counts.most_common(1)
        if count > len(distinct) / 2 and "" not in counts:  # An unset field has no text either.
            usual[name] = text
    return lambda fields: describe(
        fields, (name for name in names if describe(fields, [name]) != usual.get(name))
    )


def _natural(text: str) -> list[Any]:
    """A key that puts history=5 before history=10."""
    return [float(p) if i % 2 else p for i, p in enumerate(re.split(r"(\d+(?:\.\d+)?)", text))]


def _collect(keyed: list[tuple[tuple[str, str, str], Record]]) -> list[Group]:
    groups = []
    for (env, method, variant, state), pairs in bucket(
        keyed, lambda p: (*p[0], p[1].state)
    ).items():
        seeds = bucket((run for _, run in pairs), lambda run: _text(run.fields.get("seed")))
        for first, *repeats in seeds.values():
            for run in repeats:
                run.problems.append(f"left out: it has the config and seed of {first.name}")
        runs = [seeds[seed][0] for seed in sorted(seeds, key=_natural)]
        groups.append(Group(env, method, variant, state, runs))
    return sorted(groups, key=lambda group: (group.env, _natural(group.label)))


def group_trained(records: Sequence[Record]) -> list[Group]:
    """The groups of training runs, by env."""
    keyed = []
    trained = [run for run in records if run.fields and not run.adapted]
    for env, runs in bucket(trained, lambda run: run.fields["env"]).items():
        configs = [run.fields for run in runs if run.state != "pretrained"]
        variant = _variants(configs, _telling(configs, ["method"]))
        keyed += [((env, run.fields["method"], variant(run.fields)), run) for run in runs]
    return _collect(keyed)


def group_adapted(records: Sequence[Record]) -> list[Group]:
    """The groups of adapted runs. A variant has one name in all envs, to be averaged over."""
    runs = [run for run in records if run.adapted]
    configs: list[Fields] = []
    for run in runs:
        source = re.sub(r"[-,]?seed=?\d+", "", run.fields["source"])
        configs.append(
            run.fields | {"source": source.replace(run.fields["env"], "ENV"), "shift": 0}
        )
    names = _telling(configs, ["env"])
    return _collect(
        [
            ((fields["env"], _shift(run.fields), describe(fields, names)), run)
            for fields, run in zip(configs, runs, strict=True)
        ]
    )


def _shift(fields: Fields) -> str:
    return str(fields.get("shift") or ("recorded" if fields.get("data") else "no shift"))
