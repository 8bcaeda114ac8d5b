"""OpenGL's fixed lighting, as MuJoCo sets it up."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from flax.struct import PyTreeNode, field
from mujoco import mjtCamLight

from ldg_jax.physics.kinematics import Poses
from ldg_jax.vision.camera import is_still
from ldg_jax.vision.look import Look
from ldg_jax.vision.vectors import TINY, Axes, Vec, greater, lesser


@dataclasses.dataclass(frozen=True)
class Beam:
    """What no distraction changes in a light. The defaults are the headlight's."""

    directional: bool = True
    casts_shadow: bool = False
    cutoff: float = 180.0
    exponent: float = 0.0
    attenuation: tuple[float, ...] = (1.0, 0.0, 0.0)


class Light(PyTreeNode):
    """A light in each env, seen from the camera."""

    position: Vec
    direction: Vec
    ambient: Vec
    diffuse: Vec
    specular: Vec
    beam: Beam = field(pytree_node=False)


class Surface(NamedTuple):
    """What a ray sees."""

    point: Vec
    normal: Vec
    color: Vec
    texture: Vec
    specular: Any
    shininess: Any
    emission: Any


def lights_are_still(model: mujoco.MjModel) -> bool:
    """Whether the lights are the same in every pose."""
    bodies = [*model.light_bodyid, *model.light_targetbodyid[model.light_targetbodyid >= 0]]
    follows = model.light_mode == mjtCamLight.mjCAMLIGHT_TRACKCOM
    return not follows.any() and all(is_still(model, body) for body in bodies)


def place_lights(
    model: mujoco.MjModel, look: Look, poses: Poses, eye: Vec, gaze: Vec
) -> list[Light]:
    """The headlight, which shines along `gaze`, and the model's lights in each env."""

    def colors(row: int) -> tuple[Vec, Vec, Vec]:
        return Vec.of(look.ambient[row]), Vec.of(look.diffuse[row]), Vec.of(look.specular[row])

    lights = [Light(gaze, gaze, *colors(0), Beam())]
    for index in np.flatnonzero(model.light_active):
        position, direction = _light_pose(model, index, poses)
        beam = Beam(
            model.light_type[index] == mujoco.mjtLightType.mjLIGHT_DIRECTIONAL,
            bool(model.light_castshadow[index]),
            float(model.light_cutoff[index]),
            float(model.light_exponent[index]),
            tuple(model.light_attenuation[index].tolist()),
        )
        position += Vec.of(look.light_shift[index]) - eye
        direction = Axes.of(look.light_turn).to_world(direction)
        lights.append(Light(position, direction, *colors(1 + index), beam))
    return lights


def _light_pose(model: mujoco.MjModel, index: int, poses: Poses) -> tuple[Vec, Vec]:
    body, target = model.light_bodyid[index], model.light_targetbodyid[index]
    mode, direction = model.light_mode[index], Vec.of(model.light_dir0[index])
    if mode == mjtCamLight.mjCAMLIGHT_TRACK:
        return Vec.of(poses.xpos[:, body] + model.light_pos0[index]), direction
    if mode == mjtCamLight.mjCAMLIGHT_TRACKCOM:
        return Vec.of(poses.subtree_com[:, body] + model.light_poscom0[index]), direction
    axes = Axes.of(poses.xmat[:, body])
    position = Vec.of(poses.xpos[:, body]) + axes.to_world(Vec.of(model.light_pos[index]))
    if target >= 0 and mode != mjtCamLight.mjCAMLIGHT_FIXED:
        aims = poses.xpos if mode == mjtCamLight.mjCAMLIGHT_TARGETBODY else poses.subtree_com
        return position, (Vec.of(aims[:, target]) - position).unit()
    if is_still(model, body):
        return position, direction
    return position, axes.to_world(Vec.of(model.light_dir[index]))


def shade(
    surface: Surface,
    ray: Vec,
    lights: Sequence[Light],
    opaque: Any = True,
    lit: Callable[[Vec, Vec, Any], Any] | None = None,
) -> Vec:
    """The colour of a surface. `lit(point, toward, distance)` is 0 where a light is blocked."""
    base, passes = surface.color * surface.emission, []
    for light in lights:
        toward, distance, strength = _incoming(light, surface.point)
        facing, half = surface.normal.dot(toward), toward - ray
        highlight = surface.normal.dot(half) * jax.lax.rsqrt(half.dot(half) + TINY)
        # (1 - n(1 - x) / 16)¹⁶ is close to xⁿ, and needs no logarithm.
        gloss = greater(1 - 8 * surface.shininess * (1 - highlight), 0) ** 16
        color = surface.color * (light.ambient + light.diffuse * greater(facing, 0))
        color += light.specular * jnp.where(facing > 0, gloss * surface.specular, 0)
        if lit and light.beam.casts_shadow:
            strength *= jnp.where(opaque, lit(surface.point, toward, distance), 1)
        if light.beam.casts_shadow:
            passes.append(color * strength)
        else:
            base += color * strength
    # MuJoCo adds each light that casts shadows in a pass of its own, which saturates on its own.
    total = sum(passes, base.map(lesser, 1)).map(lesser, jnp.where(opaque, jnp.inf, 1))
    return (total * surface.texture).map(lesser, 1)


def _incoming(light: Light, point: Vec) -> tuple[Vec, Any, Any]:
    """The direction to a light, its distance, and the share of it that reaches `point`."""
    beam = light.beam
    if beam.directional:
        return -light.direction, jnp.inf, 1.0
    offset = light.position - point
    distance2 = offset.dot(offset) + TINY
    inverse = jax.lax.rsqrt(distance2)
    toward, distance = offset * inverse, distance2 * inverse
    cos = -toward.dot(light.direction)
    exponent = int(beam.exponent) if beam.exponent.is_integer() else beam.exponent
    strength = jnp.where(cos > np.cos(np.radians(beam.cutoff)), jnp.abs(cos) ** exponent, 0)
    constant, linear, quadratic = beam.attenuation
    if linear or quadratic:
        return toward, distance, strength / (constant + linear * distance + quadratic * distance2)
    return toward, distance, strength / constant
