"""Draws places in the replay buffer, and gathers windows and n-step transitions there."""

import jax
import jax.numpy as jnp
from flax import struct

from ldg_jax.replay.buffer import Replay


class Transitions(struct.PyTreeNode):
    """Steps of experience with raw observations. Rows that are not `valid` must be ignored."""

    observation: jax.Array
    action: jax.Array
    reward: jax.Array
    """The discounted sum over up to n steps."""
    discount: jax.Array
    """γ to the number of steps summed, or 0 if the last of them was terminal."""
    terminated: jax.Array
    next_observation: jax.Array
    dynamics_id: jax.Array
    valid: jax.Array
    steps: jax.Array
    """How many steps were summed."""


def draw_places(
    replay: Replay, key: jax.Array, batch_size: int, group_size: int, history: int
) -> tuple[jax.Array, jax.Array]:
    """Uniform (env, time) pairs whose windows are still stored: [batch], [batch].

    Neighbouring rows form groups from one env, one to four windows apart. Physics is held for much
    longer than that, so a group nearly always shares its dynamics id.
    """
    env_key, time_key = jax.random.split(key)
    groups = batch_size // group_size
    env = jax.random.randint(env_key, (groups, 1), 0, len(replay.cursor))
    cursor = replay.cursor[env]
    # The slot at the cursor is in use already, and a window reaches `history` slots back.
    oldest = jnp.where(cursor < replay.capacity, 0, cursor - replay.capacity + 1 + history)
    stored = jnp.maximum(cursor - oldest, 1)
    draws = jax.random.uniform(time_key, (groups, group_size))
    slack = jnp.clip(stored // group_size - history, 0, 3 * history)
    gaps = jnp.concatenate([draws[:, :1] * stored, history + draws[:, 1:] * slack], axis=1)
    time = oldest + jnp.cumsum(gaps.astype(jnp.int32), axis=1) % stored
    return jnp.repeat(env[:, 0], group_size), time.reshape(-1)


def separate_windows(env: jax.Array, time: jax.Array, history: int) -> jax.Array:
    """Which pairs of places have windows that share no step: [batch] -> [batch, batch]."""
    return (env[:, None] != env[None, :]) | (jnp.abs(time[:, None] - time[None, :]) >= history)


def windows(
    replay: Replay, env: jax.Array, time: jax.Array, history: int, observation_size: int
) -> jax.Array:
    """The window that the policy had at each place: [batch] -> [batch, history, pair]."""
    first = (time - replay.read(env, time).age)[:, None]
    times = time[:, None] + jnp.arange(-history, 0)
    pairs = replay.read(env[:, None], jnp.maximum(times, first)).pair
    # Fused with the gather, what follows would run one number at a time on a CPU.
    pairs = jax.lax.optimization_barrier(pairs)
    is_action = jnp.arange(pairs.shape[-1]) >= observation_size
    return jnp.where((times < first)[..., None] & is_action, 0.0, pairs)


def frame_stacks(replay: Replay, env: jax.Array, time: jax.Array, depth: int) -> jax.Array:
    """The frames up to each place, the episode's first standing in for earlier ones.

    [batch] -> [batch, depth, height, width, 3], oldest first.
    """
    first = (time - replay.read(env, time).age)[:, None]
    times = jnp.maximum(time[:, None] + jnp.arange(1 - depth, 1), first)
    return replay.read(env[:, None], times).frame


def transitions(
    replay: Replay,
    env: jax.Array,
    time: jax.Array,
    observation_size: int,
    n_step: int = 1,
    discount: float = 1.0,
    offset: jax.Array | int = 0,
) -> Transitions:
    """The n-step transitions that start `offset` steps after each place.

    A return stops early at the episode's end and at the newest stored step. A row is valid if a
    step starts there, in the same episode as the place.
    """
    start = time + offset
    now = replay.read(env, start)
    ahead = replay.read(env[..., None], start[..., None] + jnp.arange(n_step))
    taken = jnp.cumsum(~ahead.valid, axis=-1) == 0
    steps = jnp.sum(taken, axis=-1)
    rewards = jnp.where(taken, ahead.reward, 0.0) * discount ** jnp.arange(n_step)
    terminal = jnp.any(taken & ahead.terminated, axis=-1)
    return Transitions(
        observation=now.pair[..., :observation_size],
        action=now.pair[..., observation_size:],
        reward=jnp.sum(rewards, axis=-1),
        discount=jnp.where(terminal, 0.0, discount**steps),
        terminated=terminal,
        next_observation=replay.read(env, start + steps).pair[..., :observation_size],
        dynamics_id=now.dynamics_id,
        valid=now.valid & (now.age == replay.read(env, time).age + offset),
        steps=steps,
    )
