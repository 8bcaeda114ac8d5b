"""Whole-file reads and writes that suit both a disk and an object store."""

import os

import fsspec.config
import yaml
from etils import epath

from ldg_jax.errors import InputError

# gcsfs would otherwise keep a listing for ever, and never see what another process writes.
fsspec.config.conf.setdefault("gcs", {}).setdefault("use_listings_cache", False)


def is_local(path: epath.Path) -> bool:
    """Whether `path` is on a file system, and not in a bucket."""
    return "://" not in os.fspath(path)


def as_path(name: epath.PathLike) -> epath.Path:
    """A path that a user gave. After `--flag=`, a shell leaves `~` as it is."""
    path = epath.Path(name)
    return path.expanduser() if is_local(path) else path


def write_whole(path: epath.Path, data: bytes) -> None:
    """Replaces `path`, so that a reader or a crash sees either the old contents or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not is_local(path):  # An object appears only once it is complete.
        path.write_bytes(data)
        return
    draft = path.with_name(f".{path.name}.draft")
    try:
        with open(draft, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error


class _UniqueKeyLoader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.YAMLError(
                    f"{key.value!r} is given twice, on line {key.start_mark.line + 1}"
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_mapping(path: epath.PathLike) -> dict:
    """A YAML file of `name: value` lines."""
    try:
        contents = yaml.load(as_path(path).read_bytes(), _UniqueKeyLoader)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(contents, dict | None):
        raise InputError(f"{path} must hold `name: value` lines")
    return contents or {}
