"""Where a robot's torso is and how it moves, from joint positions and velocities alone."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

_JOINT = mujoco.mjtJoint


class Torso(NamedTuple):
    """The torso's frame. All are in world coordinates."""

    position: jax.Array
    quaternion: jax.Array
    velocity: jax.Array
    angular_velocity: jax.Array

    def to_world(self, vector: Any) -> jax.Array:
        """A vector of the torso's frame, in the world's."""
        return _rotate(self.quaternion, vector)

    def to_local(self, vector: Any) -> jax.Array:
        """A vector of the world's frame, in the torso's."""
        return _rotate(self.quaternion * np.array([1, -1, -1, -1]), vector)


def lineage(model: mujoco.MjModel, body: int) -> list[int]:
    """The bodies from the world's child down to `body`."""
    return [*lineage(model, model.body_parentid[body]), int(body)] if body else []


def track(model: mujoco.MjModel, body: int, qpos: jax.Array, qvel: jax.Array) -> Torso:
    """Forward kinematics along the joints between the world and `body`."""
    frame = Torso(jnp.zeros(3), jnp.array([1.0, 0, 0, 0]), jnp.zeros(3), jnp.zeros(3))
    for link in lineage(model, body):
        frame = _turned(_moved(frame, model.body_pos[link]), model.body_quat[link])
        for joint in np.flatnonzero(model.jnt_bodyid == link):
            address, kind = model.jnt_qposadr[joint], model.jnt_type[joint]
            q, rate = qpos[address:], qvel[model.jnt_dofadr[joint] :]
            axis, anchor = model.jnt_axis[joint], model.jnt_pos[joint]
            travel = q[0] - model.qpos0[address]
            if kind == _JOINT.mjJNT_FREE:
                frame = Torso(q[:3], q[3:7], rate[:3], _rotate(q[3:7], rate[3:6]))
            elif kind == _JOINT.mjJNT_SLIDE:
                frame = _moved(frame, travel * axis)
                frame = frame._replace(velocity=frame.velocity + frame.to_world(rate[0] * axis))
            else:
                is_ball = kind == _JOINT.mjJNT_BALL
                about_axis = jnp.append(jnp.cos(travel / 2), jnp.sin(travel / 2) * axis)
                frame = _turned(_moved(frame, anchor), q[:4] if is_ball else about_axis)
                spin = frame.to_world(rate[:3] if is_ball else rate[0] * axis)
                frame = frame._replace(angular_velocity=frame.angular_velocity + spin)
                frame = _moved(frame, -anchor)
    return frame


def _moved(frame: Torso, offset: Any) -> Torso:
    arm = frame.to_world(offset)
    return frame._replace(
        position=frame.position + arm,
        velocity=frame.velocity + jnp.cross(frame.angular_velocity, arm),
    )


def _turned(frame: Torso, turn: Any) -> Torso:
    w, axis = frame.quaternion[0], frame.quaternion[1:]
    vector = w * turn[1:] + turn[0] * axis + jnp.cross(axis, turn[1:])
    return frame._replace(quaternion=jnp.append(w * turn[0] - jnp.sum(axis * turn[1:]), vector))


def _rotate(quaternion: jax.Array, vector: Any) -> jax.Array:
    twist = 2 * jnp.cross(quaternion[1:], vector)
    return vector + quaternion[0] * twist + jnp.cross(quaternion[1:], twist)
