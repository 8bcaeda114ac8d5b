"""The file that a command is to write."""

from collections.abc import Sequence

from etils import epath

from ldg_jax.errors import InputError
from ldg_jax.files import as_path


def checked_output(output: epath.PathLike, suffixes: Sequence[str]) -> epath.Path:
    """Refuses, before any work is done, a path that is not for a file of this kind."""
    path = as_path(output)
    if path.suffix.lower() not in suffixes:
        raise InputError(f"output must end in {' or '.join(suffixes)}, not {str(output)!r}")
    if path.is_dir():
        raise InputError(f"output {path} is a directory")
    return path
