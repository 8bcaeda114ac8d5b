"""Finds the task that `env` names, where that is a file or a user's class."""

import functools
import pathlib

from ldg_jax.envs.robots.blueprint import known_blueprint, read_blueprint
from ldg_jax.envs.robots.robot import Robot
from ldg_jax.envs.task import Task
from ldg_jax.errors import InputError
from ldg_jax.plugins import is_plugin, load_plugin

MARKS = "./:"
"""One of these is in every path and class name, and in no built-in task's name."""


def _kind(env: str) -> type[Task]:
    return load_plugin(env, Task) if is_plugin(env) else Robot


def identify(env: str, robot_id: str | None = None) -> str | None:
    """The id of the blueprint, which is read if need be. None for a task that is no `Robot`."""
    if known_blueprint(robot_id):
        return robot_id
    if not issubclass(kind := _kind(env), Robot):
        return None
    found = read_blueprint(kind if is_plugin(env) else env).id
    if robot_id not in (None, found):
        raise InputError(f"{env} is no longer the robot {robot_id}")
    return found


@functools.cache  # Compiled programs are looked up by their task.
def own_task(env: str, robot_id: str | None) -> Task:
    """The task of a file or a class, once `identify` has given its `robot_id`."""
    kind, blueprint = _kind(env), known_blueprint(robot_id)
    if blueprint and issubclass(kind, Robot):
        return kind(pathlib.PurePath(env).name, blueprint)
    task = kind()
    task.name = env
    for needed in ("observation_size", "action_size", "control_period"):
        if not hasattr(task, needed):
            raise InputError(f"{env} must set {needed}, or be a subclass of Robot")
    return task
