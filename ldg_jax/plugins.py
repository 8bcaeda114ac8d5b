"""Users' own classes, named as `module:Class`."""

import importlib
import os
import re
import sys
from typing import TypeVar

from ldg_jax.errors import InputError

Base = TypeVar("Base")

_NAME = re.compile(r"(\w+(?:\.\w+)*):(\w+)")


def is_plugin(name: str) -> bool:
    """Whether `name` has the form `module:Class`."""
    return bool(_NAME.fullmatch(name))


def load_plugin(name: str, base: type[Base]) -> type[Base]:
    """The subclass of `base` called `name`, from an installed module or the working directory."""
    if not is_plugin(name):
        raise InputError(f"{name!r} must name a class as module:Class")
    module, _, attribute = name.partition(":")
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())  # Last, so that a stray file shadows nothing.
    importlib.invalidate_caches()
    try:
        found = getattr(importlib.import_module(module), attribute, None)
    except ImportError as error:
        raise InputError(
            f"cannot import {name}: {error}. Install it, or work in the folder that holds it"
        ) from error
    if found is None:
        raise InputError(f"the module {module} has no {attribute}")
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{name} must be a subclass of {base.__module__}.{base.__name__}")
    return found
