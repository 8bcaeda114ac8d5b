"""The layout of a run directory, and its stored config."""

import importlib.metadata
import json
from collections.abc import Mapping
from typing import Any

import yaml
from etils import epath

from ldg_jax.errors import InputError
from ldg_jax.files import as_path, read_mapping, write_whole

FORMAT_VERSION = 3
"""Each version only adds to the one before: fields with defaults, and arrays that may be absent."""
_PACKAGES = ("ldg-jax", "jax", "flax", "optax", "orbax-checkpoint", "mujoco", "gymnasium", "numpy")
_BOOKKEEPING = ("format_version", "versions")


def package_versions(*others: str) -> dict[str, str]:
    """The versions of the packages that decide a result, and of any installed `others`."""
    found = {}
    for name in _PACKAGES + others:
        for distribution in importlib.metadata.distributions(name=name):
            found[name] = distribution.version
    return found


def check_format(version: object, source: object) -> None:
    """Refuses what a later release wrote."""
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{source} has format version {version}, and this release reads 1 to {FORMAT_VERSION}"
        )


def read_fields(path: epath.PathLike) -> dict[str, Any]:
    """The config fields in a YAML file, which may be another run's `config.yaml`."""
    return {name: value for name, value in read_mapping(path).items() if name not in _BOOKKEEPING}


def is_adaptation(fields: Mapping[str, Any]) -> bool:
    """Whether a stored config is that of `ldg adapt`, and not of a training run."""
    return "source" in fields


class RunDirectory:
    """Paths in a run directory, which need not exist yet."""

    def __init__(self, path: epath.PathLike) -> None:
        self.path = as_path(path)
        self.config = self.path / "config.yaml"
        self.metrics = self.path / "metrics.jsonl"
        self.tensorboard = self.path / "tensorboard"
        self.checkpoints = self.path / "checkpoints"
        self.policy = self.path / "policy" / "policy.npz"
        self.claims = self.path / "claims"
        self.teacher = self.path / "teacher"
        self.finished = self.path / "finished.json"

    def stored_fields(self) -> dict[str, Any] | None:
        """The config that the run began with, or None if there is no run here."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file, not a run directory")
        if self.config.exists():
            check_format(read_mapping(self.config).get("format_version"), self.config)
            return read_fields(self.config)
        for ours in (self.metrics, self.checkpoints, self.policy, self.finished):
            if ours.exists():
                raise InputError(
                    f"{self.path} holds {ours.name} but no config.yaml: use another workdir"
                )
        return None

    def store_fields(self, fields: Mapping[str, Any]) -> None:
        """Writes `config.yaml`."""
        contents = {"format_version": FORMAT_VERSION, **fields, "versions": package_versions()}
        text = yaml.safe_dump(contents, sort_keys=False, default_flow_style=None)
        write_whole(self.config, text.encode())

    def mark_finished(self, last_metrics: Mapping[str, Any]) -> None:
        """Records that all of the run is written. From then on it is never changed."""
        write_whole(self.finished, json.dumps(last_metrics).encode())
