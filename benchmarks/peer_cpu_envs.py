"""Peers that step C MuJoCo: Gymnasium's vector env, EnvPool and bare `mujoco.batch`.

None of them randomises physics, and the last computes no observation or reward.
"""

import functools
from collections.abc import Callable, Iterable

import envpool
import gymnasium
import numpy as np
from mujoco.batch import Batch

from ldg_jax.bench.config import BenchConfig
from ldg_jax.bench.timing import Figure, serve, stepping_curve
from ldg_jax.envs.task import Task
from ldg_jax.envs.tasks import get_task
from ldg_jax.physics.native import usable_cores

MOST_ENVS = 256
"""These peers hold a whole model for each env, and their speed is level by then."""


def stepper(step: Callable[[np.ndarray], object], shape: tuple[int, int]) -> Callable[[int], None]:
    rng = np.random.default_rng(0)

    def advance(steps: int) -> None:
        for _ in range(steps):
            step(rng.uniform(-1, 1, shape))

    return advance


def gymnasium_vector(task: Task, mode: str, num_envs: int) -> Callable[[int], None]:
    envs = gymnasium.make_vec(task.gymnasium_id, num_envs, vectorization_mode=mode)
    envs.reset(seed=0)
    return stepper(envs.step, (num_envs, task.action_size))


def env_pool(task: Task, num_envs: int) -> Callable[[int], None]:
    threads = min(num_envs, usable_cores())
    envs = envpool.make_gymnasium(task.gymnasium_id, num_envs=num_envs, num_threads=threads)
    envs.reset()
    return stepper(envs.step, (num_envs, task.action_size))


def bare_batch(task: Task, num_envs: int) -> Callable[[int], None]:
    """Resets the envs that fall, so that it meets the same contacts as the others do."""
    model = gymnasium.make(task.gymnasium_id).unwrapped.model
    batch = Batch(model, num_envs, min(num_envs, usable_cores()))
    limits = gymnasium.make(task.gymnasium_id).unwrapped
    low, high = getattr(limits, "_healthy_z_range", (-np.inf, np.inf))
    tilt = getattr(limits, "_healthy_angle_range", (0, np.inf))[1]

    def step(action: np.ndarray) -> None:
        batch.ctrl = action
        batch.step(nstep=task.substeps(model))
        height = batch.qpos[:, 1 if task.planar else 2]
        fallen = (height < low) | (height > high) | (np.abs(batch.qpos[:, 2]) > tilt)
        batch.qpos[fallen], batch.qvel[fallen] = model.qpos0, 0

    return stepper(step, (num_envs, task.action_size))


def stepping(config: BenchConfig) -> Iterable[Figure]:
    task = get_task(config.env)
    substeps = task.substeps(task.load_model("exact"))
    sizes = [size for size in config.sizes if size <= MOST_ENVS] or [MOST_ENVS]
    for subject, prepare, counts in (
        ("mujoco.batch, bare", functools.partial(bare_batch, task), sizes),
        ("EnvPool", functools.partial(env_pool, task), sizes),
        ("Gymnasium sync", functools.partial(gymnasium_vector, task, "sync"), sizes),
        ("Gymnasium async", functools.partial(gymnasium_vector, task, "async"), [usable_cores()]),
    ):
        yield from stepping_curve(subject, substeps, prepare, counts, config)


if __name__ == "__main__":
    serve({"stepping": stepping})
