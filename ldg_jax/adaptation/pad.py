"""PAD (Hansen et al., 2021): the policy adapts as it acts, through its inverse-dynamics head."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ldg_jax.envs.shifts import Shift, shifted_env
from ldg_jax.envs.vector import VectorEnv
from ldg_jax.methods.optimizer import Optimizer
from ldg_jax.methods.pixel_agent import PixelAgent, PixelParams
from ldg_jax.networks.augmentations import random_shift
from ldg_jax.policy.policy import Controller, Policy

_VIEWS = 32


def play_with_pad(
    policy: Policy, shift: Shift, episodes: int, seed: int
) -> tuple[float, PixelParams]:
    """The mean return, and the weights at the end of the last episode. Each starts afresh."""
    world = dataclasses.replace(policy.world, engine="auto", profile="exact")
    env, returns = shifted_env(world, [shift], [1], seed), []
    play = jax.jit(_episode, static_argnames="pixels")
    for key in jax.random.split(jax.random.key(seed), episodes):
        earned, params = play(
            policy.controller,
            env,
            key,
            policy.fields["learning_rate"],
            policy.fields["shift_pixels"],
        )
        returns.append(float(earned))
    return float(np.mean(returns)), params


def _episode(
    controller: Controller, env: VectorEnv, key: jax.Array, rate: jax.Array, pixels: int
) -> tuple[jax.Array, PixelParams]:
    agent, adam = controller.agent, Optimizer()
    assert isinstance(agent, PixelAgent)

    def with_own(own: tuple) -> PixelParams:
        return controller.params.replace(convolutions=own[0], inverse=own[1])

    def step(carry: tuple, key: jax.Array) -> tuple[tuple, jax.Array]:
        envs, window, own, optimizer = carry
        action, pushed = controller.replace(params=with_own(own)).step(window, envs.observation)
        after, moved = env.step(envs, action)
        pair = agent.stack(window, envs.observation), agent.stack(pushed, moved.next_observation)
        views = random_shift(key, jnp.repeat(jnp.concatenate(pair), _VIEWS, axis=0), pixels)

        def loss(own: Any) -> jax.Array:
            before, following = jnp.split(agent.convolve(own[0], views), 2)
            return jnp.mean(agent.inverse_loss(own[1], before, following, action))

        trained = adam.descend(own, optimizer, jax.grad(loss)(own), rate)
        return (after, pushed, *trained), moved.reward

    reset_key, view_key = jax.random.split(key)
    envs, own = env.reset(reset_key), (controller.params.convolutions, controller.params.inverse)
    first = envs, controller.start(envs.observation), own, adam.init(own)
    last, rewards = jax.lax.scan(step, first, jax.random.split(view_key, env.task.episode_steps))
    return jnp.sum(rewards), with_own(last[2])
