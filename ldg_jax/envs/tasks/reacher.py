"""reacher-easy."""

import jax
import jax.numpy as jnp
import mujoco

from ldg_jax.envs.task import Moment, Move
from ldg_jax.envs.tasks.control import ControlTask, joint_box
from ldg_jax.physics.engine import Fields, PhysicsState

_LINK = 0.12


class ReacherEasy(ControlTask):
    """Put the end of a two-link arm on a large target."""

    name = "reacher-easy"
    observation_size = 6
    observation_layout = (("position", 2), ("to_target", 2), ("velocity", 2))
    action_size = 2
    control_period = 0.02
    movable = ("target",)
    floor_opacity = 0.0

    def reset(self, model: mujoco.MjModel, starts: None, key: jax.Array) -> PhysicsState:
        """Any pose, at rest."""
        low, high = joint_box(model)
        qpos = jax.random.uniform(key, low.shape, minval=low, maxval=high)
        return PhysicsState.at(model, qpos, jnp.zeros(model.nv))

    def draw_goal(self, key: jax.Array) -> jax.Array:
        """The target's (x, y), 5 to 20 cm from the shoulder."""
        turn, reach = jax.random.uniform(key, (2,))
        angle = 2 * jnp.pi * turn
        return (0.05 + 0.15 * reach) * jnp.array([jnp.sin(angle), jnp.cos(angle)])

    def placed(self, goal: jax.Array) -> Fields:
        """See `VisualTask`."""
        target = self.model.geom("target").id
        return {"geom_pos": jnp.asarray(self.model.geom_pos).at[target, :2].set(goal)}

    def observe(self, now: Moment) -> jax.Array:
        """The joints, the way from the finger to the target, and the velocities."""
        return jnp.concatenate([now.qpos, _to_target(now), now.qvel])

    def reward(self, now: Moment, move: Move) -> jax.Array:
        """1 while the finger touches the target."""
        radii = self.model.geom("target").size[0] + self.model.geom("finger").size[0]
        return 1.0 * (jnp.linalg.norm(_to_target(now)) <= radii)


def _to_target(now: Moment) -> jax.Array:
    angles = jnp.cumsum(now.qpos)
    return now.goal - _LINK * jnp.array([jnp.cos(angles).sum(), jnp.sin(angles).sum()])
