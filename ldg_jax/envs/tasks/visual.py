"""What the tasks that can be seen through a camera share."""

import functools
from typing import TYPE_CHECKING

import jax
import mujoco

from ldg_jax.envs.task import Task
from ldg_jax.physics.dynamics import Ranges
from ldg_jax.physics.engine import Fields

if TYPE_CHECKING:
    from ldg_jax.physics.kinematics import Kinematics, Poses


class VisualTask(Task):
    """A task that can be played from the model's first camera, as well as from its state."""

    ranges = Ranges(mass=(0.5, 2.0), damping=(0.5, 2.0), torque=(0.5, 1.5))
    control_steps: int
    """The length of an episode."""
    movable: tuple[str, ...] = ()
    """The geoms and sites that `placed` moves."""
    floor_opacity = 0.3
    """Under a background distraction of intensity 1."""

    def __init__(self, action_repeat: int | None = None) -> None:
        self.action_repeat = action_repeat or self.action_repeat
        self.episode_steps = self.control_steps // self.action_repeat

    @functools.cached_property
    def model(self) -> mujoco.MjModel:
        """The unchanged model, to read sizes and indices from."""
        return self.load_model("exact")

    @functools.cached_property
    def _kinematics(self) -> "Kinematics":
        from ldg_jax.physics.kinematics import Kinematics  # MJX is slow to import.

        return Kinematics(self.model)

    def placed(self, goal: jax.Array) -> Fields:
        """The model fields that put the target where `goal` says."""
        return {}

    def poses(self, qpos: jax.Array, goal: jax.Array) -> "Poses":
        """Where everything is."""
        return self._kinematics(qpos, self.placed(goal))
