"""Ant-v5, observed without contact forces."""

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from ldg_jax.envs.task import TORSO, Moment
from ldg_jax.envs.tasks.locomotion import Locomotion, turn
from ldg_jax.physics.dynamics import Ranges
from ldg_jax.physics.profiles import FastProfile

_CONTACT_COST = 5e-4


class Ant(Locomotion):
    """Four legs in three dimensions."""

    name = "ant"
    gymnasium_id = "Ant-v5"
    model_file = "ant.xml"
    observation_size = 27
    action_size = 8
    control_period = 0.05
    ranges = Ranges(mass=(0.5, 2.0), damping=(0.5, 2.0), friction=(0.2, 1.0), torque=(0.5, 1.5))
    fast = FastProfile(
        substeps=10,  # Longer Euler steps bounce a running Ant out of its healthy range.
        iterations=5,
        line_search_iterations=6,
        touching=("left_ankle_geom", "right_ankle_geom", "third_ankle_geom", "fourth_ankle_geom"),
    )
    control_cost = 0.5
    reset_noise = 0.1
    gaussian_reset_velocity = True
    planar = False
    velocities = 14
    derived = ("xpos", "cfrc_ext")

    def load_spec(self) -> mujoco.MjSpec:
        """Adds a force sensor, without which MuJoCo leaves `cfrc_ext` at zero."""
        spec = super().load_spec()
        spec.memory = 2**19  # The default is 14 MB, and the exact profile has one for each env.
        spec.body("torso").add_site(name="torso")
        spec.add_sensor(
            type=mujoco.mjtSensor.mjSENS_FORCE, objtype=mujoco.mjtObj.mjOBJ_SITE, objname="torso"
        )
        return spec

    def observe(self, now: Moment) -> jax.Array:
        """All but the position on the floor."""
        return jnp.concatenate([now.qpos[2:], now.qvel])

    def features(self, observation: jax.Array) -> jax.Array:
        """Turns the torso's linear velocity into the torso's frame. LDG, appendix B.5."""
        w, axis, velocity = observation[..., 1:2], observation[..., 2:5], observation[..., 13:16]
        # A first observation's quaternion is noisy, and not of unit length.
        length_squared = jnp.sum(observation[..., 1:5] ** 2, axis=-1, keepdims=True)
        twist = 2 * jnp.cross(axis, velocity) / jnp.maximum(length_squared, 1e-12)
        local = velocity - w * twist + jnp.cross(axis, twist)
        return jnp.concatenate([observation[..., :13], local, observation[..., 16:]], axis=-1)

    def healthy(self, now: Moment) -> jax.Array:
        """Neither sunk nor flying."""
        return (now.qpos[2] >= 0.2) & (now.qpos[2] <= 1.0)

    def position(self, now: Moment) -> jax.Array:
        """Gymnasium reads `xpos`, which lags `qpos` by part of a physics step."""
        return now.derived["xpos"][TORSO, 0]

    def cost(self, now: Moment, ctrl: jax.Array) -> jax.Array:
        """Control cost and contact cost."""
        contact = jnp.sum(jnp.clip(now.derived["cfrc_ext"], -1, 1) ** 2)
        return super().cost(now, ctrl) + _CONTACT_COST * contact

    def tilted(self, angle: float) -> tuple[np.ndarray, np.ndarray]:
        """The orientation gains a turn about the torso's y axis, and its rates turn back."""
        matrix, (cos, sin) = np.eye(self.observation_size), (np.cos(angle / 2), np.sin(angle / 2))
        matrix[1:5, 1:5] = np.kron([[cos, -sin], [sin, cos]], np.eye(2))
        matrix[16:19:2, 16:19:2] = turn(angle)
        return matrix, np.zeros(self.observation_size)
