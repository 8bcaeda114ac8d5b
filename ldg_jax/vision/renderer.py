"""A batched ray caster in plain JAX, which draws what MuJoCo's OpenGL renderer draws."""

import copy
import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from flax.struct import PyTreeNode

from ldg_jax.errors import InputError
from ldg_jax.physics.kinematics import Poses
from ldg_jax.vision import tiles
from ldg_jax.vision.camera import Camera, at_rest
from ldg_jax.vision.lighting import lights_are_still, place_lights
from ldg_jax.vision.look import Look
from ldg_jax.vision.painting import FAR, Canvas, Item, Painter, Scene
from ldg_jax.vision.primitives import clearance
from ldg_jax.vision.scene import Shape, visible_shapes
from ldg_jax.vision.textures import sky_color
from ldg_jax.vision.vectors import Axes, Vec, lesser, pack, tabulate, unpack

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
        shapes = sorted(visible_shapes(model, movable), key=lambda shape: not shape.is_plane)
        bakes = not (shadows or self._camera.tracks) and lights_are_still(model)
        self._baked = [shape for shape in shapes if bakes and shape.rest]
        self._live = [shape for shape in shapes if shape not in self._baked]
        self._view = jax.jit(self._bake)

    def view(self, look: Look) -> View:
        """Prepares a look. Call it once, outside the loop that renders."""
        return self._view(look)

    def render(self, view: View, poses: Poses) -> jax.Array:
        """Poses with a leading [envs] axis -> uint8 [envs, height, width, 3]."""
        scene = self._place(self._live, view.look, poses)
        # Made from the poses, so that under `shard_map` it belongs to the device as they do.
        packed = view.backdrop + jnp.zeros_like(poses.xpos[:, :1, :1], jnp.int32)
        packed = jax.lax.platform_dependent(
            packed,
            cpu=functools.partial(self._draw_busy_tiles, view, scene),
            default=functools.partial(self._draw_all, view, scene),
        )
        return tiles.to_images(packed, self.size)

    def _bake(self, look: Look) -> View:
        poses = Poses.of(at_rest(self._model))
        offsets = (np.indices((_SAMPLES, _SAMPLES)).reshape(2, -1, 1, 1) + 0.5) / _SAMPLES
        ray = self._rays(look, tiles.pixel_grid(self.size)[:, None] + offsets)
        canvas = Canvas(sky_color(look.sky, ray, self._pixel), jnp.full(ray.x.shape, FAR))
        scene = self._place(self._baked, look, poses)
        canvas = Painter(ray, self._pixel / _SAMPLES, scene.lights).paint(canvas, scene.items)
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

    def _place(self, shapes: Sequence[Shape], look: Look, poses: Poses) -> Scene:
        """Each value is a scalar or [envs]."""
        eye = Vec.of(self._camera.locate(poses) + look.camera_shift)
        items = [Item.of(shape, look, poses, eye) for shape in shapes]
        gaze = self._to_world(look, Vec(0.0, 0.0, -1.0))
        return Scene(items, place_lights(self._model, look, poses, eye, gaze))

    def _draw(
        self, ray: Vec, depth: jax.Array, packed: jax.Array, scene: Scene, layer: slice
    ) -> jax.Array:
        """Paints a layer of the items over packed colours, which show the items before it."""
        blockers = [item for item in scene.items if self._shadows and not item.shape.is_plane]
        painter = Painter(ray, self._pixel, scene.lights, blockers)
        canvas = Canvas(unpack(packed), depth)
        canvas = canvas._replace(depth=painter.paint(canvas, scene.items[: layer.start]).depth)
        return pack(painter.paint(canvas, scene.items[layer]).color)

    def _draw_all(self, view: View, scene: Scene, packed: jax.Array) -> jax.Array:
        table, read = tabulate(scene, len(packed))
        return self._draw(view.ray, view.depth, packed, read(table[:, None, None]), np.s_[0:])

    def _draw_busy_tiles(self, view: View, scene: Scene, packed: jax.Array) -> jax.Array:
        """Equals `_draw_all`, but looks for planes and for solids only where they may be."""
        planes = sum(item.shape.is_plane for item in scene.items)
        for layer in np.s_[0:planes, planes:]:
            if scene.items[layer]:
                packed = self._draw_layer(view, scene, packed, layer)
        return packed

    def _draw_layer(self, view: View, scene: Scene, packed: jax.Array, layer: slice) -> jax.Array:
        if not self._shadows:
            scene = scene._replace(items=scene.items[: layer.stop])
        table, read = tabulate(scene, len(packed))
        middle = self._rays(view.look, tiles.pixel_grid(self.size).mean(axis=-1) + 0.5)
        spread = self._pixel * (tiles.RADIUS + 1)  # With a pixel for the soft edge.
        items = read(table[:, None]).items[layer]
        gaps = (clearance(item.shape.kind, item.placed, middle, spread) for item in items)

        def draw(env: jax.Array, tile: jax.Array, old: jax.Array) -> jax.Array:
            ray, depth = jax.tree.map(lambda a: jnp.asarray(a)[tile], (view.ray, view.depth))
            return self._draw(ray, depth, old, read(table[env, None]), layer)

        return tiles.update_where(functools.reduce(lesser, gaps) <= 0, packed, draw)
