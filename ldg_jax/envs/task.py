"""What a task defines: its model, reset, observation, reward and termination."""

import contextlib
import importlib.resources
import warnings
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from ldg_jax.physics.dynamics import Ranges
from ldg_jax.physics.engine import Fields, PhysicsState
from ldg_jax.physics.profiles import FastProfile

EPISODE_STEPS = 1000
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


class Outcome(NamedTuple):
    """How a task judges one control step."""

    reward: jax.Array
    terminated: jax.Array
    position: jax.Array
    """How far forward the robot now is. The next step is rewarded for the difference."""


class Task:
    """Forward locomotion as in Gymnasium v5. Methods take one env; the caller vmaps them."""

    name: ClassVar[str]
    gymnasium_id: ClassVar[str]
    model_file: ClassVar[str]
    observation_size: ClassVar[int]
    action_size: ClassVar[int]
    control_period: ClassVar[float]
    """Seconds between actions."""
    ranges: ClassVar[Ranges]
    """LDG, Table B.2."""
    fast: ClassVar[FastProfile]
    control_cost: ClassVar[float]
    reset_noise: ClassVar[float]
    gaussian_reset_velocity: ClassVar[bool] = False
    healthy_reward: ClassVar[float] = 1.0
    planar: ClassVar[bool] = True
    derived: ClassVar[tuple[str, ...]] = ()
    """The `MjData` fields that `outcome` reads."""

    def __init__(self) -> None:
        self.has_ankle_limit = False
        self.action_limit = np.ones(self.action_size, np.float32)
        """Commands are clipped to ± this before they reach the motors."""

    def load_spec(self) -> mujoco.MjSpec:
        """The model, from the installed Gymnasium."""
        assets = importlib.resources.files("gymnasium") / "envs" / "mujoco" / "assets"
        return mujoco.MjSpec.from_file(str(assets / self.model_file))

    def load_model(self, profile: str) -> mujoco.MjModel:
        """The compiled model under a physics profile."""
        spec = self.load_spec()
        if profile == "fast":
            self.fast.apply(spec, self.control_period)
        with quiet_compiler():
            return spec.compile()

    def substeps(self, model: mujoco.MjModel) -> int:
        """Physics steps in a control step."""
        return round(self.control_period / model.opt.timestep)

    def reset(self, model: mujoco.MjModel, key: jax.Array) -> PhysicsState:
        """A fresh first state."""
        noise = jax.random.uniform(key, (model.nq + model.nv,), minval=-1 + 1e-7, maxval=1)
        qpos, qvel = noise[: model.nq], noise[model.nq :]
        if self.gaussian_reset_velocity:
            qvel = jnp.sqrt(2.0) * jax.scipy.special.erfinv(qvel)
        return PhysicsState.at(
            model, model.qpos0 + self.reset_noise * qpos, self.reset_noise * qvel
        )

    def observe(self, state: PhysicsState) -> jax.Array:
        """The observation as Gymnasium gives it."""
        return jnp.concatenate([state.qpos[1:], jnp.clip(state.qvel, -10, 10)])

    def features(self, observation: jax.Array) -> jax.Array:
        """What the agent makes of raw observations: [..., size] -> [..., size]."""
        return observation

    def healthy(self, state: PhysicsState) -> jax.Array:
        """Whether the episode may go on."""
        return jnp.array(True)

    def position(self, state: PhysicsState, derived: Fields) -> jax.Array:
        """The forward coordinate after a step. At a reset it is `qpos[0]`."""
        return state.qpos[0]

    def cost(self, ctrl: jax.Array, derived: Fields) -> jax.Array:
        """What a step subtracts from the reward."""
        return self.control_cost * jnp.sum(ctrl**2)

    def outcome(
        self, position_before: jax.Array, state: PhysicsState, derived: Fields, ctrl: jax.Array
    ) -> Outcome:
        """Judges the step that applied `ctrl` and arrived at `state`."""
        position, healthy = self.position(state, derived), self.healthy(state)
        velocity = (position - position_before) / self.control_period
        reward = velocity + self.healthy_reward * healthy - self.cost(ctrl, derived)
        return Outcome(reward, ~healthy, position)
