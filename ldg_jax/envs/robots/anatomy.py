"""What is read off a model: its torso, its joints, its home pose and its ground."""

import fnmatch
from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np

from ldg_jax.envs.robots.config import EVERY, RobotConfig
from ldg_jax.envs.robots.packing import colliding
from ldg_jax.envs.robots.torso import lineage
from ldg_jax.errors import InputError, unknown_name
from ldg_jax.physics.dynamics import Ranges, Variation

_JOINT, _GEOM = mujoco.mjtJoint, mujoco.mjtGeom
_HOME_NAMES = ("home", "standing", "stand")
_HEALTHY_SHARE = 0.7
_LIFT, _MOST_LIFTS = 0.002, 2000


def names_of(element: Callable[[int], Any], count: int) -> list[str]:
    """The names of a model's bodies, joints or the like. One without a name has its index."""
    return [element(index).name or str(index) for index in range(count)]


def _index(kind: str, name: str, names: list[str]) -> int:
    if name not in names:
        raise unknown_name(kind, name, names or ["none"])
    return names.index(name)


class Anatomy:
    """A robot in its home pose."""

    def __init__(self, model: mujoco.MjModel, config: RobotConfig) -> None:
        self._model = model
        if config.torso:
            self.torso = _index("torso", config.torso, names_of(model.body, model.nbody))
        else:
            self.torso = int(np.argmax(model.body_subtreemass * (model.body_jntnum > 0)))
        if not model.body_weldid[self.torso] or not model.body_mass[self.torso]:
            raise InputError("the torso must be a body that has mass and can move")
        carrying = np.isin(model.jnt_bodyid, lineage(model, self.torso))
        by_joint = model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT
        driven = np.isin(np.arange(model.njnt), model.actuator_trnid[by_joint, 0])
        self.hinges = model.jnt_type == _JOINT.mjJNT_HINGE
        slides, free = model.jnt_type == _JOINT.mjJNT_SLIDE, model.jnt_type == _JOINT.mjJNT_FREE
        self.floats = bool((carrying & free).any())
        self.travels = bool((carrying & (free | slides)).any())
        self.joints = ~(carrying & (free | ~driven & self.travels))
        """Which joints are observed: all but those that only place the torso in the world."""
        if config.sensors == "onboard":
            own = model.body_rootid[model.jnt_bodyid] == model.body_rootid[self.torso]
            self.joints &= own & (self.hinges | slides)

        self.home = mujoco.MjData(model)
        keys = names_of(model.key, model.nkey)
        usual = [name for name in _HOME_NAMES if name in keys] or keys[: len(keys) == 1]
        if key := config.keyframe or next(iter(usual), None):
            mujoco.mj_resetDataKeyframe(model, self.home, _index("keyframe", key, keys))
        self._fixed = model.body_weldid[model.geom_bodyid] == 0
        if self.floats:
            self._lift(model.jnt_qposadr[carrying & free][0] + 2)
        mujoco.mj_fwdPosition(model, self.home)
        self._survey(config)

    def _lift(self, height: int) -> None:
        """Raises a robot that starts in the ground until it is clear of it."""
        data, start = self.home, self.home.qpos[height]
        own = self._model.body_rootid[self._model.geom_bodyid] == self.torso_root
        for lifts in (*range(_MOST_LIFTS), 0):
            data.qpos[height] = start + _LIFT * lifts
            mujoco.mj_kinematics(self._model, data)
            mujoco.mj_collision(self._model, data)
            sunk = data.contact.geom[data.contact.dist < -_LIFT]
            if not (self._fixed[sunk].any(1) & own[sunk].any(1)).any():
                return

    @property
    def torso_root(self) -> int:
        """The body at the top of the robot's tree."""
        return int(self._model.body_rootid[self.torso])

    def _survey(self, config: RobotConfig) -> None:
        model, data, solid = self._model, self.home, colliding(self._model)
        place = data.xpos[self.torso]
        own = solid & (model.body_rootid[model.geom_bodyid] == self.torso_root)
        upward, (centre, half) = data.geom_xmat[own, 6:], np.hsplit(model.geom_aabb[own], 2)
        bottoms = data.geom_xpos[own, 2] + np.sum(upward * centre - np.abs(upward) * half, axis=1)
        sole = bottoms.min(initial=place[2])
        level = solid & self._fixed & (data.geom_xmat[:, 8] > 0.9)
        floors = np.flatnonzero(
            level & np.isin(model.geom_type, [int(_GEOM.mjGEOM_PLANE), int(_GEOM.mjGEOM_HFIELD)])
        )
        self.ground = float(data.geom_xpos[floors, 2].min() if len(floors) else min(sole, 0))
        height = place[2] - self.ground
        lowest = _HEALTHY_SHARE * min(place[2] - sole, height)
        usual = (lowest if lowest > 0 and self.travels else -np.inf, np.inf)
        self.healthy_height = config.healthy_height or usual
        if not self.healthy_height[0] <= height <= self.healthy_height[1]:
            raise InputError(f"the torso starts {height:.3g} m high, outside healthy_height")
        self.terrain: tuple[np.ndarray, np.ndarray] | None = None
        """The middle and the half-widths of the ground, where it is one height field."""
        if len(floors) == 1 and model.geom_type[floors[0]] == _GEOM.mjGEOM_HFIELD:
            reach = np.linalg.norm(data.geom_xpos[own] - place, axis=1).max(initial=0)
            half_widths = model.hfield_size[model.geom_dataid[floors[0]], :2] - 2 * reach
            middle = data.geom_xpos[floors[0], :2].copy()
            if (np.abs(place[:2] - middle) < half_widths).all():
                self.terrain = middle, half_widths


def read_variations(
    model: mujoco.MjModel, config: RobotConfig
) -> tuple[Ranges, tuple[Variation, ...]]:
    """The ranges that hold for every element, and those that a robot has besides."""
    bodies, joints = names_of(model.body, model.nbody), names_of(model.joint, model.njnt)
    bodies[0] = ""  # The world is never varied.
    freedoms = "joint", [joints[joint] for joint in model.dof_jntid]
    motors = "actuator", names_of(model.actuator, model.nu)
    columns = {
        "mass": ("body", bodies),
        "center_of_mass": ("body", np.repeat(bodies, 3).tolist()),
        "friction": ("geom", names_of(model.geom, model.ngeom)),
        **dict.fromkeys(("damping", "armature"), freedoms),
        **dict.fromkeys(("gear", "gains"), motors),
    }
    everywhere, variations = {}, []
    for factor, spans in config.randomize.items():
        for pattern, span in spans.items():
            if pattern == EVERY and factor in Ranges._fields:
                everywhere[factor] = span
                continue
            if pattern != EVERY and factor not in columns:
                raise InputError(f"{factor} is one number for the whole robot, and takes no names")
            kind, names = columns.get(factor, (factor, [factor]))
            chosen = [
                column
                for column, name in enumerate(names)
                if name and (name == pattern or fnmatch.fnmatchcase(name, pattern))
            ]
            if not chosen:
                raise unknown_name(kind, pattern, dict.fromkeys(filter(None, names)))
            variations.append(Variation(factor, tuple(chosen), span))
    # Where patterns overlap, the one that matches fewer elements wins.
    variations.sort(key=lambda variation: -len(variation.columns))
    return Ranges(**everywhere), tuple(variations)
