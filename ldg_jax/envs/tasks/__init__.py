"""The benchmark tasks, by name."""

from ldg_jax.envs.task import Task
from ldg_jax.envs.tasks.ant import Ant
from ldg_jax.envs.tasks.halfcheetah import HalfCheetah
from ldg_jax.envs.tasks.hopper import Hopper
from ldg_jax.envs.tasks.walker2d import Walker2d
from ldg_jax.errors import InputError, unknown_name

TASKS: dict[str, type[Task]] = {task.name: task for task in (Hopper, Walker2d, HalfCheetah, Ant)}


def get_task(name: str, ankle_limit: bool = False) -> Task:
    """The task called `name`."""
    if name not in TASKS:
        raise unknown_name("env", name, TASKS)
    if not ankle_limit:
        return TASKS[name]()
    if name != Walker2d.name:
        raise InputError(f"ankle_limit is for walker2d, not {name}")
    return Walker2d(ankle_limit=True)
