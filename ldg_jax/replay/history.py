"""The window of recent (observation, action) pairs that an acting policy carries.

A window holds the H steps before the present, oldest first. Before an episode's start it holds the
episode's first observation and zero actions. `sampling.windows` rebuilds the same from replay.
"""

import jax
import jax.numpy as jnp


def start_window(observation: jax.Array, action_size: int, history: int) -> jax.Array:
    """The window at an episode's first step: [..., size] -> [..., history, size + action_size]."""
    pair = jnp.concatenate([observation, jnp.zeros((*observation.shape[:-1], action_size))], -1)
    return jnp.repeat(pair[..., None, :], history, axis=-2)


def push_window(window: jax.Array, observation: jax.Array, action: jax.Array) -> jax.Array:
    """The window one step later."""
    pair = jnp.concatenate([observation, action], axis=-1)
    return jnp.concatenate([window[..., 1:, :], pair[..., None, :]], axis=-2)
