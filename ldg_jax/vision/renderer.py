"""A batched ray caster in plain JAX, which draws what MuJoCo's OpenGL renderer draws."""

import copy
import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from flax.struct import PyTreeNode

from ldg_jax.errors import InputError
from ldg_jax.physics.kinematics import Poses
from ldg_jax.vision import tiles
from ldg_jax.vision.camera import Camera, at_rest
from ldg_jax.vision.lighting import Light, lights_are_still, place_lights
from ldg_jax.vision.look import Look
from ldg_jax.vision.painting import FAR, Canvas, Item, Painter
from ldg_jax.vision.primitives import clearance
from ldg_jax.vision.scene import Shape, visible_shapes
from ldg_jax.vision.textures import sky_color
from ldg_jax.vision.vectors import Axes, Vec, pack, unpack

_SAMPLES = 3
"""Rays along each side of a pixel of the backdrop. Odd, so that one goes through its centre."""


class View(PyTreeNode):
    """All that is the same in every frame of one look. Pictures are [tiles, pixels]."""

    look: Look
    """Without its sky."""
    ray: Vec
    backdrop: jax.Array
    """The packed colours of the sky, and of all that stands still in the picture."""
    depth: jax.Array


class Renderer:
    """Draws one model through one camera.

    `size` is (height, width). Camera -1 follows the root body. `movable` names the geoms and sites
    that no joint moves, but whose poses differ between envs.
    """

    def __init__(
        self,
        model: mujoco.MjModel,
        camera: int | str = 0,
        size: tuple[int, int] = (84, 84),
        *,
        shadows: bool = False,
        movable: tuple[str, ...] = (),
    ) -> None:
        if min(size) < 1:
            raise InputError(f"a picture's height and width must be at least 1, not {size}")
        self.size, self._shadows, self._model = size, shadows, copy.copy(model)
        self._camera = Camera.of(model, camera)
        self._pixel = float(2 * np.tan(np.radians(self._camera.fovy) / 2) / size[0])
        shapes = visible_shapes(model, movable)
        bakes = not (shadows or self._camera.tracks) and lights_are_still(model)
        self._baked = [shape for shape in shapes if bakes and shape.rest]
        self._live = [shape for shape in shapes if shape not in self._baked]
        self._view = jax.jit(self._bake)

    def view(self, look: Look) -> View:
        """Prepares a look. Call it once, outside the loop that renders."""
        return self._view(look)

    def render(self, view: View, poses: Poses) -> jax.Array:
        """Poses with a leading [envs] axis -> uint8 [envs, height, width, 3]."""
        if self._shadows or all(shape.is_plane for shape in self._live):
            packed = self._draw_all(view, poses)
        else:
            packed = jax.lax.platform_dependent(
                view, poses, cpu=self._draw_busy_tiles, default=self._draw_all
            )
        return tiles.to_images(packed, self.size)

    def _bake(self, look: Look) -> View:
        data = at_rest(self._model)
        poses = Poses(*(np.float32(getattr(data, name)) for name in Poses._fields))
        poses = poses._replace(xmat=poses.xmat.reshape(-1, 3, 3))
        offsets = (np.indices((_SAMPLES, _SAMPLES)).reshape(2, -1, 1, 1) + 0.5) / _SAMPLES
        ray = self._rays(look, tiles.pixel_grid(self.size)[:, None] + offsets)
        canvas = Canvas(sky_color(look.sky, ray, self._pixel), jnp.full(ray.x.shape, FAR))
        items, lights = self._place(self._baked, look, poses)
        canvas = Painter(ray, self._pixel / _SAMPLES, lights).paint(canvas, items)
        ray, depth = jax.tree.map(lambda a: a[_SAMPLES**2 // 2], (ray, canvas.depth))
        backdrop = pack(canvas.color.map(lambda channel: channel.mean(axis=0)))
        return View(look.replace(sky=None), ray, backdrop, depth)

    def _rays(self, look: Look, grid: np.ndarray) -> Vec:
        """Through points of the picture, given as [2, ...] rows and columns."""
        (row, column), (height, width) = np.float32(grid), self.size
        local = Vec((column - width / 2) * self._pixel, (height / 2 - row) * self._pixel, -1.0)
        return self._to_world(look, local.unit())

    def _to_world(self, look: Look, local: Vec) -> Vec:
        return Axes.of(look.camera_turn).to_world(Axes.of(self._camera.matrix).to_world(local))

    def _place(
        self, shapes: Sequence[Shape], look: Look, poses: Poses
    ) -> tuple[list[Item], list[Light]]:
        """The shapes and the lights of one env, seen from its camera."""
        eye = Vec.of(self._camera.locate(poses) + look.camera_shift)
        items = []
        for shape in shapes:
            rgba = look.colors[shape.row]
            alpha = rgba[3] * (look.floor_opacity if shape.is_floor else 1)
            items.append(Item(shape.place(poses, eye), Vec.of(rgba), alpha, shape))
        gaze = self._to_world(look, Vec(0.0, 0.0, -1.0))
        return items, place_lights(self._model, look, poses, eye, gaze)

    def _draw(self, shapes: Sequence[Shape], view: View, poses: Poses) -> jax.Array:
        """Packed colours of one env, for the rays of `view`."""
        items, lights = self._place(shapes, view.look, poses)
        blockers = [item for item in items if self._shadows and not item.shape.is_plane]
        canvas = Canvas(unpack(view.backdrop), view.depth)
        return pack(Painter(view.ray, self._pixel, lights, blockers).paint(canvas, items).color)

    def _draw_all(self, view: View, poses: Poses) -> jax.Array:
        return jax.vmap(functools.partial(self._draw, self._live, view))(poses)

    def _draw_busy_tiles(self, view: View, poses: Poses) -> jax.Array:
        """Equals `_draw_all`, but looks for solids only in the tiles that they may touch."""
        planes = [shape for shape in self._live if shape.is_plane]
        solids = [shape for shape in self._live if not shape.is_plane]
        middle = self._rays(view.look, tiles.pixel_grid(self.size).mean(axis=-1) + 0.5)
        spread = self._pixel * (np.hypot(*np.subtract(tiles.TILE, 1)) / 2 + 1)

        def busy(poses: Poses) -> jax.Array:
            items, _ = self._place(solids, view.look, poses)
            gaps = (clearance(item.shape.kind, item.placed, middle, spread) for item in items)
            return functools.reduce(jnp.minimum, gaps) <= 0

        def draw(env: jax.Array, tile: jax.Array) -> jax.Array:
            part = _take(view.replace(look=None), tile).replace(look=view.look)
            return self._draw(self._live, part, _take(poses, env))

        packed = jax.vmap(functools.partial(self._draw, planes, view))(poses)
        return tiles.update_where(jax.vmap(busy)(poses), packed, jax.vmap(draw))


def _take(tree: Any, index: jax.Array) -> Any:
    return jax.tree.map(lambda array: jnp.asarray(array).at[index].get(mode="clip"), tree)
