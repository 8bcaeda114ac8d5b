"""Many copies of a task, each under its own physics, with automatic resets."""

import functools
from typing import TypeVar

import chex
import jax
import jax.numpy as jnp
import mujoco
from flax import struct

from ldg_jax.envs.schedule import Conditions, Schedule
from ldg_jax.envs.task import EPISODE_STEPS, TORSO, Task
from ldg_jax.physics.dynamics import DynamicsTable
from ldg_jax.physics.engine import Engine, PhysicsState

Tree = TypeVar("Tree")


class Episode(struct.PyTreeNode):
    """The part of an env's state that a reset replaces: [envs, ...]."""

    physics: PhysicsState
    position: jax.Array
    age: jax.Array
    """Steps taken since the reset."""
    length: jax.Array
    """The age at which the episode times out."""
    commands: jax.Array
    """The latest commands, newest first, for delayed envs: [envs, max_delay, actions]."""


class EnvState(struct.PyTreeNode):
    """The state of all envs."""

    observation: jax.Array
    """What to act on next. After an episode's last step, the first one of the next episode."""
    episode: Episode
    conditions: Conditions
    key: jax.Array


class TimeStep(struct.PyTreeNode):
    """What one step gave: [envs, ...]."""

    next_observation: jax.Array
    """Where the step led, before any reset. For a diverged env, where the step began."""
    reward: jax.Array
    terminated: jax.Array
    truncated: jax.Array
    diverged: jax.Array
    """The simulation failed. The env was reset, and this step must not be learnt from."""
    dynamics_id: jax.Array
    """Equal for steps under equal physics: the table's row, offset while a motor is dead."""

    @property
    def ended(self) -> jax.Array:
        """Whether the env was reset after this step."""
        return self.terminated | self.truncated | self.diverged


def select(mask: jax.Array, chosen: Tree, other: Tree) -> Tree:
    """Takes each env's part of a pytree from `chosen` where `mask`, and from `other` elsewhere."""
    return jax.tree.map(
        lambda a, b: jnp.where(mask.reshape(-1, *[1] * (a.ndim - 1)), a, b), chosen, other
    )


class VectorEnv(struct.PyTreeNode):
    """A batch of envs. It is a pytree, so that the table can be an argument under jit."""

    table: DynamicsTable
    schedule: Schedule
    task: Task = struct.field(pytree_node=False)
    model: mujoco.MjModel = struct.field(pytree_node=False)
    engine: Engine = struct.field(pytree_node=False)

    @property
    def num_envs(self) -> int:
        """The size of the batch."""
        return len(self.schedule.start_row)

    def reset(self, key: jax.Array, staggered: bool = False) -> EnvState:
        """Starts every env.

        `staggered` cuts each first episode short at random, so that envs which never fall do not
        all time out, and change their physics, at the same step.
        """
        key, episode_key, conditions_key, length_key = jax.random.split(key, 4)
        episode = self._new_episode(episode_key)
        if staggered:
            length = jax.random.randint(length_key, (self.num_envs,), 1, EPISODE_STEPS + 1)
            episode = episode.replace(length=length)
        conditions = self.schedule.start(conditions_key, self.task.action_size, staggered)
        return EnvState(jax.vmap(self.task.observe)(episode.physics), episode, conditions, key)

    def step(self, state: EnvState, action: jax.Array) -> tuple[EnvState, TimeStep]:
        """Applies `action`, [envs, actions] in [-1, 1], and resets the envs whose episode ends."""
        chex.assert_shape(action, (self.num_envs, self.task.action_size))
        task, episode, conditions = self.task, state.episode, state.conditions
        key, episode_key, conditions_key = jax.random.split(state.key, 3)

        command = jnp.clip(action, -task.action_limit, task.action_limit)
        commands = jnp.concatenate([command[:, None], episode.commands], axis=1)
        if self.schedule.max_delay:
            command = commands[jnp.arange(self.num_envs), self.schedule.delay]
        failed = episode.age >= conditions.failure_step
        dead = failed[:, None] & (conditions.failing_motor[:, None] == jnp.arange(task.action_size))
        dynamics = self.table.rows(conditions.row)
        ctrl = jnp.where(dead, 0.0, dynamics.torque * command)

        moved = self.engine.step(episode.physics, ctrl, dynamics.fields, self._forces(state))
        outcome = jax.vmap(task.outcome)(episode.position, moved.state, moved.derived, ctrl)
        diverged = moved.diverged | ~jnp.isfinite(outcome.reward)
        age = episode.age + 1
        timestep = TimeStep(
            next_observation=select(
                diverged, state.observation, jax.vmap(task.observe)(moved.state)
            ),
            reward=jnp.where(diverged, 0.0, outcome.reward),
            terminated=outcome.terminated & ~diverged,
            truncated=(age >= episode.length) & ~diverged,
            diverged=diverged,
            dynamics_id=conditions.row
            + failed * (1 + conditions.failing_motor) * len(self.table.torque),
        )

        continued = Episode(moved.state, outcome.position, age, episode.length, commands[:, :-1])
        episode = select(timestep.ended, self._new_episode(episode_key), continued)
        conditions = self.schedule.advance(
            conditions, conditions_key, age, timestep.ended, task.action_size
        )
        return EnvState(jax.vmap(task.observe)(episode.physics), episode, conditions, key), timestep

    def _new_episode(self, key: jax.Array) -> Episode:
        keys = jax.random.split(key, self.num_envs)
        physics = jax.vmap(functools.partial(self.task.reset, self.model))(keys)
        return Episode(
            physics,
            position=physics.qpos[:, 0],
            age=jnp.zeros(self.num_envs, jnp.int32),
            length=jnp.full(self.num_envs, EPISODE_STEPS, jnp.int32),
            commands=jnp.zeros((self.num_envs, self.schedule.max_delay, self.task.action_size)),
        )

    def _forces(self, state: EnvState) -> jax.Array | None:
        if not self.schedule.has_pushes:
            return None
        force = self.schedule.push_force(
            state.conditions, state.episode.age, self.task.control_period, self.task.planar
        )
        return jnp.zeros((self.num_envs, self.model.nbody, 6)).at[:, TORSO, :2].set(force)
