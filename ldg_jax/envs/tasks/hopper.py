"""Hopper-v5."""

import jax
import jax.numpy as jnp

from ldg_jax.envs.task import Moment
from ldg_jax.envs.tasks.locomotion import Locomotion
from ldg_jax.physics.dynamics import Ranges
from ldg_jax.physics.profiles import FastProfile


class Hopper(Locomotion):
    """One planar leg."""

    name = "hopper"
    gymnasium_id = "Hopper-v5"
    model_file = "hopper.xml"
    observation_size = 11
    velocities = 6
    action_size = 3
    control_period = 0.008
    ranges = Ranges(mass=(0.5, 2.0), damping=(0.5, 2.0), torque=(0.5, 1.5))
    fast = FastProfile(substeps=4, iterations=2, line_search_iterations=8, touching=("foot_geom",))
    control_cost = 1e-3
    reset_noise = 5e-3

    def healthy(self, now: Moment) -> jax.Array:
        """Upright, and with no runaway joint."""
        bounded = (jnp.abs(jnp.concatenate([now.qpos[2:], now.qvel])) < 100).all()
        return bounded & (now.qpos[1] > 0.7) & (jnp.abs(now.qpos[2]) < 0.2)
