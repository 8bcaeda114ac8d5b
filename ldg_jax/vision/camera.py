"""Cameras that keep their orientation, so that every frame has the same rays."""

import dataclasses
from typing import TYPE_CHECKING

import jax
import mujoco
import numpy as np
from mujoco import mjtCamLight

from ldg_jax.errors import InputError, unknown_name

if TYPE_CHECKING:  # MJX is slow to import, and every env imports this module.
    from ldg_jax.physics.kinematics import Poses

FOLLOW = -1
"""The camera that every model has. It follows the root body from the side."""


def at_rest(model: mujoco.MjModel) -> mujoco.MjData:
    """The poses at the model's reference joint positions."""
    data = mujoco.MjData(model)
    for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight):
        stage(model, data)
    return data


def is_still(model: mujoco.MjModel, body: int) -> bool:
    """Whether neither a joint nor a mocap body moves `body`."""
    return model.body_weldid[body] == 0 and model.body_mocapid[model.body_rootid[body]] < 0


def root_body(model: mujoco.MjModel) -> int:
    """The root of the first tree that has a joint, or else the world."""
    return int(model.body_rootid[model.jnt_bodyid[0]]) if model.njnt else 0


@dataclasses.dataclass(frozen=True, eq=False)
class Camera:
    """A camera of a model, at rest. It looks along its -z axis, and y is up."""

    index: int
    position: np.ndarray
    matrix: np.ndarray
    fovy: float
    tracks: bool
    root: int
    subject: np.ndarray
    """The centre of mass of the tree at `root`."""

    @classmethod
    def of(cls, model: mujoco.MjModel, camera: int | str) -> "Camera":
        """Finds a camera by its name or its number."""
        names = [model.camera(index).name for index in range(model.ncam)]
        if isinstance(camera, str) and camera not in names:
            raise unknown_name("camera", camera, [*filter(None, names), str(FOLLOW)])
        index = names.index(camera) if isinstance(camera, str) else camera
        if not FOLLOW <= index < model.ncam:
            raise InputError(f"camera must be from {FOLLOW} to {model.ncam - 1}, not {camera}")
        data, root = at_rest(model), root_body(model)
        subject = data.subtree_com[root].copy()
        if index == FOLLOW:
            geoms = model.body_rootid[model.geom_bodyid] == root
            spans = np.linalg.norm(data.geom_xpos - subject, axis=1) + model.geom_rbound
            matrix = np.array([[1, 0, 0], [0, 0.28, -0.96], [0, 0.96, 0.28]])
            position = subject + 3.5 * spans[geoms].max(initial=0.05) * matrix[:, 2]
            return cls(index, position, matrix, 45.0, True, root, subject)

        mode = mjtCamLight(model.cam_mode[index])
        tracks = mode in (mjtCamLight.mjCAMLIGHT_TRACK, mjtCamLight.mjCAMLIGHT_TRACKCOM)
        fixed = mode == mjtCamLight.mjCAMLIGHT_FIXED and is_still(model, model.cam_bodyid[index])
        if not (tracks or fixed) or model.cam_projection[index]:
            raise InputError(
                f"camera {names[index] or index!r} turns with a body or is orthographic: "
                f"use a fixed, track or trackcom camera, or {FOLLOW}"
            )
        position, matrix = data.cam_xpos[index].copy(), data.cam_xmat[index].reshape(3, 3).copy()
        return cls(index, position, matrix, float(model.cam_fovy[index]), tracks, root, subject)

    def locate(self, poses: "Poses") -> jax.Array:
        """Where the camera is in each env."""
        if self.index == FOLLOW:
            return poses.subtree_com[:, self.root] + (self.position - self.subject)
        return poses.cam_xpos[:, self.index] if self.tracks else self.position
