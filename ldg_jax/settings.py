"""Config fields: their declaration, their parsing, and the flat view that users see.

Configs are nested frozen dataclasses. Flags, YAML files and keyword arguments all address a field
by its own name, which is unique across the nest.
"""

import dataclasses
import inspect
import math
import types
import typing
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from ldg_jax.errors import InputError, unknown_name

Config = TypeVar("Config")

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def setting(
    default: Any,
    meaning: str,
    *,
    low: float = -math.inf,
    above: float = -math.inf,
    high: float = math.inf,
    choices: Sequence[str] = (),
    marks: str = "",
    traced: bool = False,
) -> Any:
    """Declares a field.

    Numbers must lie in [low, high] and exceed `above`. Text must be among any `choices`, unless it
    holds one of the characters in `marks`, as a path or a plugin's name does. A `traced` number
    changes no shape, so runs that differ in it can share a compiled program.
    """
    rules = {"meaning": meaning, "low": low, "above": above, "high": high, "choices": choices}
    rules |= {"marks": marks, "traced": traced}
    return dataclasses.field(default=default, metadata=rules)


class Setting(NamedTuple):
    """One declared field."""

    name: str
    kind: Any
    default: Any
    rules: Mapping[str, Any]

    @property
    def description(self) -> str:
        """The meaning, and the choices if there are any."""
        choices = self.rules["choices"]
        return self.rules["meaning"] + f" One of {', '.join(choices)}." * bool(choices)

    def parse(self, value: object) -> Any:
        """Turns text, or a Python value, into a checked value of the field's type."""
        kind = self.kind
        if isinstance(kind, types.UnionType):
            if value is None or str(value).lower() in ("none", "null"):
                return None
            kind = typing.get_args(kind)[0]
        if typing.get_origin(kind) is not tuple:
            return self._scalar(kind, value)
        items = value if isinstance(value, list | tuple) else str(value).strip("[]()").split(",")
        if not items:
            raise InputError(f"{self.name} needs at least one value")
        return tuple(self._scalar(typing.get_args(kind)[0], item) for item in items)

    def _scalar(self, kind: type, value: object) -> Any:
        text = str(value).strip()
        if kind is str:
            choices = self.rules["choices"]
            if not choices or set(text) & set(self.rules["marks"]):
                return text
            if text.lower() not in choices:
                raise unknown_name(self.name, text, choices)
            return text.lower()
        if kind is bool:
            if text.lower() not in _BOOLEANS:
                raise InputError(f"{self.name} must be true or false, not {text!r}")
            return _BOOLEANS[text.lower()]
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not math.isfinite(number) or (kind is int and not number.is_integer()):
            wanted = "a whole number" if kind is int else "a number"
            raise InputError(f"{self.name} must be {wanted}, not {text!r}")
        for rule, words, broken in (
            ("low", "at least", number < self.rules["low"]),
            ("above", "more than", number <= self.rules["above"]),
            ("high", "at most", number > self.rules["high"]),
        ):
            if broken:
                raise InputError(f"{self.name} must be {words} {self.rules[rule]:,}, not {text}")
        return kind(number)


def as_text(value: object) -> str:
    """A value as it is typed after a flag."""
    if isinstance(value, tuple):
        return ",".join(map(as_text, value))
    return value if isinstance(value, str) else str(value).lower().removesuffix(".0")


def _members(config_type: Any) -> Iterator[tuple[dataclasses.Field, Any]]:
    """The declared fields and the nested configs of any dataclass, a Flax module included."""
    hints: dict[str, Any] = {}
    for base in reversed(config_type.__mro__):
        hints |= inspect.get_annotations(base, eval_str=True)
    for field in dataclasses.fields(config_type):
        nested = field.default_factory is hints[field.name] and dataclasses.is_dataclass(
            field.default_factory
        )
        if nested or "meaning" in field.metadata:
            yield field, hints[field.name]


def declared(config_type: Any) -> dict[str, Setting]:
    """Every field of a config class and of the classes nested in it, by name."""
    found: dict[str, Setting] = {}
    for field, kind in _members(config_type):
        if dataclasses.is_dataclass(kind):
            found |= declared(kind)
        else:
            found[field.name] = Setting(field.name, kind, field.default, field.metadata)
    return found


def parse(
    config_type: Any, values: Mapping[str, object], more: Mapping[str, Setting] | None = None
) -> dict[str, Any]:
    """Checks flat `values` against a config class and any `more` fields, and gives them types."""
    fields = declared(config_type) | dict(more or {})
    for name in values:
        if name not in fields:
            raise unknown_name("field", name, fields)
    return {name: fields[name].parse(value) for name, value in values.items()}


def pick(config_type: Any, values: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `values` that are fields of a config class."""
    return {name: values[name] for name in declared(config_type) if name in values}


def build(config_type: type[Config], values: Mapping[str, object]) -> Config:
    """Makes a config from flat `values`. The other fields keep their defaults."""
    return assemble(config_type, parse(config_type, values))


def assemble(config_type: Any, values: Mapping[str, Any], **others: Any) -> Any:
    """As `build`, for values that need no parsing. Those that are not its fields are ignored."""
    members = {
        field.name: assemble(kind, values) if dataclasses.is_dataclass(kind) else values[field.name]
        for field, kind in _members(config_type)
        if dataclasses.is_dataclass(kind) or field.name in values
    }
    return config_type(**members, **others)


def flatten(config: Any) -> dict[str, Any]:
    """The inverse of `build`. A field that holds a dict gives its entries."""
    flat: dict[str, Any] = {}
    for field in dataclasses.fields(config):
        value = getattr(config, field.name)
        if dataclasses.is_dataclass(value):
            value = flatten(value)
        flat |= value if isinstance(value, dict) else {field.name: value}
    return flat
