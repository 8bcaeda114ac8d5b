"""A run's own copy of a user's robot."""

from collections.abc import Mapping
from typing import Any

from ldg_jax.envs.make import EnvConfig
from ldg_jax.envs.robots.blueprint import (
    MissingFile,
    known_blueprint,
    restore_blueprint,
)
from ldg_jax.envs.robots.loading import identify
from ldg_jax.envs.tasks import TASKS
from ldg_jax.errors import InputError
from ldg_jax.files import write_whole
from ldg_jax.plugins import is_plugin
from ldg_jax.runs.directory import RunDirectory

_FILE = "robot.zip"


def check_engine(world: EnvConfig) -> None:
    """Raises if the engine lacks something that a user's model needs."""
    if world.env not in TASKS:
        world.simulator()


def store(run: RunDirectory, world: EnvConfig) -> None:
    """Writes the copy, if `world` has a robot."""
    if robot := known_blueprint(world.robot_id):
        write_whole(run.path / _FILE, robot.to_bytes())


def restore(run: RunDirectory, stored: Mapping[str, Any]) -> None:
    """Reads the copy that the `stored` config names."""
    if stored.get("robot_id") and (run.path / _FILE).exists():
        restore_blueprint((run.path / _FILE).read_bytes(), stored["robot_id"], run.path / _FILE)


def matched(
    run: RunDirectory, stored: Mapping[str, Any], given: Mapping[str, Any]
) -> dict[str, Any]:
    """`given`, less an `env` that is the run's robot. Raises if the robot's files have changed."""
    given = {name: value for name, value in given.items() if name != "robot_id"}
    earlier, env = known_blueprint(stored["robot_id"]), given.get("env", "")
    another = env != stored["env"] and (is_plugin(env) or is_plugin(stored["env"]))
    if earlier is None or not env or env in TASKS or another:
        return given
    try:
        present = known_blueprint(identify(env))
    except MissingFile:
        if env != stored["env"]:
            raise
        present = earlier
    if present and (changed := present.changed_files(earlier)):
        if env != stored["env"] and len(changed) == len(present.files):
            return given  # Another robot altogether.
        raise InputError(
            f"{', '.join(changed)} changed since {run.path} began: leave out env and give "
            f"--workdir to resume with the robot as it was, or give another workdir"
        )
    return {name: value for name, value in given.items() if name != "env"}
