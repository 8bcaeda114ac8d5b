"""walker-stand and walker-walk."""

import jax
import jax.numpy as jnp
import mujoco

from ldg_jax.envs.task import TORSO, Moment, Move
from ldg_jax.envs.tasks.control import ControlTask, bell, joint_box
from ldg_jax.physics.engine import PhysicsState
from ldg_jax.physics.profiles import FastProfile

_STANDING_HEIGHT = 1.2


class WalkerStand(ControlTask):
    """Get up from any pose, and stay up."""

    name = "walker-stand"
    observation_size = 24
    observation_layout = (("orientations", 14), ("height", 1), ("velocity", 9))
    action_size = 6
    control_period = 0.025
    action_repeat = 2
    fast = FastProfile(substeps=5, iterations=4, line_search_iterations=8, implicit_damping=True)
    floor_opacity = 1.0

    def reset(self, model: mujoco.MjModel, starts: None, key: jax.Array) -> PhysicsState:
        """Any pose, at rest in the air."""
        low, high = joint_box(model)
        qpos = jax.random.uniform(key, low.shape, minval=low, maxval=high)
        return PhysicsState.at(model, qpos, jnp.zeros(model.nv))

    def observe(self, now: Moment) -> jax.Array:
        """Each body's orientation, the torso's height, and the velocities."""
        poses = self.poses(now.qpos, now.goal)
        orientations = poses.xmat[1:, 0, ::2].reshape(-1)
        return jnp.concatenate([orientations, poses.xpos[TORSO, 2:], now.qvel])

    def reward(self, now: Moment, move: Move) -> jax.Array:
        """Three parts height, and one part uprightness."""
        poses = self.poses(now.qpos, now.goal)
        short = jnp.maximum(_STANDING_HEIGHT - poses.xpos[TORSO, 2], 0)
        return (3 * bell(short, _STANDING_HEIGHT / 2) + (1 + poses.xmat[TORSO, 2, 2]) / 2) / 4


class WalkerWalk(WalkerStand):
    """The same, at 1 m/s."""

    name = "walker-walk"

    def reward(self, now: Moment, move: Move) -> jax.Array:
        """Standing still earns a sixth."""
        return super().reward(now, move) * (5 * jnp.clip(self.forward_speed(now), 0, 1) + 1) / 6
