"""cartpole-balance and cartpole-swingup."""

import jax
import jax.numpy as jnp
import mujoco

from ldg_jax.envs.task import Moment, Move
from ldg_jax.envs.tasks.control import ControlTask, bell
from ldg_jax.physics.engine import PhysicsState


class CartpoleSwingup(ControlTask):
    """Swing a hanging pole up, and hold it there."""

    name = "cartpole-swingup"
    observation_size = 5
    observation_layout = (("cart", 1), ("pole cosine", 1), ("pole sine", 1), ("velocity", 2))
    action_size = 1
    control_period = 0.01
    action_repeat = 8

    def reset(self, model: mujoco.MjModel, starts: None, key: jax.Array) -> PhysicsState:
        """Hanging, nearly at rest."""
        qpos, qvel = 0.01 * jax.random.normal(key, (2, 2))
        return PhysicsState.at(model, qpos + jnp.array([0, jnp.pi]), qvel)

    def observe(self, now: Moment) -> jax.Array:
        """The cart's place, the pole's cosine and sine, and both velocities."""
        cart, angle = now.qpos
        return jnp.array([cart, jnp.cos(angle), jnp.sin(angle), *now.qvel])

    def reward(self, now: Moment, move: Move) -> jax.Array:
        """Upright, centred, gentle and slow, multiplied."""
        upright, centred = (1 + jnp.cos(now.qpos[1])) / 2, (1 + bell(now.qpos[0], 2)) / 2
        gentle, slow = (
            (4 + jnp.maximum(1 - move.ctrl[0] ** 2, 0)) / 5,
            (1 + bell(now.qvel[1], 5)) / 2,
        )
        return upright * centred * gentle * slow


class CartpoleBalance(CartpoleSwingup):
    """The same, from nearly upright."""

    name = "cartpole-balance"
    action_repeat = 4

    def reset(self, model: mujoco.MjModel, starts: None, key: jax.Array) -> PhysicsState:
        """Within two degrees of upright."""
        pose_key, velocity_key = jax.random.split(key)
        qpos = jnp.array([0.1, 0.034]) * jax.random.uniform(pose_key, (2,), minval=-1)
        return PhysicsState.at(model, qpos, 0.01 * jax.random.normal(velocity_key, (2,)))
