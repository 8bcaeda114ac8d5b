"""Makes a recording in simulation. ILA, Algorithm 1."""

import dataclasses
import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from ldg_jax.adaptation.recording import MAX_BYTES, Recording
from ldg_jax.envs.shifts import Shift, shifted_env
from ldg_jax.envs.vector import VectorEnv, select
from ldg_jax.errors import InputError
from ldg_jax.policy.policy import Controller, Policy

_EXPLORATION = 0.2


def collect(
    policy: Policy,
    shifts: Sequence[Shift],
    episodes: int,
    steps: int,
    seed: int,
    own_actions: bool = False,
) -> Recording:
    """`steps` steps in each of `episodes` envs, under uniform actions or the policy's noisy own.

    The envs are shared evenly among the `shifts`.
    """
    steps = min(steps, policy.agent.task.episode_steps)
    size = episodes * steps * np.prod(policy.observation_shape) * (1 if policy.world.pixels else 4)
    if size > MAX_BYTES:
        raise InputError(
            f"{episodes:,} episodes of {steps} steps take {size / 1e9:.0f} GB, "
            f"and the limit is {MAX_BYTES / 1e9:.0f}"
        )
    world = dataclasses.replace(policy.world, engine="auto", profile="exact")
    counts = [len(own) for own in np.array_split(range(episodes), len(shifts))]
    env = shifted_env(world, shifts, counts, seed)
    columns = _roll_out(
        env, policy.controller if own_actions else None, jax.random.key(seed), steps
    )
    return Recording(*(np.concatenate(np.swapaxes(np.asarray(x), 0, 1)) for x in columns))


@functools.partial(jax.jit, static_argnames="steps")
def _roll_out(env: VectorEnv, controller: Controller | None, key: jax.Array, steps: int) -> tuple:
    def step(carry: tuple, key: jax.Array) -> tuple:
        envs, window = carry
        shape = (env.num_envs, env.task.action_size)
        action = jax.random.uniform(key, shape, minval=-1)
        if controller:
            own = controller.step(window, envs.observation)[0]
            action = jnp.clip(own + _EXPLORATION * jax.random.normal(key, shape), -1, 1)
        after, moved = env.step(envs, action)
        if controller:
            pushed = controller.record(window, envs.observation, action)
            window = select(moved.ended, controller.start(after.observation), pushed)
        return (after, window), (envs.observation, action, envs.episode.age == 0)

    reset_key, action_key = jax.random.split(key)
    envs = env.reset(reset_key)
    first = envs, controller.start(envs.observation) if controller else None
    return jax.lax.scan(step, first, jax.random.split(action_key, steps))[1]
