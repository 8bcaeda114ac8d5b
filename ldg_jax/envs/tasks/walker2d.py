"""Walker2d-v5."""

import jax
import jax.numpy as jnp

from ldg_jax.envs.task import Task
from ldg_jax.physics.dynamics import Ranges
from ldg_jax.physics.engine import PhysicsState
from ldg_jax.physics.profiles import FastProfile

_ANKLES = [2, 5]


class Walker2d(Task):
    """Two planar legs."""

    name = "walker2d"
    gymnasium_id = "Walker2d-v5"
    model_file = "walker2d_v5.xml"
    observation_size = 17
    action_size = 6
    control_period = 0.008
    ranges = Ranges(mass=(0.5, 2.0), damping=(0.5, 2.0), torque=(0.5, 1.5))
    fast = FastProfile(
        substeps=2, iterations=3, line_search_iterations=6, touching=("foot_geom", "foot_left_geom")
    )
    control_cost = 1e-3
    reset_noise = 5e-3

    def __init__(self, ankle_limit: bool = False) -> None:
        super().__init__()
        self.has_ankle_limit = ankle_limit
        if ankle_limit:
            self.action_limit[_ANKLES] = 0.2  # ±20 N·m of ±100. LDG, appendix B.5.

    def healthy(self, state: PhysicsState) -> jax.Array:
        """Neither fallen nor flying."""
        return (state.qpos[1] > 0.8) & (state.qpos[1] < 2.0) & (jnp.abs(state.qpos[2]) < 1.0)
