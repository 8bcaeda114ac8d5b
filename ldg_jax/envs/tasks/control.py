"""What the tasks of the DeepMind Control Suite share."""

import importlib.util
import os
from collections.abc import Callable

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from ldg_jax.envs.task import Moment
from ldg_jax.envs.tasks.visual import VisualTask
from ldg_jax.errors import InputError

POOL = 4096
"""First states that are drawn beforehand, for a task whose reset needs the simulator."""


def bell(distance: jax.Array, margin: float) -> jax.Array:
    """1 at no distance, and 0.1 at `margin`: dm_control's Gaussian tolerance."""
    return 0.1 ** ((distance / margin) ** 2)


def joint_box(model: mujoco.MjModel) -> tuple[np.ndarray, np.ndarray]:
    """The bounds of a random pose: a joint's range, a whole turn for a free hinge, or at rest."""
    free_hinge = model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE
    loose = np.where(free_hinge[:, None], [-np.pi, np.pi], model.qpos0[:, None])
    low, high = np.where(model.jnt_limited[:, None], model.jnt_range, loose).T
    return low, high


def without_contact(model: mujoco.MjModel, draw: Callable[[], np.ndarray]) -> np.ndarray:
    """The first `POOL` drawn poses in which nothing touches: [POOL, nq]."""
    data = mujoco.MjData(model)
    poses: list[np.ndarray] = []
    while len(poses) < POOL:
        data.qpos[:] = draw()
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        if not data.ncon:
            poses.append(data.qpos.astype(np.float32))
    return np.stack(poses)


class ControlTask(VisualTask):
    """A task on dm_control's own model. Its observation is dm_control's, flattened in order."""

    reference = "dm_control"
    control_steps = 1000
    action_repeat = 4

    def load_spec(self) -> mujoco.MjSpec:
        """The model, from the installed dm_control, which is not imported."""
        package = importlib.util.find_spec("dm_control")
        if package is None or package.origin is None:
            raise InputError(
                f"{self.name} needs dm_control's models: run `pip install --no-deps dm-control`"
            )
        domain = self.name.partition("-")[0]
        folder = os.path.join(os.path.dirname(package.origin), "suite")
        spec = mujoco.MjSpec.from_file(os.path.join(folder, f"{domain}.xml"))
        spec.option.enableflags = 0  # Cartpole asks for its energy, which MJX refuses.
        for sensor in spec.sensors:
            if "sensordata" not in self.derived:
                spec.delete(sensor)
        return spec

    def forward_speed(self, now: Moment) -> jax.Array:
        """Of the centre of mass. Every joint is a hinge or a slide, so `qvel` is `qpos`'s rate."""

        def centre(qpos: jax.Array) -> jax.Array:
            return jnp.asarray(self.poses(qpos, now.goal).subtree_com[1, 0])

        return jax.jvp(centre, (now.qpos,), (now.qvel,))[1]
