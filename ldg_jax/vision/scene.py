"""What there is to draw in a model, and where it is in each env."""

import dataclasses
from typing import Any

import jax.numpy as jnp
import mujoco
import numpy as np
from mujoco import mjtGeom

from ldg_jax.errors import InputError, unknown_name
from ldg_jax.physics.kinematics import Poses
from ldg_jax.vision.camera import at_rest, is_still
from ldg_jax.vision.look import Look, texture_pixels
from ldg_jax.vision.primitives import SOLIDS, Placed
from ldg_jax.vision.tendons import Tendon
from ldg_jax.vision.textures import Texture
from ldg_jax.vision.vectors import TINY, Axes, Vec

_SHOWN_GROUPS = 3
_FLAT_TOPPED = (mjtGeom.mjGEOM_PLANE, mjtGeom.mjGEOM_BOX, mjtGeom.mjGEOM_CYLINDER)


@dataclasses.dataclass(frozen=True, eq=False)
class Shape:
    """A geom, a site, or a link of a tendon."""

    source: str | Tendon
    """The word geom or site, or the tendon of which this is link `index`."""
    index: int
    kind: mjtGeom
    size: np.ndarray
    row: int
    """In `Look.colors`."""
    opaque: bool
    rest: tuple[np.ndarray, np.ndarray] | None
    """The position and the matrix, if they never change."""
    specular: float = 0.5
    shininess: float = 0.5
    emission: float = 0.0
    texture: Texture | None = None
    tint: tuple[float, ...] = (1.0, 1.0, 1.0)
    """The mean colour of a cube texture, or of one on a round solid, which stands in for it."""

    @property
    def is_plane(self) -> bool:
        return self.kind == mjtGeom.mjGEOM_PLANE

    @property
    def is_floor(self) -> bool:
        return self.is_plane and self.rest is not None and self.rest[1][2, 2] > 0.99

    def color(self, look: Look, poses: Poses) -> tuple[Vec, Any]:
        """Its colour and its alpha in each env."""
        rgb, alpha = look.colors[self.row, :3], look.colors[self.row, 3]
        if isinstance(self.source, Tendon):
            rgb = self.source.color(poses.site_xpos, rgb)
        return Vec.of(rgb), alpha * (look.floor_opacity if self.is_floor else 1)

    def place(self, poses: Poses, eye: Vec) -> Placed:
        """The shape in each env, seen from `eye`."""
        if isinstance(self.source, Tendon):
            start, end = (Vec.of(ends[:, self.index]) for ends in self.source.ends(poses.site_xpos))
            span = end - start
            size = Vec(self.size[0], jnp.sqrt(span.dot(span) + TINY) / 2, self.size[2])
            return Placed(start.mix(end, 0.5) - eye, Axes(*[span.unit()] * 3), size)
        position, matrix = self.rest or (
            getattr(poses, f"{self.source}_{name}")[:, self.index] for name in ("xpos", "xmat")
        )
        return Placed(Vec.of(position) - eye, Axes.of(matrix), Vec.of(self.size))


def visible_shapes(model: mujoco.MjModel, movable: tuple[str, ...]) -> list[Shape]:
    """What MuJoCo shows with its default options."""
    data, colors = at_rest(model), Look.of(model).colors
    counts = {"geom": model.ngeom, "site": model.nsite, "tendon": model.ntendon}
    parts = [(source, index) for source, count in counts.items() for index in range(count)]
    names = [getattr(model, source)(index).name for source, index in parts]
    for name in set(movable) - set(names):
        raise unknown_name("geom or site", name, filter(None, names))

    shapes = []
    for row, (source, index) in enumerate(parts):
        if getattr(model, f"{source}_group")[index] >= _SHOWN_GROUPS or colors[row, 3] == 0:
            continue
        material, label = getattr(model, f"{source}_matid")[index], names[row] or index
        common: dict[str, Any] = {"row": row, "opaque": bool(colors[row, 3] >= 0.995)}
        if source == "tendon":
            size = np.float32([model.tendon_width[index], 0, 0])
            common |= _finish(model, material, mjtGeom.mjGEOM_CAPSULE, size)
            tendon = Tendon.of(model, index)
            shapes += [
                Shape(tendon, link, mjtGeom.mjGEOM_CAPSULE, size, rest=None, **common)
                for link in range(tendon.links)
            ]
            continue
        part, pose = getattr(model, source)(index), getattr(data, source)(index)
        kind, size = mjtGeom(part.type[0]), np.float32(part.size)
        if kind not in SOLIDS and kind != mjtGeom.mjGEOM_PLANE:
            word = kind.name.removeprefix("mjGEOM_").lower()
            raise InputError(
                f"{source} {label!r} is of type {word}, which the renderer cannot draw: "
                f"use primitives, or hide it with group={_SHOWN_GROUPS}"
            )
        still = is_still(model, part.bodyid[0]) and names[row] not in movable
        rest = (np.float32(pose.xpos), np.float32(pose.xmat).reshape(3, 3)) if still else None
        common |= _finish(model, material, kind, size)
        shapes.append(Shape(source, index, kind, size, rest=rest, **common))
    return shapes


def _finish(model: mujoco.MjModel, material: int, kind: mjtGeom, size: np.ndarray) -> dict:
    """The fields of a `Shape` that its material sets."""
    if material < 0:
        return {}
    finish: dict[str, Any] = {
        name: float(getattr(model, f"mat_{name}")[material])
        for name in ("specular", "shininess", "emission")
    }
    texture = model.mat_texid[material, mujoco.mjtTextureRole.mjTEXROLE_RGB]
    if texture < 0:
        return finish
    pixels = texture_pixels(model, texture) / np.float32(255)
    if model.tex_type[texture] != mujoco.mjtTexture.mjTEXTURE_2D or kind not in _FLAT_TOPPED:
        return finish | {"tint": tuple(pixels.mean(axis=(0, 1), dtype=float).tolist())}
    half = size[[0, 0] if kind == mjtGeom.mjGEOM_CYLINDER else [0, 1]]
    stretch = np.where((half > 0) & (model.mat_texuniform[material] == 0), half, 1)
    repeats = np.maximum(model.mat_texrepeat[material] / stretch / 2, TINY)
    return finish | {
        "texture": Texture(pixels, repeats, np.where(half, half, 0.5 / repeats) * [-1, 1])
    }
