"""Pictures of a robot, through the ray caster."""

import functools

import jax
import mujoco
import numpy as np
from mujoco import mjtGeom

from ldg_jax.envs.task import Task, quiet_compiler
from ldg_jax.envs.tasks.visual import VisualTask
from ldg_jax.export.metadata import driven_joint
from ldg_jax.physics.kinematics import Poses
from ldg_jax.vision.camera import FOLLOW, Camera
from ldg_jax.vision.look import Look
from ldg_jax.vision.primitives import SOLIDS
from ldg_jax.vision.renderer import Renderer, View

_HIDDEN = 3
_FLOOR = "the film's floor"
_DEAD = (0.9, 0.1, 0.1, 1.0)
_STAND_IN = (0.8, 0.6, 0.4, 1.0)


class Scenery:
    """A task's model, made fit to draw. `camera` is a name or a number, or None for the usual."""

    def __init__(self, task: Task, camera: str | None, size: tuple[int, int]) -> None:
        visual = isinstance(task, VisualTask)
        model = task.load_model("exact") if visual else _on_a_chequered_floor(task)
        self._task, self._model = task, model
        model.geom_sameframe[:] = model.site_sameframe[:] = 0  # Or MuJoCo ignores a new place.
        self.has_stand_ins = replace_meshes(model)
        chosen: int | str = 0 if visual else FOLLOW
        if camera is not None:
            chosen = int(camera) if camera.removeprefix("-").isdecimal() else camera
        movable = getattr(task, "movable", ())
        self._renderer = Renderer(model, chosen, size, shadows=True, movable=movable)
        self._render, self._data = jax.jit(self._renderer.render), mujoco.MjData(model)
        self._view = functools.cache(self._make_view)

    def picture(self, qpos: np.ndarray, goal: np.ndarray, dead_motor: int | None) -> np.ndarray:
        """uint8 [height, width, 3]. The link that a dead motor drove is red."""
        model, data = self._model, self._data
        if isinstance(self._task, VisualTask):
            for name, values in self._task.placed(goal).items():
                getattr(model, name)[:] = values
        data.qpos[:] = qpos
        for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight):
            stage(model, data)
        return np.asarray(self._render(self._view(dead_motor), Poses.of(data)))[0]

    def _make_view(self, dead_motor: int | None) -> View:
        model, look = self._model, Look.of(self._model)
        if dead_motor is not None and (joint := driven_joint(model, dead_motor)) is not None:
            limb = model.body_weldid[model.geom_bodyid] == model.jnt_bodyid[joint]
            np.asarray(look.colors)[np.flatnonzero(limb)] = _DEAD
        return self._renderer.view(look)


def replace_meshes(model: mujoco.MjModel) -> bool:
    """Shows primitives in place of what the ray caster cannot draw. Whether there was any."""
    solid = np.isin(model.geom_type, [int(kind) for kind in SOLIDS])
    shown = (model.geom_group < _HIDDEN) & (Look.of(model).colors[: model.ngeom, 3] > 0)
    hard = shown & ~solid & (model.geom_type != mjtGeom.mjGEOM_PLANE)
    model.geom_group[hard] = _HIDDEN
    collides = (model.geom_contype | model.geom_conaffinity) > 0
    for body in np.unique(model.geom_bodyid[hard]):
        own = model.geom_bodyid == body
        stand_ins = list(np.flatnonzero(own & solid & collides))
        largest = np.argmax(model.geom_rbound * (own & hard))
        # A foot's small sphere does not stand for a whole shin.
        if model.geom_rbound[stand_ins].sum() < model.geom_rbound[largest] / 2:
            (centre, half), offset = model.geom_aabb[largest].reshape(2, 3), np.zeros(3)
            mujoco.mju_rotVecQuat(offset, centre, model.geom_quat[largest])
            model.geom_type[largest], model.geom_size[largest] = mjtGeom.mjGEOM_BOX, half
            model.geom_pos[largest] += offset
            stand_ins.append(largest)
        model.geom_group[stand_ins], model.geom_matid[stand_ins] = 0, -1
        model.geom_rgba[stand_ins] = _STAND_IN
    return bool(hard.any())


def _on_a_chequered_floor(task: Task) -> mujoco.MjModel:
    """It is endless, as for contacts. Its wide, pale squares show speed and do not flicker."""
    with quiet_compiler():
        spec = task.load_spec()
        spec.add_texture(
            name=_FLOOR,
            type=mujoco.mjtTexture.mjTEXTURE_2D,
            builtin=mujoco.mjtBuiltin.mjBUILTIN_CHECKER,
            rgb1=[0.5, 0.54, 0.58],
            rgb2=[0.62, 0.66, 0.7],
            width=100,
            height=100,
        )
        material = spec.add_material(name=_FLOOR, texuniform=True, specular=0)
        material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = _FLOOR
        model = spec.compile()
    for geom in np.flatnonzero(model.geom_type == mjtGeom.mjGEOM_HFIELD):
        field = model.hfield(model.geom_dataid[geom])
        model.geom_type[geom] = mjtGeom.mjGEOM_PLANE
        model.geom_pos[geom, 2] += field.size[2] * field.data.mean()
    planes, camera = model.geom_type == mjtGeom.mjGEOM_PLANE, Camera.of(model, FOLLOW)
    model.material(_FLOOR).texrepeat = 2.5 / np.linalg.norm(camera.position - camera.subject)
    model.geom_matid[planes], model.geom_rgba[planes] = (
        model.material(_FLOOR).id,
        (0.5, 0.5, 0.5, 1),
    )
    model.geom_size[planes, :2] = model.geom_group[planes] = 0
    return model
