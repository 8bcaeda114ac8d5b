"""Compares a robot's policy with random actions and with holding still.

python examples/measure.py RUN
"""

import dataclasses
import sys

import jax
import jax.numpy as jnp

import ldg_jax
from ldg_jax.envs.shifts import Shift, shifted_env
from ldg_jax.evaluation.protocols import full_range

EPISODES = 32


@jax.jit
def play(controller, env, trust, chance):
    """Each env's first episode, on `trust` times the policy's action plus `chance` times noise."""
    task = env.task

    def step(carry, key):
        state, window, playing = carry
        action, window = controller.step(window, state.observation)
        action = trust * action + chance * jax.random.uniform(key, action.shape, minval=-1)
        now = env.moment(state.episode)
        means = jax.vmap(task.errors)(now) or {"speed ahead, m/s": jax.vmap(task.travel)(now)[:, 0]}
        state, moved = env.step(state, action)
        sums = {"return": moved.reward, "steps": 1, "falls": moved.terminated}
        counted = jax.tree.map(lambda value: playing * value * 1.0, (sums, means))
        return (state, window, playing & ~moved.ended), counted

    state = env.reset(jax.random.key(0))
    first = state, controller.start(state.observation), jnp.ones(env.num_envs, bool)
    keys = jax.random.split(jax.random.key(1), task.episode_steps)
    return jax.tree.map(lambda value: value.sum(0), jax.lax.scan(step, first, keys)[1])


def main(run):
    policy = ldg_jax.load_policy(run)
    trained_on = full_range(policy.agent.task)
    rows = ["policy, nominal", "policy, ID", "random, ID", "still, ID"]
    world = dataclasses.replace(policy.world, profile="exact")
    env = shifted_env(world, [Shift(), *[trained_on] * 3], [EPISODES] * 4, seed=0)
    trust, chance = jnp.repeat(jnp.array([[1, 1, 0, 0], [0, 0, 1, 0]]), EPISODES, axis=1)[..., None]
    sums, means = jax.tree.map(
        lambda value: value.reshape(4, EPISODES).mean(1),
        play(policy.controller, env, trust, chance),
    )
    columns = sums | {name: total / sums["steps"] for name, total in means.items()}
    for index, row in enumerate(rows):
        print(f"{row}: " + "; ".join(f"{name} {x[index]:.2f}" for name, x in columns.items()))


if __name__ == "__main__":
    main(sys.argv[1])
