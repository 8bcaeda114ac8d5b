"""Hopper-v5."""

import jax
import jax.numpy as jnp

from ldg_jax.envs.task import Task
from ldg_jax.physics.dynamics import Ranges
from ldg_jax.physics.engine import PhysicsState
from ldg_jax.physics.profiles import FastProfile


class Hopper(Task):
    """One planar leg."""

    name = "hopper"
    gymnasium_id = "Hopper-v5"
    model_file = "hopper.xml"
    observation_size = 11
    action_size = 3
    control_period = 0.008
    ranges = Ranges(mass=(0.5, 2.0), damping=(0.5, 2.0), torque=(0.5, 1.5))
    fast = FastProfile(substeps=4, iterations=1, line_search_iterations=4, touching=("foot_geom",))
    control_cost = 1e-3
    reset_noise = 5e-3

    def healthy(self, state: PhysicsState) -> jax.Array:
        """Upright, and with no runaway joint."""
        bounded = (jnp.abs(jnp.concatenate([state.qpos[2:], state.qvel])) < 100).all()
        return bounded & (state.qpos[1] > 0.7) & (jnp.abs(state.qpos[2]) < 0.2)
