"""A command whose flags are the fields of config classes."""

import dataclasses
import re
import textwrap
from collections.abc import Callable
from typing import Any

from absl import flags

from ldg_jax import settings
from ldg_jax.errors import InputError, unknown_name

_FLAG = re.compile(r"(?<=^--)[\w-]+")


@dataclasses.dataclass(frozen=True)
class Command:
    """`action` is called with the positional arguments and with the flags that were given."""

    name: str
    summary: str
    action: Callable[..., Any]
    flag_classes: tuple[type, ...]
    positionals: tuple[str, ...] = ()
    """Their names. A last one that ends in "..." takes one argument or more."""
    open_ended: bool = False
    """Whether other `--name=value` flags go to `action` as text, for it to check."""

    @property
    def fields(self) -> dict[str, settings.Setting]:
        """The flags, by name."""
        return {
            name: field
            for kind in self.flag_classes
            for name, field in settings.declared(kind).items()
        }

    def run(self, arguments: list[str]) -> None:
        """Parses `arguments`, and acts on them. `--dry-run` stands for `--dry_run`."""
        if "--help" in arguments or "-h" in arguments:
            print(self.help())
            return
        arguments = [_FLAG.sub(lambda name: name[0].replace("-", "_"), a) for a in arguments]
        # A registry of our own keeps out the flags that libraries define.
        registry, fields = flags.FlagValues(), self.fields
        others = {}
        if self.open_ended:
            pairs = {a: a[2:].split("=", 1) for a in arguments if a[:2] == "--" and "=" in a}
            others = {name: value for name, value in pairs.values() if name not in fields}
            arguments = [a for a in arguments if a not in pairs or pairs[a][0] in fields]
        for name, field in fields.items():
            define = flags.DEFINE_boolean if field.kind is bool else flags.DEFINE_string
            define(name, None, field.rules["meaning"], flag_values=registry)
        try:
            _, *positionals = registry([self.name, *arguments])
        except flags.UnrecognizedFlagError as error:
            raise unknown_name("flag", error.flagname, fields) from error
        except flags.Error as error:
            raise InputError(str(error)) from error
        surplus = len(positionals) - len(self.positionals)
        if surplus < 0 or (surplus and not "".join(self.positionals).endswith("...")):
            raise InputError(f"{self._usage()}, but got {' '.join(positionals) or 'no argument'}")
        given = {name: registry[name].value for name in fields if registry[name].present}
        self.action(*positionals, **others, **{n: fields[n].parse(given[n]) for n in given})

    def help(self) -> str:
        """The text of `--help`."""
        lines = [self._usage(), "", self.summary, ""]
        for name, field in self.fields.items():
            lines.append(f"  --{name}={settings.as_text(field.default)}")
            lines += textwrap.wrap(
                field.description, 100, initial_indent=" " * 6, subsequent_indent=" " * 6
            )
        return "\n".join(lines)

    def _usage(self) -> str:
        return " ".join(["usage: ldg", self.name, *self.positionals, "[--flag=value ...]"])
