"""Env stepping under random actions, with randomised physics and resets on."""

import functools
import importlib.util
from collections.abc import Callable, Iterable
from typing import Any

import jax

from ldg_jax.bench.config import BenchConfig
from ldg_jax.bench.timing import Figure, stepping_curve
from ldg_jax.envs.make import make_env
from ldg_jax.envs.tasks import get_task
from ldg_jax.physics.profiles import PROFILES


def random_stepper(
    step: Callable[[Any, Any, jax.Array], Any], env: Any, state: Any, action_shape: tuple[int, int]
) -> Callable[[int], object]:
    """A function that applies `step(env, state, action)` so many times, in one compiled loop."""

    @functools.partial(jax.jit, donate_argnums=1)
    def loop(env: Any, carry: tuple[Any, jax.Array], steps: int) -> tuple[Any, jax.Array]:
        def body(_: int, carry: tuple[Any, jax.Array]) -> tuple[Any, jax.Array]:
            key, action_key = jax.random.split(carry[1])
            action = jax.random.uniform(action_key, action_shape, minval=-1, maxval=1)
            return step(env, carry[0], action), key

        return jax.lax.fori_loop(0, steps, body, carry)

    carry = state, jax.random.PRNGKey(0)

    def advance(steps: int) -> None:
        nonlocal carry
        carry = jax.block_until_ready(loop(env, carry, steps))

    return advance


def _prepare(name: str, engine: str, profile: str, num_envs: int) -> Callable[[int], object]:
    env = make_env(name, engine=engine, profile=profile, num_envs=num_envs, redraw_steps=0)

    def step(env: Any, state: Any, action: jax.Array) -> Any:
        return env.step(state[0], action)  # The time step is kept, so that rewards are computed.

    first = jax.jit(env.reset)(jax.random.PRNGKey(0))
    shape = (num_envs, env.task.action_size)
    blank = jax.eval_shape(env.step, first, jax.ShapeDtypeStruct(shape, "float32"))[1]
    timestep = jax.tree.map(lambda leaf: jax.numpy.zeros(leaf.shape, leaf.dtype), blank)
    return random_stepper(step, env, (first, timestep), shape)


def _suitable_engines() -> tuple[str, ...]:
    if jax.default_backend() == "cpu":
        return "native", "mjx"
    has_warp = jax.default_backend() == "gpu" and importlib.util.find_spec("warp")
    return ("mjx", "warp") if has_warp else ("mjx",)


def stepping(config: BenchConfig) -> Iterable[Figure]:
    """Each engine and profile at each size."""
    task = get_task(config.env)
    for engine in config.engines or _suitable_engines():
        for profile in PROFILES:
            prepare = functools.partial(_prepare, config.env, engine, profile)
            substeps = task.substeps(task.load_model(profile))
            yield from stepping_curve(
                f"{engine} {profile}", substeps, prepare, config.sizes, config
            )
