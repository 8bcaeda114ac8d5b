"""The seam between tasks and simulators."""

from collections.abc import Mapping
from typing import Protocol

import jax
import jax.numpy as jnp
import mujoco
from flax import struct

# No robot's joint moves this fast (m/s or rad/s). A simulation that is blowing up stays finite for
# several steps, and this bound keeps those steps out of the data.
MAX_SPEED = 1e3

Fields = Mapping[str, jax.Array]


class PhysicsState(struct.PyTreeNode):
    """All that a simulator needs to continue. Arrays are [envs, ...] unless a task holds them."""

    qpos: jax.Array
    qvel: jax.Array
    act: jax.Array
    qacc_warmstart: jax.Array

    @classmethod
    def at(cls, model: mujoco.MjModel, qpos: jax.Array, qvel: jax.Array) -> "PhysicsState":
        """The state at the start of an episode."""
        return cls(qpos, qvel, jnp.zeros((*qvel.shape[:-1], model.na)), jnp.zeros_like(qvel))

    def exploded(self) -> jax.Array:
        """Which envs hold a value that no sound simulation gives: [envs]."""
        finite = jnp.isfinite(self.qpos).all(-1) & jnp.isfinite(self.qacc_warmstart).all(-1)
        return ~(finite & (jnp.abs(self.qvel) < MAX_SPEED).all(-1))


class PhysicsStep(struct.PyTreeNode):
    """The result of one control step."""

    state: PhysicsState
    derived: Fields
    """The `MjData` fields that the task named, as `mj_step` leaves them."""
    diverged: jax.Array


class Engine(Protocol):
    """A stateless, batch-first simulator of one model."""

    def step(
        self, state: PhysicsState, ctrl: jax.Array, fields: Fields, forces: jax.Array | None = None
    ) -> PhysicsStep:
        """Runs the physics steps of one control step.

        Args:
          state: the state of each env.
          ctrl: [envs, actuators], held through the step.
          fields: each env's own values of `MjModel` fields, by name.
          forces: `xfrc_applied`, [envs, bodies, 6], or None for no external force.
        """
