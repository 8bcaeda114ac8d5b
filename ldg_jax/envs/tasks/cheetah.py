"""cheetah-run."""

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from mujoco.batch import Batch

from ldg_jax.envs.task import Moment, Move
from ldg_jax.envs.tasks.control import ControlTask
from ldg_jax.physics.engine import PhysicsState
from ldg_jax.physics.profiles import FastProfile

_POOL = 512
_SETTLING_STEPS = 200
_FULL_SPEED = 10.0


class CheetahRun(ControlTask):
    """Run at 10 m/s."""

    name = "cheetah-run"
    observation_size = 17
    observation_layout = (("position", 8), ("velocity", 9))
    action_size = 6
    control_period = 0.01
    fast = FastProfile(substeps=1, iterations=6, line_search_iterations=8, implicit_damping=True)
    floor_opacity = 1.0

    def starts(self, model: mujoco.MjModel, rng: np.random.Generator) -> np.ndarray:
        """Random leg poses, left to settle for two seconds: [pool, nq + nv]."""
        batch, limited = Batch(model, _POOL), model.jnt_limited.astype(bool)
        qpos, qvel = batch.bind("qpos"), batch.bind("qvel")
        qpos[:, limited] = rng.uniform(*model.jnt_range[limited].T, (_POOL, limited.sum()))
        batch.step(nstep=_SETTLING_STEPS)
        return np.concatenate([qpos, qvel], axis=1, dtype=np.float32)

    def reset(self, model: mujoco.MjModel, starts: jax.Array, key: jax.Array) -> PhysicsState:
        """One of the settled states."""
        return PhysicsState.at(model, *jnp.split(jax.random.choice(key, starts), 2))

    def observe(self, now: Moment) -> jax.Array:
        """All but the distance run."""
        return jnp.concatenate([now.qpos[1:], now.qvel])

    def reward(self, now: Moment, move: Move) -> jax.Array:
        """In proportion to speed."""
        return jnp.clip(self.forward_speed(now) / _FULL_SPEED, 0, 1)
