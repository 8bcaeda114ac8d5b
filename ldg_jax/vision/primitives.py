"""Where rays meet MuJoCo's solids. Rays have unit length and start at the origin."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax.struct import PyTreeNode
from mujoco import mjtGeom

from ldg_jax.vision.vectors import TINY, Axes, Vec, clamp, greater, lesser


class Placed(PyTreeNode):
    """A shape's pose, seen from where the rays start, and its MuJoCo size."""

    center: Vec
    axes: Axes
    size: Vec


class Hit(NamedTuple):
    """A ray that just misses still gets a depth and a normal, for the sake of soft edges."""

    depth: jax.Array
    margin: jax.Array
    """How far inside the outline the ray passes, in metres. Negative for a miss."""
    normal: Vec
    """Of any length."""


def _root(square: jax.Array) -> jax.Array:
    return jnp.sqrt(greater(square, 0))


def _nonzero(value: jax.Array) -> jax.Array:
    return jnp.where(jnp.abs(value) < 1e-6, 1e-6, value)


def sphere(shape: Placed, ray: Vec) -> Hit:
    center, radius = shape.center, shape.size.x
    nearest = ray.dot(center)
    gap2 = center.dot(center) - nearest**2
    depth = nearest - _root(radius**2 - gap2)
    return Hit(depth, radius - _root(gap2), ray * depth - center)


def capsule(shape: Placed, ray: Vec) -> Hit:
    """A capsule is a sphere that slides along an axis, so find the one that the ray meets."""
    center, axis, radius, half = shape.center, shape.axes.z, shape.size.x, shape.size.y
    nearest, cos, lift = ray.dot(center), ray.dot(axis), center.dot(axis)
    center_gap2 = center.dot(center) - nearest**2
    pull, sin2 = nearest * cos - lift, greater(1 - cos**2, 1e-6)

    def gap2(slide: jax.Array) -> jax.Array:
        return center_gap2 + slide * (slide * sin2 - 2 * pull)

    inverse = 1 / sin2
    closest = pull * inverse
    entry = closest - cos * _root((radius**2 - center_gap2 + closest * pull) * inverse)
    entry = clamp(entry, -half, half)
    depth = nearest + entry * cos - _root(radius**2 - gap2(entry))
    margin = radius - _root(gap2(clamp(closest, -half, half)))
    return Hit(depth, margin, ray * depth - center - axis * entry)


def ellipsoid(shape: Placed, ray: Vec) -> Hit:
    """Solved where the ellipsoid is a unit sphere."""
    shrink = shape.size.map(jnp.reciprocal)
    center, step = shape.axes.to_local(shape.center) * shrink, shape.axes.to_local(ray) * shrink
    inverse = 1 / step.dot(step)
    nearest = step.dot(center) * inverse
    gap = step * nearest - center
    gap2, slope = gap.dot(gap) + TINY, gap * shrink
    depth = nearest - _root((1 - gap2) * inverse)
    margin = (jnp.sqrt(gap2) - gap2) * jax.lax.rsqrt(slope.dot(slope) + TINY)
    return Hit(depth, margin, shape.axes.to_world((step * depth - center) * shrink))


def cylinder(shape: Placed, ray: Vec) -> Hit:
    """Its outline is an ellipse drawn out along the axis."""
    center, step = shape.axes.to_local(shape.center), shape.axes.to_local(ray)
    radius, half = shape.size.x, shape.size.y
    step = Vec(_nonzero(step.x), step.y, _nonzero(step.z))
    sin2, toward = step.x**2 + step.y**2, step.x * center.x + step.y * center.y
    inverse = jax.lax.rsqrt(sin2)
    across = jnp.abs(step.x * center.y - step.y * center.x) * inverse + 1e-4 * radius
    along = jnp.abs(center.z * sin2 - step.z * toward) * inverse - half * sin2 * inverse
    minor = radius * greater(jnp.abs(step.z), 1e-3)
    a, b = across / radius, greater(along, 0) / minor
    level2 = a**2 + b**2
    margin = (jnp.sqrt(level2) - level2) * jax.lax.rsqrt((a / radius) ** 2 + (b / minor) ** 2)

    side = (toward * inverse - _root(radius**2 - across**2)) * inverse
    cap = (center.z - half * jnp.sign(step.z)) / step.z
    depth = _near(greater(side, cap), shape, ray)
    point, on_cap = step * depth - center, cap > side
    normal = Vec(point.x * ~on_cap, point.y * ~on_cap, -jnp.sign(step.z) * on_cap)
    return Hit(depth, lesser(margin, minor - along), shape.axes.to_world(normal))


def box(shape: Placed, ray: Vec) -> Hit:
    """Its outline is three pairs of parallel lines, one for each axis."""
    center, step = shape.axes.to_local(shape.center), shape.axes.to_local(ray).map(_nonzero)
    c, s, half = center.parts, step.parts, shape.size.parts
    margins = [
        (half[i] * abs(s[j]) + half[j] * abs(s[i]) - abs(c[i] * s[j] - c[j] * s[i]))
        * jax.lax.rsqrt(s[i] ** 2 + s[j] ** 2)
        for i, j in ((0, 1), (1, 2), (2, 0))
    ]
    facing = -step.map(jnp.sign)
    entry = (center + shape.size * facing).map(jnp.divide, step)
    depth = _largest(*entry.parts)
    normal = facing * entry.map(jnp.greater_equal, depth)
    margin = -_largest(*(-margin for margin in margins))
    return Hit(_near(depth, shape, ray), margin, shape.axes.to_world(normal))


def _largest(a: Any, b: Any, c: Any) -> jax.Array:
    return greater(greater(a, b), c)


def _near(depth: jax.Array, shape: Placed, ray: Vec) -> jax.Array:
    """A ray that just misses a face seen edge-on meets its plane far beyond the shape."""
    return lesser(depth, ray.dot(shape.center) + jnp.sqrt(shape.size.dot(shape.size)))


SOLIDS = {
    mjtGeom.mjGEOM_SPHERE: sphere,
    mjtGeom.mjGEOM_CAPSULE: capsule,
    mjtGeom.mjGEOM_ELLIPSOID: ellipsoid,
    mjtGeom.mjGEOM_CYLINDER: cylinder,
    mjtGeom.mjGEOM_BOX: box,
}


def clearance(kind: mjtGeom, shape: Placed, ray: Vec, spread: Any) -> jax.Array:
    """Positive only if every ray within `spread` radians of `ray` misses the shape."""
    size = shape.size
    if kind == mjtGeom.mjGEOM_PLANE:
        center, step = shape.axes.to_local(shape.center), shape.axes.to_local(ray)
        side = jnp.sign(center.z)
        beyond = -side * step.z  # The horizon, and then each edge, bound a half of all rays.
        for c, s, half in ((center.x, step.x, size.x), (center.y, step.y, size.y)):
            for sign in (-1, 1):
                edge = c + sign * half
                past = sign * side * (s * center.z - edge * step.z) / jnp.hypot(center.z, edge)
                beyond = jnp.where(half > 0, greater(past, beyond), beyond)
        return beyond - spread
    radius, half = {
        mjtGeom.mjGEOM_SPHERE: (size.x, 0.0),
        mjtGeom.mjGEOM_ELLIPSOID: (greater(size.x, size.y), size.z),
        mjtGeom.mjGEOM_BOX: (jnp.hypot(size.x, size.y), size.z),
    }.get(kind, (size.x, size.y))
    reach = jnp.sqrt(shape.center.dot(shape.center)) + half + radius
    return -capsule(shape.replace(size=Vec(radius, half, 0.0)), ray).margin - spread * reach
