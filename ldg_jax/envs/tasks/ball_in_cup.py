"""ball_in_cup-catch."""

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from ldg_jax.envs.task import Moment, Move
from ldg_jax.envs.tasks.control import ControlTask, without_contact
from ldg_jax.physics.engine import PhysicsState


class BallInCupCatch(ControlTask):
    """Swing a ball on a string into a cup."""

    name = "ball_in_cup-catch"
    observation_size = 8
    observation_layout = (("position", 4), ("velocity", 4))
    action_size = 2
    control_period = 0.02

    def starts(self, model: mujoco.MjModel, rng: np.random.Generator) -> np.ndarray:
        """The ball anywhere near the cup, but not through it."""
        return without_contact(model, lambda: rng.uniform([0, 0, -0.2, 0.2], [0, 0, 0.2, 0.5]))

    def reset(self, model: mujoco.MjModel, starts: jax.Array, key: jax.Array) -> PhysicsState:
        """At rest."""
        return PhysicsState.at(model, jax.random.choice(key, starts), jnp.zeros(model.nv))

    def observe(self, now: Moment) -> jax.Array:
        """Positions and velocities."""
        return jnp.concatenate([now.qpos, now.qvel])

    def reward(self, now: Moment, move: Move) -> jax.Array:
        """1 while the whole ball is in the cup."""
        model, target = self.model, self.model.site("target")
        rest = model.body("cup").pos + target.pos - model.body("ball").pos
        gap = rest[::2] + now.qpos[:2] - now.qpos[2:]
        return 1.0 * jnp.all(jnp.abs(gap) < target.size[::2] - model.geom("ball").size[0])
