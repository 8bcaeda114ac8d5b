"""The tasks, by name."""

import functools

from ldg_jax.envs.task import Task
from ldg_jax.envs.tasks.ant import Ant
from ldg_jax.envs.tasks.ball_in_cup import BallInCupCatch
from ldg_jax.envs.tasks.cartpole import CartpoleBalance, CartpoleSwingup
from ldg_jax.envs.tasks.cheetah import CheetahRun
from ldg_jax.envs.tasks.finger import FingerSpin, FingerTurnEasy
from ldg_jax.envs.tasks.halfcheetah import HalfCheetah
from ldg_jax.envs.tasks.hopper import Hopper
from ldg_jax.envs.tasks.reach import Reach
from ldg_jax.envs.tasks.reacher import ReacherEasy
from ldg_jax.envs.tasks.visual import VisualTask
from ldg_jax.envs.tasks.walker import WalkerStand, WalkerWalk
from ldg_jax.envs.tasks.walker2d import Walker2d
from ldg_jax.errors import InputError, unknown_name

LOCOMOTION: dict[str, type[Task]] = {
    task.name: task for task in (Hopper, Walker2d, HalfCheetah, Ant)
}
VISUAL: dict[str, type[VisualTask]] = {
    task.name: task
    for task in (
        BallInCupCatch,
        CartpoleBalance,
        CartpoleSwingup,
        CheetahRun,
        FingerSpin,
        FingerTurnEasy,
        ReacherEasy,
        WalkerStand,
        WalkerWalk,
        Reach,
    )
}
TASKS = LOCOMOTION | VISUAL


@functools.cache  # Compiled programs are looked up by their task.
def get_task(name: str, ankle_limit: bool = False, action_repeat: int | None = None) -> Task:
    """The task called `name`."""
    if name not in TASKS:
        raise unknown_name("env", name, TASKS)
    if ankle_limit and name != Walker2d.name:
        raise InputError(f"ankle_limit is for walker2d, not {name}")
    if name in VISUAL:
        if VISUAL[name].control_steps % (action_repeat or 1):
            raise InputError(
                f"action_repeat {action_repeat} does not divide the "
                f"{VISUAL[name].control_steps} control steps of a {name} episode"
            )
        return VISUAL[name](action_repeat)
    if action_repeat not in (None, 1):
        raise InputError(f"action_repeat is for the pixel tasks, not {name}")
    return Walker2d(ankle_limit=True) if ankle_limit else TASKS[name]()
