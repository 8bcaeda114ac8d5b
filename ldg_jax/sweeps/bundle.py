"""Gathers what a cloud job needs into one folder: this package, and the user's own files."""

import importlib.metadata
import os
import pathlib
import re
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterator, Sequence

from etils import epath

from ldg_jax.envs.make import EnvConfig
from ldg_jax.envs.robots.blueprint import known_blueprint
from ldg_jax.errors import InputError
from ldg_jax.files import is_local
from ldg_jax.plugins import is_plugin
from ldg_jax.runs.directory import RunDirectory
from ldg_jax.sweeps.trial import Trial

SWEEP, REQUIREMENTS, CONSTRAINTS = "ldg_sweep.yaml", "ldg_requirements.txt", "ldg_constraints.txt"

_PLUGIN_FIELDS = ("method", "encoder", "env")
_PATH_FIELDS = ("teacher", "source", "data", "source_data", "backgrounds")
_INSTALLED = "package://"
_MAX_BYTES = 2**30


def write_bundle(folder: pathlib.Path, file: str, trials: Sequence[Trial], extra: str) -> None:
    """Fills `folder`, which becomes the job's working directory."""
    files = _own_files(trials) | _module_files("ldg_jax")
    if (size := sum(path.stat().st_size for path in files.values())) > _MAX_BYTES:
        raise InputError(
            f"the job's files take {size / 1e9:.1f} GB: launch from a folder that holds only your "
            "code, or have git ignore the rest"
        )
    for place, path in files.items():
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / place)
    extras = {extra, *(trial.fields.get("engine", "") for trial in trials)}
    own = ["-r requirements.txt"] * (pathlib.Path("requirements.txt") in files)
    installed = {one.name for one in importlib.metadata.distributions()} - {None}
    version = importlib.metadata.version("ldg-jax")
    texts = {
        SWEEP: epath.Path(file).read_text(),
        REQUIREMENTS: "\n".join([*_requirements(extras), *own]),
        CONSTRAINTS: "\n".join(
            f"{name}=={importlib.metadata.version(name)}" for name in sorted(installed)
        ),
        "ldg_jax.dist-info/METADATA": f"Name: ldg-jax\nVersion: {version}",
        ".skyignore": "",  # Without one, SkyPilot leaves out all that git ignores, such as runs/.
    }
    for name, text in texts.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text + "\n", encoding="utf-8")


def _requirements(extras: set[str]) -> Iterator[str]:
    # A checkout's installed metadata is only as new as its last install.
    checkout = pathlib.Path(__file__).parents[2] / "pyproject.toml"
    project = tomllib.loads(checkout.read_text("utf-8") if checkout.exists() else "").get(
        "project", {}
    )
    if project.get("name") == "ldg-jax":
        yield from project["dependencies"]
        for extra in sorted(extras):
            yield from project["optional-dependencies"].get(extra, [])
        return
    for line in importlib.metadata.requires("ldg-jax") or []:
        optional = re.fullmatch(r"(.*); extra == ['\"](.*)['\"]", line)
        if not optional or optional[2] in extras:
            yield optional[1] if optional else line


def _texts(trial: Trial) -> Iterator[tuple[str, str]]:
    """Each field that holds text, with the folders of backgrounds that shifts name."""
    for fields in (trial.fields, {"source": trial.source}, *trial.evaluations):
        yield from ((name, value) for name, value in fields.items() if isinstance(value, str))
        for folder in re.findall(r"backgrounds\s*:([^,;]+)", fields.get("shift") or ""):
            yield "backgrounds", folder.strip()


def _own_files(trials: Sequence[Trial]) -> dict[pathlib.Path, pathlib.Path]:
    """The user's files that the trials need, by their place in the bundle."""
    modules: dict[pathlib.Path, pathlib.Path] = {}
    paths: list[pathlib.Path] = []
    for field, value in {item for trial in trials for item in _texts(trial)}:
        if field in _PLUGIN_FIELDS and is_plugin(value):
            modules |= _module_files(re.split("[.:]", value)[0])
        elif field == "env":
            paths += _robot_files(value)
        elif field in _PATH_FIELDS and is_local(epath.Path(value)):
            run = RunDirectory(value)
            parts = (run.policy, run.config) if run.policy.exists() else (run.path,)
            paths += [_inside(path) for part in parts for path in _walk(pathlib.Path(part))]
    if paths:
        paths += _walk(pathlib.Path("requirements.txt"))
    if modules:  # They may import their neighbours, and read any file.
        paths += _project_files()
    return {path: path for path in paths} | modules


def _robot_files(env: str) -> list[pathlib.Path]:
    """The description, the model, and the meshes and other files that it names."""
    robot = known_blueprint(EnvConfig(env=env).robot_id)
    if robot is None or env.startswith(_INSTALLED):
        return []
    model, folder = robot.description["model"], pathlib.Path(env).expanduser().parent
    if model.startswith(_INSTALLED):
        return [_inside(pathlib.Path(env).expanduser())]
    names = [os.path.expanduser(model), *robot.files]
    return [_inside(folder / name) for name in names]


def _inside(path: pathlib.Path) -> pathlib.Path:
    path = pathlib.Path(os.path.normpath(path))
    if path.is_absolute() or ".." in path.parts:
        raise InputError(
            f"{path} cannot travel with the job: name it by a relative path that stays inside the "
            "working directory"
        )
    return path


def _module_files(name: str) -> dict[pathlib.Path, pathlib.Path]:
    module = sys.modules[name]
    roots = map(pathlib.Path, getattr(module, "__path__", None) or [str(module.__file__)])
    return {path.relative_to(root.parent): path for root in roots for path in _walk(root)}


def _project_files() -> list[pathlib.Path]:
    """The working directory, less what git ignores, hidden files, environments and runs."""
    command = [
        "git",
        "ls-files",
        "-z",
        "--others",
        "--ignored",
        "--exclude-standard",
        "--directory",
    ]
    listed = subprocess.run(command, capture_output=True).stdout if shutil.which("git") else b""
    ignored = {pathlib.Path(os.fsdecode(name)) for name in listed.split(b"\0") if name}
    return list(_walk(pathlib.Path(), frozenset({pathlib.Path("runs"), *ignored})))


def _walk(path: pathlib.Path, ignored: frozenset = frozenset()) -> Iterator[pathlib.Path]:
    if path.is_file():
        yield path
    elif path.is_dir() and not any((path / mark).exists() for mark in ("pyvenv.cfg", "conda-meta")):
        for child in sorted(path.iterdir()):
            loops = child.is_symlink() and path.resolve().is_relative_to(child.resolve())
            if not (child.name.startswith((".", "__pycache__")) or child in ignored or loops):
                yield from _walk(child, ignored)
