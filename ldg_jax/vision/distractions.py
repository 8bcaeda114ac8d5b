"""Visual distractions. Colour, camera and background are calibrated as in ILA's code."""

import dataclasses

import mujoco
import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from ldg_jax import settings
from ldg_jax.settings import setting
from ldg_jax.vision.backgrounds import list_images, read_image
from ldg_jax.vision.camera import Camera, at_rest
from ldg_jax.vision.look import Look, color_materials

_COLOR_STEP = 0.5
_CAMERA_ANGLE = np.radians(22.5)
_LIGHT_ANGLE = np.radians(45)
_SKY_SIDE = 800


def _intensity(meaning: str) -> float:
    return setting(0.0, f"{meaning}, from 0 to 1.", low=0, high=1)


@dataclasses.dataclass(frozen=True)
class Distraction:
    """How the pictures of a target world differ. All kinds apply together."""

    color: float = _intensity("How far the colours move")
    camera: float = _intensity("How far the camera orbits and rolls")
    background: float = _intensity("How much of the sky is a photograph")
    lighting: float = _intensity("How far the lights tilt, dim or brighten, and change hue")
    backgrounds: str | None = setting(
        None, "A folder of images for the sky. By default, scikit-image's sample photographs."
    )
    distraction_seed: int = setting(0, "Chooses the target at these intensities.", low=0)

    def __post_init__(self) -> None:
        for name, value in settings.parse(Distraction, vars(self)).items():
            object.__setattr__(self, name, value)


def distract(
    model: mujoco.MjModel, camera: int | str, distraction: Distraction, floor_opacity: float
) -> Look:
    """The look of one target. `floor_opacity` is the task's at background intensity 1."""
    look = Look.of(model)
    streams = np.random.default_rng(distraction.distraction_seed).spawn(4)
    if distraction.color:
        look = _recolor(look, model, distraction.color, streams[0])
    if distraction.camera:
        look = _orbit(look, Camera.of(model, camera), distraction.camera, streams[1])
    if distraction.background:
        look = _blend_sky(look, distraction.backgrounds, distraction.background, streams[2])
        opacity = 1 + distraction.background * (floor_opacity - 1)
        look = look.replace(floor_opacity=np.asarray(opacity, np.float32))
    if distraction.lighting:
        look = _relight(look, model, Camera.of(model, camera), distraction.lighting, streams[3])
    return look


def _signs(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return rng.choice([-1.0, 1.0], shape)


def _recolor(look: Look, model: mujoco.MjModel, intensity: float, rng: np.random.Generator) -> Look:
    """Moves each channel of each material up or down. Geoms of one plain colour count as one."""
    groups = color_materials(model)
    plain = np.flatnonzero(groups[: model.ngeom] < 0)
    groups[plain] = model.nmat + np.unique(look.colors[plain], axis=0, return_inverse=True)[1]
    steps = _COLOR_STEP * intensity * _signs(rng, model.nmat + model.ngeom, 3)
    colors = np.array(look.colors)
    colors[groups >= 0, :3] += steps[groups[groups >= 0]]
    return look.replace(colors=colors.clip(0, 1))


def _orbit(look: Look, camera: Camera, intensity: float, rng: np.random.Generator) -> Look:
    """Moves the camera about the origin, or about what it tracks, then aims it and rolls it."""
    pivot = camera.subject if camera.tracks else np.zeros(3)
    backward = camera.matrix[:, 2]
    aim = camera.position - backward * np.linalg.norm(camera.position - camera.subject)
    x, y, z = offset = camera.position - pivot
    turn, tilt, roll = _CAMERA_ANGLE * intensity * _signs(rng, 3)
    start = np.array([np.arctan2(y, x), np.arctan2(np.hypot(x, y), z)])
    angles = start + np.array([turn, tilt])
    overhead = backward[2] > 0.999
    if not overhead:  # It stays on its side of the robot, and does not dip below the pivot.
        limit = 0 if y <= 0 else np.pi
        angles = angles.clip([limit - np.pi, 0], [limit, max(start[1], np.pi / 2)])
    azimuth, polar = angles
    direction = [np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth), np.cos(polar)]
    position = pivot + np.linalg.norm(offset) * np.array(direction)

    new_backward = (position - aim) / np.linalg.norm(position - aim)
    if overhead:  # Looking down, no direction is level: take the shortest turn.
        matrix = Rotation.align_vectors(new_backward, backward)[0].as_matrix() @ camera.matrix
    else:
        right = np.cross([0, 0, 1], new_backward)
        right /= np.linalg.norm(right)
        matrix = np.column_stack([right, np.cross(new_backward, right), new_backward])
    matrix = matrix @ Rotation.from_rotvec([0, 0, roll]).as_matrix()
    return look.replace(
        camera_shift=np.float32(position - camera.position),
        camera_turn=np.float32(matrix @ camera.matrix.T),
    )


def _blend_sky(look: Look, folder: str | None, intensity: float, rng: np.random.Generator) -> Look:
    """Puts one photograph on every face of the skybox."""
    images = list_images(folder)
    photo = Image.fromarray(read_image(images[rng.integers(len(images))], _SKY_SIDE))
    faces = [
        Image.fromarray(face).resize(photo.size).convert("RGBA") for face in np.asarray(look.sky)
    ]
    faces = [Image.blend(face, Image.alpha_composite(face, photo), intensity) for face in faces]
    return look.replace(sky=np.stack(faces)[..., :3])


def _relight(
    look: Look, model: mujoco.MjModel, camera: Camera, intensity: float, rng: np.random.Generator
) -> Look:
    """Tilts the lights about the robot, halves or doubles them, and tints them by a quarter."""
    heading = rng.uniform(0, 2 * np.pi)
    axis = np.array([np.cos(heading), np.sin(heading), 0])
    turn = Rotation.from_rotvec(_LIGHT_ANGLE * intensity * axis).as_matrix()
    offsets = at_rest(model).light_xpos - camera.subject
    gain = np.float32(2 ** (intensity * _signs(rng, 1)) * (1 + intensity * _signs(rng, 3) / 4))
    return look.replace(
        ambient=look.ambient * gain,
        diffuse=look.diffuse * gain,
        specular=look.specular * gain,
        light_shift=np.float32(offsets @ turn.T - offsets),
        light_turn=np.float32(turn),
    )
