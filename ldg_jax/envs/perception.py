"""What stands between a task's state and its agent: a camera, or sensors that may be off."""

import dataclasses
import functools
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from ldg_jax import settings
from ldg_jax.envs.task import Task
from ldg_jax.envs.tasks.visual import VisualTask
from ldg_jax.errors import InputError
from ldg_jax.settings import setting
from ldg_jax.vision.distractions import Distraction, distract

if TYPE_CHECKING:
    from ldg_jax.vision.renderer import Renderer


@dataclasses.dataclass(frozen=True)
class Perception(Distraction):
    """How the senses differ from those of training. One seed gives one fixed target."""

    sensor_gain: float = setting(
        0.0, "Each observation is multiplied by e to a power drawn from ± this.", low=0, high=3
    )
    sensor_offset: float = setting(
        0.0, "Each observation is off by up to this many of its typical swings.", low=0, high=100
    )
    sensor_tilt: float = setting(
        0.0, "Degrees by which the torso's sensors are pitched.", low=-90, high=90
    )
    sensor_crosstalk: float = setting(
        0.0, "Each observation picks up this much of a random mix of the others.", low=0, high=1
    )

    def __post_init__(self) -> None:
        for name, value in settings.parse(type(self), vars(self)).items():
            object.__setattr__(self, name, value)

    def check_senses(self, pixels: bool) -> None:
        """Raises if an agent that sees, or one that does not, would not notice a change."""
        if any((self.color, self.camera, self.background, self.lighting)) and not pixels:
            raise InputError("color, camera, background and lighting are for policies that see")
        if self.miscalibrated and pixels:
            raise InputError("the sensor_ shifts are for state policies, and this one sees")

    @property
    def miscalibrated(self) -> bool:
        """Whether the state observation is changed."""
        return any((self.sensor_gain, self.sensor_offset, self.sensor_tilt, self.sensor_crosstalk))


class Affine(struct.PyTreeNode):
    """x -> matrix·x + offset, on the last axis."""

    matrix: jax.Array
    offset: jax.Array

    @classmethod
    def identity(cls, size: int) -> "Affine":
        """The map that changes nothing."""
        return cls(jnp.eye(size), jnp.zeros(size))

    def __call__(self, x: jax.Array) -> jax.Array:
        """[..., size] -> [..., size]."""
        return jnp.matmul(x, self.matrix.T, precision="highest") + self.offset

    def after(self, first: "Affine") -> "Affine":
        """The map that applies `first`, and then this one."""
        return Affine(
            jnp.matmul(self.matrix, first.matrix, precision="highest"), self(first.offset)
        )

    def inverse(self) -> "Affine":
        """The map that undoes this one."""
        back = Affine(jnp.linalg.inv(self.matrix), jnp.zeros_like(self.offset))
        return back.replace(offset=-back(self.offset))


class Camera(struct.PyTreeNode):
    """A visual task's first camera, under one look."""

    view: Any
    task: VisualTask = struct.field(pytree_node=False)
    renderer: "Renderer" = struct.field(pytree_node=False)

    def __call__(self, qpos: jax.Array, goal: jax.Array) -> jax.Array:
        """[envs, ...] -> uint8 [envs, height, width, 3]."""
        return self.renderer.render(self.view, jax.vmap(self.task.poses)(qpos, goal))


def make_sensor(
    task: Task, image_size: int | None, perception: Perception
) -> Camera | Affine | None:
    """A camera if there is an `image_size`. Otherwise the sensors' error, if they have one."""
    perception.check_senses(bool(image_size))
    if not image_size:
        return miscalibration(task, perception) if perception.miscalibrated else None
    assert isinstance(task, VisualTask)
    renderer = _renderer(task, image_size)
    distraction = settings.assemble(Distraction, vars(perception))
    look = distract(task.model, 0, distraction, task.floor_opacity)
    return Camera(renderer.view(look), task, renderer)


@functools.cache  # Cameras that differ only in their look then share compiled programs.
def _renderer(task: VisualTask, image_size: int) -> "Renderer":
    from ldg_jax.vision.renderer import Renderer  # MJX is slow to import.

    return Renderer(task.model, 0, (image_size, image_size), movable=task.movable)


def miscalibration(task: Task, perception: Perception) -> Affine:
    """The mount is tilted, then channels leak into each other, then each has a gain and offset."""
    size, scale = task.observation_size, task.sensor_scale
    rng = np.random.default_rng(np.random.SeedSequence(perception.distraction_seed, spawn_key=(4,)))
    gain = np.exp(perception.sensor_gain * rng.uniform(-1, 1, size))
    offset = perception.sensor_offset * scale * rng.uniform(-1, 1, size)
    leak = rng.normal(size=(size, size)) * (1 - np.eye(size)) / np.sqrt(max(size - 1, 1))
    matrix = gain[:, None] * (
        np.eye(size) + perception.sensor_crosstalk * leak * scale[:, None] / scale
    )
    for channel in np.flatnonzero(~task.measured):
        matrix[:, channel] = matrix[channel] = np.eye(size)[channel]
        offset[channel] = 0
    if perception.sensor_tilt:
        turn, shift = task.tilted(np.radians(perception.sensor_tilt))
        matrix, offset = matrix @ turn, offset + matrix @ shift
    return Affine(*jax.device_put((matrix.astype(np.float32), offset.astype(np.float32))))
