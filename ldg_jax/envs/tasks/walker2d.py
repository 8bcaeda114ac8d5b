"""Walker2d-v5."""

import jax
import jax.numpy as jnp
import numpy as np

from ldg_jax.envs.task import Moment
from ldg_jax.envs.tasks.locomotion import Locomotion
from ldg_jax.physics.dynamics import Ranges
from ldg_jax.physics.profiles import FastProfile

_ANKLES = [2, 5]


class Walker2d(Locomotion):
    """Two planar legs."""

    name = "walker2d"
    gymnasium_id = "Walker2d-v5"
    model_file = "walker2d_v5.xml"
    observation_size = 17
    velocities = 9
    action_size = 6
    control_period = 0.008
    ranges = Ranges(mass=(0.5, 2.0), damping=(0.5, 2.0), torque=(0.5, 1.5))
    fast = FastProfile(
        substeps=2, iterations=4, line_search_iterations=6, touching=("foot_geom", "foot_left_geom")
    )
    control_cost = 1e-3
    reset_noise = 5e-3

    def __init__(self, ankle_limit: bool = False) -> None:
        self._ankle_limit = ankle_limit

    @property
    def action_limit(self) -> np.ndarray:
        """The ankles may be held to ±20 N·m of ±100. LDG, appendix B.5."""
        limit = super().action_limit
        limit[_ANKLES] = 0.2 if self._ankle_limit else 1.0
        return limit

    def healthy(self, now: Moment) -> jax.Array:
        """Neither fallen nor flying."""
        return (now.qpos[1] > 0.8) & (now.qpos[1] < 2.0) & (jnp.abs(now.qpos[2]) < 1.0)
