"""Blueprints: all that defines a robot's task, in a form that outlives the files it came from.

A config names one by its `robot_id`. Reading the files, a run or a policy makes it known here.
"""

import dataclasses
import functools
import hashlib
import importlib.util
import inspect
import io
import json
import os
import pathlib
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import mujoco

from ldg_jax.envs.robots.config import build_robot_config
from ldg_jax.envs.robots.packing import compiling, pack_model
from ldg_jax.errors import InputError
from ldg_jax.files import read_mapping

_PACKAGE = "package://"
_MODEL, _ABOUT = "model.xml", "robot.json"
_KNOWN: dict[str, "Blueprint"] = {}


class MissingFile(InputError):
    """A robot's YAML or MJCF file is not there."""


@dataclasses.dataclass(frozen=True)
class Blueprint:
    """A robot's description and its model."""

    description: Mapping[str, Any]
    """The fields of a `RobotConfig`."""
    files: Mapping[str, str]
    """The SHA-256 of each file that it came from."""
    xml: str

    @functools.cached_property
    def id(self) -> str:
        """Differs with the contents. The letter keeps YAML from reading it as a number."""
        return "r" + hashlib.sha256(json.dumps(dataclasses.astuple(self)).encode()).hexdigest()[:15]

    def to_bytes(self) -> bytes:
        """A zip archive of the model and the description."""
        about, file = {"description": self.description, "files": self.files}, io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:
            for name, text in {_MODEL: self.xml, _ABOUT: json.dumps(about, indent=1)}.items():
                archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
        return file.getvalue()

    def changed_files(self, earlier: "Blueprint") -> list[str]:
        """The files that the `earlier` blueprint did not come from, under any name."""
        return [name for name, digest in self.files.items() if digest not in earlier.files.values()]


def known_blueprint(robot_id: str | None) -> Blueprint | None:
    """The blueprint with this id, if this process has read it."""
    return _KNOWN.get(robot_id or "")


def restore_blueprint(data: bytes, robot_id: str, source: object) -> Blueprint:
    """The inverse of `Blueprint.to_bytes`, for `data` from `source`."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            found = Blueprint(**json.loads(archive.read(_ABOUT)), xml=archive.read(_MODEL).decode())
    except (zipfile.BadZipFile, zlib.error, KeyError, TypeError, ValueError) as error:
        raise InputError(f"the robot in {source} is damaged") from error
    if found.id != robot_id:
        raise InputError(f"the robot in {source} is not the one that its config names")
    return _KNOWN.setdefault(found.id, found)


def read_blueprint(source: str | type) -> Blueprint:
    """From an MJCF file, a YAML file, or a class with a `description`, as they are now."""
    if isinstance(source, type):
        description = source.description  # type: ignore[attr-defined]
        try:
            origin = pathlib.Path(inspect.getfile(source))
        except (OSError, TypeError):  # A notebook's class has no file.
            origin = pathlib.Path(source.__name__)
    else:
        origin = _existing(locate(source))
        is_yaml = origin.suffix.lower() in (".yaml", ".yml")
        description = read_mapping(origin) if is_yaml else {"model": origin.name}
    config = build_robot_config(description)
    model = _existing(origin.parent / locate(config.model))
    with compiling(str(model)):
        mujoco.MjSpec.from_file(str(model))  # It names a fault better than the next line does.
        paths = [origin, *map(pathlib.Path, sorted(mujoco.mju_getXMLDependencies(str(model))))]
    files = {
        os.path.relpath(path, origin.parent): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in paths
        if path.is_file()
    }
    xml = _packed(os.path.abspath(model), tuple(files.values()))
    found = Blueprint(dataclasses.asdict(config), files, xml)
    return _KNOWN.setdefault(found.id, found)


def locate(name: str) -> pathlib.Path:
    """A path, or `package://NAME/...` for a file of an installed Python package."""
    if not name.startswith(_PACKAGE):
        return pathlib.Path(os.path.expanduser(name))
    package, _, rest = name.removeprefix(_PACKAGE).partition("/")
    spec = importlib.util.find_spec(package) if package.isidentifier() else None
    if spec is None or not spec.submodule_search_locations:
        raise InputError(f"{name} needs the package {package}, which is not installed")
    return pathlib.Path(spec.submodule_search_locations[0], rest)


@functools.lru_cache(maxsize=8)  # Meshes take seconds, and a run's config is built several times.
def _packed(path: str, digests: tuple[str, ...]) -> str:
    return pack_model(path)


def _existing(path: pathlib.Path) -> pathlib.Path:
    if not path.is_file():
        raise MissingFile(f"there is no robot file at {path}")
    return path
