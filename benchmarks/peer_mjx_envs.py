"""Peers that step MJX: stock MJX on Gymnasium's unchanged model, and Brax's own envs.

Neither randomises physics, and stock MJX has no observation, reward or reset.
"""

import functools
from collections.abc import Callable, Iterable

import gymnasium
import jax
from brax import envs
from mujoco import mjx

from ldg_jax.bench.config import BenchConfig
from ldg_jax.bench.stepping import random_stepper
from ldg_jax.bench.timing import Figure, serve, stepping_curve
from ldg_jax.envs.task import Task
from ldg_jax.envs.tasks import get_task


def stock_mjx(task: Task, num_envs: int) -> Callable[[int], object]:
    host_model = gymnasium.make(task.gymnasium_id).unwrapped.model
    model = mjx.put_model(host_model, impl="jax")

    def step(_: None, data: mjx.Data, action: jax.Array) -> mjx.Data:
        substep = jax.vmap(functools.partial(mjx.step, model))
        with jax.default_matmul_precision("highest"):
            return jax.lax.fori_loop(
                0, task.substeps(host_model), lambda _, d: substep(d), data.replace(ctrl=action)
            )

    make = jax.vmap(lambda: mjx.make_data(host_model, impl="jax"), axis_size=num_envs)
    return random_stepper(step, None, jax.jit(make)(), (num_envs, task.action_size))


def brax_env(task: Task, num_envs: int) -> Callable[[int], object]:
    env = envs.training.wrap(envs.get_environment(task.name, backend="mjx"))
    state = jax.jit(env.reset)(jax.random.split(jax.random.PRNGKey(0), num_envs))

    def step(_: None, state: envs.State, action: jax.Array) -> envs.State:
        with jax.default_matmul_precision("highest"):
            return env.step(state, action)

    return random_stepper(step, None, state, (num_envs, env.action_size))


def stepping(config: BenchConfig) -> Iterable[Figure]:
    """At one size only, the nearest to where MJX does best, as each takes long to compile."""
    task = get_task(config.env)
    best = 256 if jax.default_backend() == "cpu" else 4096
    sizes = [min(config.sizes, key=lambda size: abs(size - best))]
    substeps = task.substeps(task.load_model("exact"))
    for subject, prepare in (("stock MJX", stock_mjx), ("Brax on MJX", brax_env)):
        yield from stepping_curve(
            subject, substeps, functools.partial(prepare, task), sizes, config
        )


if __name__ == "__main__":
    serve({"stepping": stepping})
