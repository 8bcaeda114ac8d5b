"""From actions in [-1, 1] to a robot's controls, and motors that are weak or dead."""

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from ldg_jax.envs.robots.anatomy import names_of
from ldg_jax.errors import InputError
from ldg_jax.physics.dynamics import force_terms
from ldg_jax.physics.engine import Fields

_GAIN, _BIAS, _DYNAMICS = mujoco.mjtGain, mujoco.mjtBias, mujoco.mjtDyn
_SCALABLE_GAINS = (_GAIN.mjGAIN_FIXED, _GAIN.mjGAIN_AFFINE, _GAIN.mjGAIN_MUSCLE)
_SCALABLE_BIASES = (_BIAS.mjBIAS_NONE, _BIAS.mjBIAS_AFFINE, _BIAS.mjBIAS_MUSCLE)


def check_motors(model: mujoco.MjModel) -> None:
    """Raises for an actuator whose force cannot be scaled, or that takes several controls."""
    for index, name in enumerate(names_of(model.actuator, model.nactuator)):
        gain, bias = _GAIN(model.actuator_gaintype[index]), _BIAS(model.actuator_biastype[index])
        if gain not in _SCALABLE_GAINS or bias not in _SCALABLE_BIASES:
            kind = bias.name if gain in _SCALABLE_GAINS else gain.name
            raise InputError(f"the actuator {name} is of the type {kind}, which is not supported")
        if (model.actuator_ctrlnum[index], model.actuator_outnum[index]) != (1, 1):
            raise InputError(f"the actuator {name} must have one control and one force")


class Motors:
    """The control of each actuator is `offset + scale * action`."""

    def __init__(self, model: mujoco.MjModel, home: mujoco.MjData, reach: float | None) -> None:
        """A position actuator's target is within `reach` of `home`. The others use their range."""
        self._model = model
        gain, stiffness = model.actuator_gainprm[:, 0], -model.actuator_biasprm[:, 1]
        springs = (model.actuator_biastype == _BIAS.mjBIAS_AFFINE) & (stiffness > 0) & (gain != 0)
        servos = springs & (model.actuator_dyntype != _DYNAMICS.mjDYN_INTEGRATOR)
        per_length = stiffness / np.where(springs, gain, 1)
        resting = np.where(home.ctrl.any() & servos, home.ctrl, per_length * home.actuator_length)
        self.first_activation = home.act.copy()
        if not home.act.any():
            stateful = springs & (model.actuator_actadr >= 0)
            self.first_activation[model.actuator_actadr[stateful]] = resting[stateful]

        gear = np.linalg.norm(model.actuator_gear, axis=1)
        low, high = np.array(
            [
                _control_range(model, i, per_length[i] * gear[i] if servos[i] else None)
                for i in range(model.nu)
            ]
        ).T
        offset, scale = (high + low) / 2, (high - low) / 2
        if reach:
            offset = np.where(servos, resting, offset)
            scale = np.where(servos, np.minimum(reach * gear * np.abs(per_length), scale), scale)
        self.offset, self.scale = offset.astype(np.float32), scale.astype(np.float32)

    def at_strength(self, fields: Fields, strength: jax.Array) -> Fields:
        """`fields`, with each actuator's force and its limit times `strength`: [envs, motors]."""
        scaled = {
            name: fields.get(name, getattr(self._model, name))
            * jnp.where(terms, strength[..., None], 1.0)
            for name, terms in (force_terms(self._model) | {"actuator_forcerange": True}).items()
        }
        return {**fields, **scaled}


def _control_range(model: mujoco.MjModel, index: int, per_angle: float | None) -> np.ndarray:
    """Its own, or else what the limits on its joint or its force amount to."""
    motor = model.actuator(index)
    if motor.ctrllimited:
        return motor.ctrlrange
    joint = motor.trnid[0] if motor.trntype[0] == mujoco.mjtTrn.mjTRN_JOINT else None
    if per_angle is not None:
        limited = joint is not None and model.jnt_limited[joint]
        span = model.jnt_range[joint] * np.sign(motor.gear[0]) if limited else [-np.pi, np.pi]
        return np.sort(per_angle * np.asarray(span))
    gain, is_plain = motor.gainprm[0], motor.biastype[0] == _BIAS.mjBIAS_NONE
    if is_plain and gain and motor.forcelimited:
        return np.sort(motor.forcerange / gain)
    if is_plain and gain * motor.gear[0] and joint is not None and model.jnt_actfrclimited[joint]:
        return np.sort(model.jnt_actfrcrange[joint] / (gain * motor.gear[0]))
    return np.array([-1.0, 1.0])
