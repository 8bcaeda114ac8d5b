"""HalfCheetah-v5."""

import jax
import jax.numpy as jnp

from ldg_jax.envs.task import Moment
from ldg_jax.envs.tasks.locomotion import Locomotion
from ldg_jax.physics.dynamics import Ranges
from ldg_jax.physics.profiles import FastProfile


class HalfCheetah(Locomotion):
    """A planar runner that cannot fall."""

    name = "halfcheetah"
    gymnasium_id = "HalfCheetah-v5"
    model_file = "half_cheetah.xml"
    observation_size = 17
    velocities = 9
    action_size = 6
    control_period = 0.05
    ranges = Ranges(mass=(0.5, 2.0), damping=(0.5, 2.0), friction=(0.4, 1.0), torque=(0.5, 1.5))
    fast = FastProfile(
        substeps=5,
        iterations=4,
        line_search_iterations=8,
        implicit_damping=True,
        touching=("torso", "head", "bthigh", "bshin", "bfoot", "fthigh", "fshin", "ffoot"),
    )
    control_cost = 0.1
    reset_noise = 0.1
    gaussian_reset_velocity = True
    healthy_reward = 0.0

    def observe(self, now: Moment) -> jax.Array:
        """Velocities are not clipped."""
        return jnp.concatenate([now.qpos[1:], now.qvel])
