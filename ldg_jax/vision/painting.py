"""Paints shapes over a picture. Every array here broadcasts against the rays."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax.struct import PyTreeNode, field

from ldg_jax.physics.kinematics import Poses
from ldg_jax.vision.lighting import Light, Surface, shade
from ldg_jax.vision.look import Look
from ldg_jax.vision.primitives import SOLIDS, Placed
from ldg_jax.vision.scene import Shape
from ldg_jax.vision.vectors import TINY, Vec, clamp, greater, lesser

FAR = 1e9


class Item(PyTreeNode):
    """A shape, as it is in each env."""

    placed: Placed
    color: Vec
    alpha: jax.Array
    closeness: jax.Array
    """One over the distance to its centre."""
    shape: Shape = field(pytree_node=False)

    @classmethod
    def of(cls, shape: Shape, look: Look, poses: Poses, eye: Vec) -> "Item":
        placed = shape.place(poses, eye)
        closeness = jax.lax.rsqrt(placed.center.dot(placed.center) + TINY)
        return cls(placed, *shape.color(look, poses), closeness, shape)


class Scene(NamedTuple):
    """What is seen from the camera. Planes come first."""

    items: list[Item]
    lights: list[Light]


class Canvas(NamedTuple):
    """What each ray has seen so far."""

    color: Vec
    depth: jax.Array


class Painter(NamedTuple):
    """The rays, each `pixel` radians wide, and what lights and shadows their hits."""

    ray: Vec
    pixel: float
    lights: Sequence[Light]
    blockers: Sequence[Item] = ()

    def paint(self, canvas: Canvas, items: Sequence[Item]) -> Canvas:
        """Planes first, then opaque solids, then those that let them through."""
        solids = [item for item in items if not item.shape.is_plane]
        for item in items:
            if item.shape.is_plane:
                canvas = self._plane(canvas, item)
        if opaque := [item for item in solids if item.shape.opaque]:
            canvas = self._solids(canvas, opaque)
        for item in solids:
            if not item.shape.opaque:
                color = canvas.color.mix(self._solids(canvas, [item]).color, _twice(item.alpha))
                canvas = Canvas(color, canvas.depth)
        return canvas

    def _plane(self, canvas: Canvas, item: Item) -> Canvas:
        # Each division is by a value of the ray alone or of the env alone, so it is done once.
        axes, shape = item.placed.axes, item.shape
        center, step = axes.to_local(item.placed.center), axes.to_local(self.ray)
        stretch = 1 / jnp.where(jnp.abs(step.z) < 1e-6, 1e-6, step.z)
        depth = center.z * stretch
        x, y = step.x * depth - center.x, step.y * depth - center.y
        nearness = jnp.abs(step.z) * (1 / (self.pixel * jnp.abs(center.z) + TINY))
        cover = jnp.where((depth > 0) & (depth < canvas.depth), 1.0, 0.0)
        for offset, slope, half in ((x, step.x, shape.size[0]), (y, step.y, shape.size[1])):
            if half > 0:
                sharpness = nearness * jax.lax.rsqrt(1 + (slope * stretch) ** 2)
                cover *= clamp((half - jnp.abs(offset)) * sharpness + 0.5, 0, 1)
        texture = shape.texture.color(x, y, nearness * jnp.abs(step.z)) if shape.texture else None
        alpha = item.alpha * jnp.where(center.z > 0, 0.3, 1)  # MuJoCo fades a plane from behind.
        color = self._shade(_surface(item, self.ray * depth, axes.z, texture), alpha >= 0.995)
        cover *= _twice(alpha)
        return Canvas(canvas.color.mix(color, cover), jnp.where(cover > 0.6, depth, canvas.depth))

    def _solids(self, canvas: Canvas, items: Sequence[Item]) -> Canvas:
        """Shades only the nearest solid. The outline of them all is soft."""
        cover, rank, seen = jnp.zeros(()), None, None
        for item in items:
            placed, shape = item.placed, item.shape
            hit = SOLIDS[shape.kind](placed, self.ray)
            sharpness = item.closeness * (1 / self.pixel)
            most = lesser(2 * sharpness * float(shape.size[shape.size > 0].min()), 1)
            shown = (hit.depth > 0) & (hit.depth < canvas.depth)
            share = jnp.where(shown, clamp(hit.margin * sharpness + 0.5, 0, most), 0)
            # A near miss ranks behind every hit.
            own_rank = jnp.where(shown & (hit.margin > 0), hit.depth, FAR * (2 - share))
            texture = None
            if shape.texture:
                local = placed.axes.to_local(self.ray * hit.depth - placed.center)
                texture = shape.texture.color(local.x, local.y, sharpness)
            own = _surface(item, hit.depth, hit.normal, texture)
            if rank is not None:
                own = jax.tree.map(functools.partial(_choose, own_rank < rank), own, seen)
                own_rank = lesser(own_rank, rank)
            cover, rank, seen = greater(cover, share), own_rank, own
        assert seen is not None
        assert rank is not None
        surface = seen._replace(point=self.ray * seen.point, normal=seen.normal.unit())
        color = canvas.color.mix(self._shade(surface, items[0].shape.opaque), cover)
        return Canvas(color, lesser(rank, canvas.depth))

    def _shade(self, surface: Surface, opaque: Any) -> Vec:
        return shade(surface, self.ray, self.lights, opaque, self._lit if self.blockers else None)

    def _lit(self, point: Vec, toward: Vec, distance: Any) -> jax.Array:
        blocked = jnp.asarray(False)
        for item in self.blockers:
            placed = item.placed.replace(center=item.placed.center - point)
            hit = SOLIDS[item.shape.kind](placed, toward)
            # A point is on its own solid, or just off it at a soft edge.
            blocked |= (hit.margin > 0) & (hit.depth > 1e-3) & (hit.depth < distance)
        return jnp.where(blocked, 0.0, 1.0)


def _surface(item: Item, point: Any, normal: Vec, texture: Vec | None) -> Surface:
    shape = item.shape
    finish = shape.specular, shape.shininess, shape.emission
    return Surface(point, normal, item.color, texture or Vec(*shape.tint), *finish)


def _choose(first: jax.Array, a: Any, b: Any) -> Any:
    same = isinstance(a, float) and isinstance(b, float) and a == b
    return a if same else jnp.where(first, a, b)


def _twice(alpha: jax.Array) -> jax.Array:
    """MuJoCo blends what is translucent two times."""
    return alpha * (2 - alpha)
