"""finger-spin and finger-turn_easy."""

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from ldg_jax.envs.task import Moment, Move
from ldg_jax.envs.tasks.control import ControlTask, joint_box, without_contact
from ldg_jax.physics.engine import Fields, PhysicsState

_SPIN_SPEED = 15.0
_TIP_RADIUS = 0.13
_TARGET_SIZE = 0.07


class _Finger(ControlTask):
    """Two joints beside a free-turning body."""

    action_size = 2
    control_period = 0.02
    derived = ("sensordata",)

    def starts(self, model: mujoco.MjModel, rng: np.random.Generator) -> np.ndarray:
        box = joint_box(model)
        return without_contact(model, lambda: rng.uniform(*box))

    def reset(self, model: mujoco.MjModel, starts: jax.Array, key: jax.Array) -> PhysicsState:
        return PhysicsState.at(model, jax.random.choice(key, starts), jnp.zeros(model.nv))

    def observe(self, now: Moment) -> jax.Array:
        """The joints, the spinner's tip, the velocities and two touch sensors."""
        first = self.model.sensor("touchtop").adr[0]
        touch = jnp.log1p(now.derived["sensordata"][first : first + 2])
        return jnp.concatenate([now.qpos[:2], _tip(now), now.qvel, touch])


def _tip(now: Moment) -> jax.Array:
    """Its (x, z) from the hinge, whose axis is −y."""
    return _TIP_RADIUS * jnp.array([-jnp.sin(now.qpos[2]), jnp.cos(now.qpos[2])])


class FingerSpin(_Finger):
    """Keep the body spinning."""

    name = "finger-spin"
    observation_size = 9
    observation_layout = (("position", 2), ("tip", 2), ("velocity", 3), ("touch", 2))
    action_repeat = 2

    def load_spec(self) -> mujoco.MjSpec:
        """The hinge is looser, and the markers are hidden."""
        spec = super().load_spec()
        spec.joint("hinge").damping[0] = 0.03
        spec.site("target").rgba[3] = spec.site("tip").rgba[3] = 0
        return spec

    def reward(self, now: Moment, move: Move) -> jax.Array:
        """1 while it is fast enough."""
        return 1.0 * (now.qvel[2] <= -_SPIN_SPEED)


class FingerTurnEasy(_Finger):
    """Turn the body's tip into a target."""

    name = "finger-turn_easy"
    observation_size = 12
    observation_layout = (*FingerSpin.observation_layout, ("target", 2), ("distance", 1))
    movable = ("target",)

    def load_spec(self) -> mujoco.MjSpec:
        """The target is large."""
        spec = super().load_spec()
        spec.site("target").size[0] = _TARGET_SIZE
        return spec

    def draw_goal(self, key: jax.Array) -> jax.Array:
        """The target's (x, z) from the hinge, on the tip's circle."""
        angle = jax.random.uniform(key, minval=-jnp.pi, maxval=jnp.pi)
        return _TIP_RADIUS * jnp.array([jnp.sin(angle), jnp.cos(angle)])

    def placed(self, goal: jax.Array) -> Fields:
        """See `VisualTask`."""
        model = self.model
        place = model.body("spinner").pos + jnp.array([goal[0], 0, goal[1]])
        return {"site_pos": jnp.asarray(model.site_pos).at[model.site("target").id].set(place)}

    def observe(self, now: Moment) -> jax.Array:
        """Also the target, and the tip's distance from its surface."""
        return jnp.concatenate([super().observe(now), now.goal, _distance(now)[None]])

    def reward(self, now: Moment, move: Move) -> jax.Array:
        """1 while the tip is inside the target."""
        return 1.0 * (_distance(now) <= 0)


def _distance(now: Moment) -> jax.Array:
    return jnp.linalg.norm(now.goal - _tip(now)) - _TARGET_SIZE
