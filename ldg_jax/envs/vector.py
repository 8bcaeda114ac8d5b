"""Many copies of a task, each under its own physics, with automatic resets."""

import functools
from typing import Any, TypeVar

import chex
import jax
import jax.numpy as jnp
import mujoco
from flax import struct

from ldg_jax import parallel
from ldg_jax.envs.perception import Affine, Camera
from ldg_jax.envs.schedule import Conditions, Schedule
from ldg_jax.envs.task import Moment, Move, Task
from ldg_jax.physics.dynamics import DynamicsTable
from ldg_jax.physics.engine import Engine, Fields, PhysicsState, PhysicsStep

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
    """The latest commands, newest first, for delays and for tasks that ask: [envs, _, actions]."""
    goal: jax.Array


class EnvState(struct.PyTreeNode):
    """The state of all envs."""

    observation: jax.Array
    """What to act on next. After an episode's last step, the first one of the next episode."""
    episode: Episode
    conditions: Conditions
    key: jax.Array
    truth: jax.Array
    """Behind a camera, the state observation, for a teacher. Otherwise [envs, 0]."""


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
    starts: Any = None
    """`Task.starts`."""
    sensor: Camera | Affine | None = None

    @property
    def num_envs(self) -> int:
        """The size of the batch."""
        return len(self.schedule.start_row)

    @property
    def observation_shape(self) -> tuple[int, ...]:
        """Of one env: a uint8 frame behind a camera, and otherwise a float32 vector."""
        if isinstance(self.sensor, Camera):
            return (*self.sensor.renderer.size, 3)
        return (self.task.observation_size,)

    def reset(self, key: jax.Array, staggered: bool = False) -> EnvState:
        """Starts every env.

        `staggered` cuts each first episode short at random, so that envs which never fall do not
        all time out, and change their physics, at the same step.
        """
        key, *keys = jax.random.split(key, 4)
        episode_key, conditions_key, length_key = map(parallel.own_key, keys)
        episode = self._new_episode(episode_key)
        if staggered:
            length = jax.random.randint(length_key, (self.num_envs,), 1, episode.length + 1)
            episode = episode.replace(length=length)
        conditions = self.schedule.start(conditions_key, self.task, staggered)
        observation, truth = self._sense(self.moment(episode), episode_key)
        return EnvState(observation, episode, conditions, key, truth)

    def step(self, state: EnvState, action: jax.Array) -> tuple[EnvState, TimeStep]:
        """Applies `action`, [envs, actions] in [-1, 1], and resets the envs whose episode ends."""
        chex.assert_shape(action, (self.num_envs, self.task.action_size))
        task, episode, conditions = self.task, state.episode, state.conditions
        key, *keys = jax.random.split(state.key, 3)
        episode_key, conditions_key = map(parallel.own_key, keys)

        command = jnp.clip(action, -task.action_limit, task.action_limit)
        commands = jnp.concatenate([command[:, None], episode.commands], axis=1)
        if self.schedule.max_delay:
            command = commands[jnp.arange(self.num_envs), self.schedule.delay]
        failed = episode.age >= conditions.failure_step
        dead = failed[:, None] & (conditions.failing_motor[:, None] == jnp.arange(task.action_size))
        dynamics = self.table.rows(conditions.row)
        ctrl, fields = task.actuate(command, dynamics.torque, dead, dynamics.fields)

        change = commands[:, 0] - commands[:, 1] if task.remembers_action else None
        episode = episode.replace(commands=commands[:, :-1])
        moved, position, reward = self._hold(episode, ctrl, change, fields, self._forces(state))
        age = episode.age + 1
        continued = episode.replace(physics=moved.state, position=position, age=age)
        now = self.moment(continued, moved.derived)
        diverged = moved.diverged | ~jnp.isfinite(reward)
        arrived = self._sense(now, episode_key)
        timestep = TimeStep(
            next_observation=select(diverged, state.observation, arrived[0]),
            reward=jnp.where(diverged, 0.0, reward),
            terminated=~jax.vmap(task.healthy)(now) & ~diverged,
            truncated=((age >= episode.length) | jax.vmap(task.out_of_room)(now)) & ~diverged,
            diverged=diverged,
            dynamics_id=conditions.row
            + failed * (1 + conditions.failing_motor) * len(self.table.torque),
        )

        ended, fresh = timestep.ended, self._new_episode(episode_key)

        def with_fresh_ones() -> tuple[jax.Array, jax.Array]:
            return select(ended, self._sense(self.moment(fresh), episode_key), arrived)

        if isinstance(self.sensor, Camera):  # In most steps no env ends, and frames are dear.
            observation, truth = jax.lax.cond(ended.any(), with_fresh_ones, lambda: arrived)
        else:
            observation, truth = with_fresh_ones()
        conditions = self.schedule.advance(conditions, conditions_key, age, ended, task)
        episode = select(ended, fresh, continued)
        return EnvState(observation, episode, conditions, key, truth), timestep

    def moment(self, episode: Episode, derived: Fields | None = None) -> Moment:
        """The envs as their task sees them: [envs, ...]."""
        action = episode.commands[:, 0] if self.task.remembers_action else None
        physics, derived = episode.physics, derived or self._blank()
        return Moment(physics.qpos, physics.qvel, derived, episode.goal, episode.age, action)

    def _hold(
        self,
        episode: Episode,
        ctrl: jax.Array,
        action_change: jax.Array | None,
        fields: Fields,
        forces: jax.Array | None,
    ) -> tuple[PhysicsStep, jax.Array, jax.Array]:
        """Applies `ctrl` for one action: where that led, the position there, and the reward."""
        task = self.task

        def control_step(carry: tuple[PhysicsStep, jax.Array], _: None) -> tuple[Any, jax.Array]:
            moved = self.engine.step(carry[0].state, ctrl, fields, forces)
            now = self.moment(episode.replace(physics=moved.state), moved.derived)
            position = jax.vmap(task.position)(now)
            move = Move(ctrl, (position - carry[1]) / task.control_period, action_change)
            moved = moved.replace(diverged=moved.diverged | carry[0].diverged)
            return (moved, position), jax.vmap(task.reward)(now, move)

        still = PhysicsStep(episode.physics, self._blank(), jnp.zeros(self.num_envs, bool))
        (moved, position), rewards = jax.lax.scan(
            control_step, (still, episode.position), length=task.action_repeat
        )
        return moved, position, jnp.sum(rewards, axis=0)

    def _sense(self, now: Moment, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        """`EnvState.observation` and `EnvState.truth`."""
        observation = jax.vmap(self.task.observe)(now)
        if self.task.sensor_noise is not None:
            noise = jax.random.normal(jax.random.fold_in(key, 2**30), observation.shape)
            observation += self.task.sensor_noise * noise
        if isinstance(self.sensor, Camera):
            return self.sensor(now.qpos, now.goal), observation
        return self.sensor(observation) if self.sensor else observation, observation[:, :0]

    def _blank(self) -> Fields:
        data = mujoco.MjData(self.model)
        return {
            name: jnp.zeros((self.num_envs, *getattr(data, name).shape))
            for name in self.task.derived
        }

    def _new_episode(self, key: jax.Array) -> Episode:
        keys = jax.random.split(key, self.num_envs)
        physics = jax.vmap(functools.partial(self.task.reset, self.model, self.starts))(keys)
        remembered = max(self.schedule.max_delay, int(self.task.remembers_action))
        return Episode(
            physics,
            position=jax.vmap(self.task.first_position)(physics.qpos),
            age=jnp.zeros(self.num_envs, jnp.int32),
            length=jnp.full(self.num_envs, self.task.episode_steps, jnp.int32),
            commands=jnp.zeros((self.num_envs, remembered, self.task.action_size)),
            goal=jax.vmap(lambda own: self.task.draw_goal(jax.random.fold_in(own, 2**30)))(keys),
        )

    def _forces(self, state: EnvState) -> jax.Array | None:
        if not self.schedule.has_pushes:
            return None
        force = self.schedule.push_force(state.conditions, state.episode.age, self.task)
        return jnp.zeros((self.num_envs, self.model.nbody, 6)).at[:, self.task.torso, :2].set(force)
