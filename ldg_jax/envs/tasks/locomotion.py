"""What Gymnasium's v5 locomotion tasks share."""

import importlib.resources
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from ldg_jax.envs.task import Moment, Move, Task
from ldg_jax.physics.engine import PhysicsState

_POSITION_SWING, _VELOCITY_SWING = 0.25, 2.5


def turn(angle: float) -> np.ndarray:
    """Takes the (x, z) of a vector into a frame that is pitched by `angle` about y."""
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


class Locomotion(Task):
    """Run forward. `ranges` are those of LDG's Table B.2."""

    reference = "gymnasium"
    gymnasium_id: str
    model_file: str
    velocities: int
    """How many of the observations, the last ones, are velocities."""
    control_cost: float
    reset_noise: float
    gaussian_reset_velocity = False
    healthy_reward = 1.0

    def load_spec(self) -> mujoco.MjSpec:
        """The model, from the installed Gymnasium."""
        assets = importlib.resources.files("gymnasium") / "envs" / "mujoco" / "assets"
        return mujoco.MjSpec.from_file(str(assets / self.model_file))

    def reset(self, model: mujoco.MjModel, starts: Any, key: jax.Array) -> PhysicsState:
        """The model's own pose, with noise."""
        noise = jax.random.uniform(key, (model.nq + model.nv,), minval=-1 + 1e-7, maxval=1)
        qpos, qvel = noise[: model.nq], noise[model.nq :]
        if self.gaussian_reset_velocity:
            qvel = jnp.sqrt(2.0) * jax.scipy.special.erfinv(qvel)
        return PhysicsState.at(
            model, model.qpos0 + self.reset_noise * qpos, self.reset_noise * qvel
        )

    def observe(self, now: Moment) -> jax.Array:
        """The observation as Gymnasium gives it."""
        return jnp.concatenate([now.qpos[1:], jnp.clip(now.qvel, -10, 10)])

    def cost(self, now: Moment, ctrl: jax.Array) -> jax.Array:
        """What a step subtracts from the reward."""
        return self.control_cost * jnp.sum(ctrl**2)

    def reward(self, now: Moment, move: Move) -> jax.Array:
        """Speed and health, less the cost."""
        return move.velocity + self.healthy_reward * self.healthy(now) - self.cost(now, move.ctrl)

    @property
    def sensor_scale(self) -> np.ndarray:
        """One swing for positions, and one for velocities."""
        counts = self.observation_size - self.velocities, self.velocities
        return np.repeat([_POSITION_SWING, _VELOCITY_SWING], counts)

    def tilted(self, angle: float) -> tuple[np.ndarray, np.ndarray]:
        """The pitch is off by `angle`, and the torso's velocity is turned by it."""
        matrix, offset = np.eye(self.observation_size), np.zeros(self.observation_size)
        linear = slice(-self.velocities, 2 - self.velocities)
        matrix[linear, linear], offset[1] = turn(angle), angle
        return matrix, offset
