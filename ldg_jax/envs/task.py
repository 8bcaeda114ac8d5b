"""What a task defines: its model, reset, observation, reward and termination."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from ldg_jax.errors import InputError
from ldg_jax.physics.dynamics import Ranges, Variation
from ldg_jax.physics.engine import Fields, PhysicsState
from ldg_jax.physics.profiles import FastProfile

EPISODE_STEPS = 1000
"""No episode has more steps than this."""
TORSO = 1
"""The index of the root body."""


@contextlib.contextmanager
def quiet_compiler() -> Iterator[None]:
    """Hides MuJoCo's notice that Gymnasium's HalfCheetah uses a deprecated attribute."""
    usual = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(lambda _: None)  # Gymnasium's way of loading reports it here.
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*settotalmass")
            yield
    finally:
        mujoco.set_mju_user_warning(usual)


class Moment(NamedTuple):
    """One env at one instant."""

    qpos: jax.Array
    qvel: jax.Array
    derived: Fields
    """The `MjData` fields that the task names, as the last step left them. Zeros at a reset."""
    goal: jax.Array
    """What the task drew for this episode."""
    age: Any = None
    """The steps since the reset. In a reward, those before the step that is rewarded."""
    action: Any = None
    """The latest action, if the task `remembers_action`. Zeros at a reset."""


class Move(NamedTuple):
    """The control step that led to a moment."""

    ctrl: jax.Array
    """What reached the motors."""
    velocity: jax.Array
    """The change of `Task.position`, per second."""
    action_change: Any = None
    """This action less the one before, if the task `remembers_action`."""


class Task:
    """The rules of an env. Methods take one env; the caller vmaps them."""

    name: str
    observation_size: int
    action_size: int
    control_period: float
    """Seconds in a control step."""
    action_repeat = 1
    """The control steps for which an action is held. Their rewards are summed."""
    episode_steps = EPISODE_STEPS
    """The actions after which an episode times out."""
    ranges = Ranges()
    """The physics to train on."""
    variations: tuple[Variation, ...] = ()
    """More of it: factors of single bodies, joints, geoms and actuators."""
    inertia_follows_mass = False
    latency = (0, 0)
    """The least and the most steps by which actions arrive late in training."""
    push = 0.0
    """The hardest push in training, in newtons."""
    push_every = 100
    sensor_noise: np.ndarray | None = None
    """The standard deviation of the noise on each observation."""
    command_size = 0
    """How many of the observations, the last ones, are orders and no part of the dynamics."""
    remembers_action = False
    torso = TORSO
    """The body that carries payloads and is pushed."""
    fast: FastProfile | None = None
    """None where the model has no cheaper form."""
    planar = True
    derived: tuple[str, ...] = ()
    """The `MjData` fields that the task reads."""
    reference: str | None = None
    """The library whose own env can referee this task."""
    success_reward: float | None = None
    """For a task scored by success: the last reward from which an episode counts as one."""

    @property
    def action_limit(self) -> np.ndarray:
        """Commands are clipped to ± this before they reach the motors."""
        return np.ones(self.action_size, np.float32)

    def load_spec(self) -> mujoco.MjSpec:
        """The model."""
        raise NotImplementedError

    def load_model(self, profile: str) -> mujoco.MjModel:
        """The compiled model under a physics profile."""
        with quiet_compiler():
            spec = self.load_spec()
            if profile == "fast" and self.fast:
                self.fast.apply(spec, self.control_period)
            return spec.compile()

    def substeps(self, model: mujoco.MjModel) -> int:
        """Physics steps in a control step."""
        return round(self.control_period / model.opt.timestep)

    def starts(self, model: mujoco.MjModel, rng: np.random.Generator) -> Any:
        """Arrays for `reset` to draw from, where drawing a first state needs the simulator."""
        return None

    def actuate(
        self, command: jax.Array, torque: jax.Array, dead: jax.Array, fields: Fields
    ) -> tuple[jax.Array, Fields]:
        """The controls and model fields of all envs, under a torque factor and dead motors."""
        return jnp.where(dead, 0.0, torque * command), fields

    def reset(self, model: mujoco.MjModel, starts: Any, key: jax.Array) -> PhysicsState:
        """A fresh first state."""
        raise NotImplementedError

    def draw_goal(self, key: jax.Array) -> jax.Array:
        """An episode's `Moment.goal`."""
        return jnp.zeros(0)

    def observe(self, now: Moment) -> jax.Array:
        """The state observation."""
        raise NotImplementedError

    def features(self, observation: jax.Array) -> jax.Array:
        """What the agent makes of raw observations: [..., size] -> [..., size]."""
        return observation

    def healthy(self, now: Moment) -> jax.Array:
        """Whether the episode may go on."""
        return jnp.array(True)

    def out_of_room(self, now: Moment) -> jax.Array:
        """Whether the episode is cut short through no fault of the policy's, as by a timeout."""
        return jnp.array(False)

    def position(self, now: Moment) -> jax.Array:
        """The forward coordinate after a step."""
        return now.qpos[0]

    def first_position(self, qpos: jax.Array) -> jax.Array:
        """The forward coordinate at a reset."""
        return qpos[0]

    def errors(self, now: Moment) -> dict[str, jax.Array]:
        """What is worth reporting besides the reward, by name and unit."""
        return {}

    def reward(self, now: Moment, move: Move) -> jax.Array:
        """The reward of the control step that arrived at `now`."""
        raise NotImplementedError

    @property
    def sensor_scale(self) -> np.ndarray:
        """A typical swing of each observation, the unit in which sensors are miscalibrated."""
        return np.ones(self.observation_size)

    @property
    def measured(self) -> np.ndarray:
        """Which observations come from a sensor, and so can be miscalibrated."""
        return np.ones(self.observation_size, bool)

    def tilted(self, angle: float) -> tuple[np.ndarray, np.ndarray]:
        """(A, b): sensors on a mount that is pitched by `angle` read A·observation + b."""
        raise InputError(f"{self.name} has no sensor mount to tilt")
