"""How a model looks: all that a distraction can change."""

import jax
import mujoco
import numpy as np
from flax.struct import PyTreeNode

_UNSET_RGBA = (0.5, 0.5, 0.5, 1.0)


class Look(PyTreeNode):
    """Shifts are in world coordinates, and turns are rotations about the world's axes."""

    colors: jax.Array
    """[geoms + sites + tendons, 4], as RGBA."""
    sky: jax.Array
    """uint8 [6, side, side, 3]: the faces of the skybox, in MuJoCo's order."""
    floor_opacity: jax.Array
    """Multiplies the alpha of the planes that face up."""
    ambient: jax.Array
    """[1 + lights, 3], with the headlight first, as are `diffuse` and `specular`."""
    diffuse: jax.Array
    specular: jax.Array
    light_shift: jax.Array
    """[lights, 3]."""
    light_turn: jax.Array
    camera_shift: jax.Array
    camera_turn: jax.Array

    @classmethod
    def of(cls, model: mujoco.MjModel) -> "Look":
        """The look that the model declares."""
        headlight = model.vis.headlight
        active = np.append(headlight.active, model.light_active)[:, None] > 0
        lights = {
            name: active * np.vstack([getattr(headlight, name), getattr(model, f"light_{name}")])
            for name in ("ambient", "diffuse", "specular")
        }
        if not active.any():
            lights["ambient"][0] = 0.3  # As MuJoCo lights a scene that has no light.
        colors = np.vstack([model.geom_rgba, model.site_rgba, model.tendon_rgba])
        materials = color_materials(model)
        colors[materials >= 0] = model.mat_rgba[materials[materials >= 0]]
        fields = lights | {
            "colors": colors,
            "floor_opacity": 1,
            "light_shift": np.zeros((model.nlight, 3)),
            "light_turn": np.eye(3),
            "camera_shift": np.zeros(3),
            "camera_turn": np.eye(3),
        }
        return cls(sky=_sky(model), **{k: np.asarray(v, np.float32) for k, v in fields.items()})


def color_materials(model: mujoco.MjModel) -> np.ndarray:
    """The material that colours each row of `Look.colors`, or -1 where its own RGBA does."""
    own = np.vstack([model.geom_rgba, model.site_rgba, model.tendon_rgba]) != _UNSET_RGBA
    materials = np.concatenate([model.geom_matid, model.site_matid, model.tendon_matid])
    return np.where(own.any(axis=1), -1, materials)


def texture_pixels(model: mujoco.MjModel, texture: int) -> np.ndarray:
    """uint8 [height, width, 3]."""
    shape = model.tex_height[texture], model.tex_width[texture], model.tex_nchannel[texture]
    pixels = model.tex_data[model.tex_adr[texture] :][: np.prod(shape)].reshape(shape)
    return pixels[..., [0, 1, 2] if shape[2] >= 3 else [0, 0, 0]]


def _sky(model: mujoco.MjModel) -> np.ndarray:
    skyboxes = np.flatnonzero(model.tex_type == mujoco.mjtTexture.mjTEXTURE_SKYBOX)
    if not skyboxes.size:
        return np.zeros((6, 1, 1, 3), np.uint8)
    pixels = texture_pixels(model, skyboxes[0])
    side = pixels.shape[1]
    return np.broadcast_to(pixels.reshape(-1, side, side, 3), (6, side, side, 3))
