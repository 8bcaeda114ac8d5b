"""The errors that are reported to users in one line, without a traceback."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """What the user asked for cannot be done. The message names the cause."""


class TrainingDiverged(RuntimeError):
    """The weights stopped being finite."""


def unknown_name(kind: str, name: object, valid: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the nearest valid one."""
    names = list(valid)
    nearest = difflib.get_close_matches(str(name).lower(), names, n=1, cutoff=0.5)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(names)}"
    return InputError(f"unknown {kind} {name!r}: {hint}")


def missing_extra(feature: str, extra: str) -> InputError:
    """The error for an optional dependency that is not installed."""
    return InputError(f"{feature} needs an extra: run `pip install '.[{extra}]'` in the checkout")
