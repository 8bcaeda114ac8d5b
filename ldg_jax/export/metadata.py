"""What a robot's own program needs to know about an exported policy."""

from typing import Any

import mujoco
import numpy as np

from ldg_jax.envs.task import Task
from ldg_jax.envs.tasks.locomotion import Locomotion
from ldg_jax.policy.policy import Policy


def describe(policy: Policy) -> dict[str, Any]:
    """Plain values, by name. docs/deployment.md gives their meanings."""
    task = policy.agent.task
    model = task.load_model("exact")
    joints = [model.joint(index).name or f"joint {index}" for index in range(model.njnt)]
    driven = [driven_joint(model, motor) for motor in range(model.nu)]

    def each_motor(values: Any) -> list[float]:
        return [float(f"{x + 0.0:.7g}") for x in np.broadcast_to(values, model.nu)]

    biased = model.actuator_biastype == mujoco.mjtBias.mjBIAS_AFFINE
    spans = zip(model.actuator_ctrlrange.tolist(), model.actuator_ctrllimited, strict=True)
    pixels = [("frame", policy.observation_shape)]
    return {
        "env": policy.env,
        "method": policy.method,
        "observation_layout": pixels if policy.world.pixels else _layout(task, model, joints),
        "joints": list(getattr(task, "joint_names", joints)),
        "home_pose": np.asarray(getattr(task, "home_pose", [])).tolist() or None,
        "actuators": [model.actuator(motor).name or None for motor in range(model.nu)],
        "action_joints": [None if joint is None else joints[joint] for joint in driven],
        "action_limit": each_motor(task.action_limit),
        "action_offset": each_motor(getattr(task, "action_offset", 0.0)),
        "action_scale": each_motor(getattr(task, "action_scale", 1.0)),
        "control_range": [span if limited else None for span, limited in spans],
        "gear": each_motor(model.actuator_gear[:, 0]),
        "gain": each_motor(model.actuator_gainprm[:, 0]),
        "kp": each_motor(-model.actuator_biasprm[:, 1] * biased),
        "kd": each_motor(-model.actuator_biasprm[:, 2] * biased),
        "control_period": task.control_period,
        "action_repeat": policy.action_repeat,
    }


def driven_joint(model: mujoco.MjModel, motor: int) -> int | None:
    """None for a motor that pulls a tendon, a site or a body."""
    on_joints = mujoco.mjtTrn.mjTRN_JOINT, mujoco.mjtTrn.mjTRN_JOINTINPARENT
    on_joint = mujoco.mjtTrn(model.actuator_trntype[motor]) in on_joints
    return int(model.actuator_trnid[motor, 0]) if on_joint else None


def _layout(task: Task, model: mujoco.MjModel, joints: list[str]) -> list[tuple[str, int]]:
    """The name and the size of each part of the state observation."""
    if own := getattr(task, "observation_layout", None):
        return [(name, int(size)) for name, size in own]
    if not isinstance(task, Locomotion):
        return [("observation", task.observation_size)]
    positions, velocities = [], []
    for name, kind in zip(joints, model.jnt_type, strict=True):
        if kind == mujoco.mjtJoint.mjJNT_FREE:
            positions += [(f"{name} {axis}", 1) for axis in "xyz"] + [(f"{name} quaternion", 4)]
            velocities += [(f"{name} linear velocity", 3), (f"{name} angular velocity", 3)]
        else:
            positions.append((f"{name} position", 1))
            velocities.append((f"{name} velocity", 1))
    unobserved = model.nq + model.nv - task.observation_size  # The place on the floor.
    return positions[unobserved:] + velocities
