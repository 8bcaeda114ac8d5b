"""Gymnasium's Ant turns on the spot, at a rate that it is told.

ldg train --env=examples.spin:Spin
"""

import jax
import jax.numpy as jnp

from ldg_jax.envs.robots.robot import Robot


class Spin(Robot):
    description = {  # noqa: RUF012
        "model": "package://gymnasium/envs/mujoco/assets/ant.xml",
        "control_rate": 20,
        "episode_steps": 200,
    }

    def draw_goal(self, key):
        return jax.random.uniform(key, (1,), minval=-2.0, maxval=2.0)

    def reward(self, now, move):
        ahead, left, turning = self.travel(now)
        return jnp.exp(-((turning - now.goal[0]) ** 2) - ahead**2 - left**2) - self.cost(now, move)
