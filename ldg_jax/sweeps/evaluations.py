"""The `eval:` section of a sweep file."""

from typing import Any, NamedTuple

from ldg_jax import settings
from ldg_jax.errors import InputError
from ldg_jax.evaluation.suite import EvalConfig, own_cells
from ldg_jax.methods.registry import get_method
from ldg_jax.sweeps.grid import Fields, listed, mappings
from ldg_jax.training.config import TrainConfig


class Entry(NamedTuple):
    """One evaluation, for each trial that it fits."""

    flags: Fields
    """As `ldg eval` has them, so that both give a result the same file name."""
    only: dict[str, list[Any]]
    """The values that a trial's fields must be among."""

    def misfit(self, config: TrainConfig) -> str | None:
        """Why it is not for this trial, or None if it is."""
        fields = settings.flatten(config)
        for name, values in self.only.items():
            if fields[name] not in values:
                return f"`only:` leaves out {name} {settings.as_text(fields[name])}"
        options = settings.assemble(EvalConfig, self.flags)
        try:
            options.check(config.world.task(), config.method, get_method(fields).privileged)
        except InputError as error:
            return str(error)
        return None

    def check_shifts(self, config: TrainConfig) -> None:
        """Raises if its shifts cannot be applied to this trial's task."""
        if "shift" in self.flags:
            own_cells(self.flags["shift"], config.world.task())


def read_entries(given: object) -> list[Entry]:
    """`given` is false, the options of one evaluation, or a list of those."""
    if given is False:
        return []
    complaint = "`eval:` must hold options of ldg eval, or a list of those, or be false"
    return [_entry(dict(options)) for options in mappings(given, complaint)]


def _entry(options: Fields) -> Entry:
    shift, only = options.pop("shift", None), options.pop("only", {})
    if not isinstance(only, dict):
        raise InputError("`only:` must hold fields, each with a list of values")
    flags = settings.parse(EvalConfig, options)
    settings.build(EvalConfig, flags)
    if shift is not None:
        flags["shift"] = ";".join(map(str, listed(shift)))
    return Entry(
        flags,
        {
            name: [settings.parse(TrainConfig, {name: value})[name] for value in listed(values)]
            for name, values in only.items()
        },
    )
