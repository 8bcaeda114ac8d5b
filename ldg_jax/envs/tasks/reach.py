"""The tabletop reach task of the ILA paper's section V-C."""

import importlib.resources

import jax
import jax.numpy as jnp
import mujoco

from ldg_jax.envs.task import Moment, Move
from ldg_jax.envs.tasks.visual import VisualTask
from ldg_jax.physics.engine import Fields, PhysicsState

_SPREAD = 0.15


class Reach(VisualTask):
    """Move a gripper over a red disc. An episode succeeds if it ends within 5 cm of it."""

    name = "reach"
    observation_size = 4
    observation_layout = (("position", 2), ("to_target", 2))
    action_size = 2
    control_period = 0.04
    control_steps = 50
    movable = ("target",)
    success_reward = -0.05

    def load_spec(self) -> mujoco.MjSpec:
        """The table, the disc and the gripper."""
        return mujoco.MjSpec.from_file(str(importlib.resources.files(__package__) / "reach.xml"))

    def reset(self, model: mujoco.MjModel, starts: None, key: jax.Array) -> PhysicsState:
        """Over the middle of the table."""
        return PhysicsState.at(model, jnp.zeros(model.nq), jnp.zeros(model.nv))

    def draw_goal(self, key: jax.Array) -> jax.Array:
        """The disc's (x, y)."""
        return jax.random.uniform(key, (2,), minval=-_SPREAD, maxval=_SPREAD)

    def placed(self, goal: jax.Array) -> Fields:
        """See `VisualTask`."""
        target = self.model.geom("target").id
        return {"geom_pos": jnp.asarray(self.model.geom_pos).at[target, :2].set(goal)}

    def observe(self, now: Moment) -> jax.Array:
        """The gripper's place, and the way from it to the disc."""
        return jnp.concatenate([now.qpos, now.goal - now.qpos])

    def reward(self, now: Moment, move: Move) -> jax.Array:
        """Minus the distance."""
        return -jnp.linalg.norm(now.goal - now.qpos)
