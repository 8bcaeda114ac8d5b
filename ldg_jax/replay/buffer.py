"""The replay buffer: each step once, as [env, time].

Slot t of an env holds an observation, and the action and reward that followed it. The next
observation is in slot t + 1. An episode's last observation has a slot of its own, which is not
`valid` because no step starts there. Envs therefore fill their rings at different rates.
"""

import jax
import jax.numpy as jnp
from flax import struct

from ldg_jax.envs.vector import TimeStep


class Slots(struct.PyTreeNode):
    """The contents of slots: [envs, capacity, ...] in the buffer."""

    pair: jax.Array
    """The raw observation and the action, side by side, so that a window is one gather."""
    reward: jax.Array
    age: jax.Array
    """Steps since the episode began."""
    dynamics_id: jax.Array
    terminated: jax.Array
    valid: jax.Array
    frame: jax.Array
    """Behind a camera, the uint8 frame; `pair` then holds the state. Otherwise of size 0."""


class Replay(struct.PyTreeNode):
    """One ring of slots for each env."""

    slots: Slots
    cursor: jax.Array
    """The time of each env's next write: [envs]. Time t lives in slot t % capacity."""

    @classmethod
    def create(
        cls, num_envs: int, capacity: int, pair_size: int, frame_shape: tuple[int, ...] = (0,)
    ) -> "Replay":
        """An empty buffer of `capacity` slots for each env."""
        shape = (num_envs, capacity)
        slots = Slots(
            pair=jnp.zeros((*shape, pair_size)),
            reward=jnp.zeros(shape),
            age=jnp.zeros(shape, jnp.int32),
            dynamics_id=jnp.zeros(shape, jnp.int32),
            terminated=jnp.zeros(shape, bool),
            valid=jnp.zeros(shape, bool),
            frame=jnp.zeros((*shape, *frame_shape), jnp.uint8),
        )
        return cls(slots, jnp.zeros(num_envs, jnp.int32))

    @property
    def capacity(self) -> int:
        """Slots for each env."""
        return self.slots.valid.shape[1]

    def add(
        self,
        observation: jax.Array,
        age: jax.Array,
        action: jax.Array,
        step: TimeStep,
        truth: jax.Array | None = None,
    ) -> "Replay":
        """Stores one step of every env. Of a diverged step, only its first observation stays."""
        following, frames = step.next_observation, [jnp.zeros((len(age), 0), jnp.uint8)] * 2
        if self.slots.frame.size:
            assert truth is not None
            frames = [observation, following]
            observation, following = truth, jnp.zeros_like(truth)
        taken = jnp.where(step.diverged[:, None], 0.0, action)
        now = Slots(
            jnp.concatenate([observation, taken], axis=-1),
            step.reward,
            age,
            step.dynamics_id,
            step.terminated,
            ~step.diverged,
            frames[0],
        )
        after = jax.tree.map(jnp.zeros_like, now).replace(
            pair=jnp.concatenate([following, jnp.zeros_like(action)], axis=-1),
            age=age + 1,
            frame=frames[1],
        )
        envs = jnp.arange(len(self.cursor))[:, None]
        times = (self.cursor[:, None] + jnp.arange(2)) % self.capacity
        slots = jax.tree.map(
            lambda ring, *new: ring.at[envs, times].set(jnp.stack(new, 1), unique_indices=True),
            self.slots,
            now,
            after,
        )
        return Replay(slots, self.cursor + 1 + (step.terminated | step.truncated))

    def read(self, env: jax.Array, time: jax.Array) -> Slots:
        """The slots at `time`, which `env` broadcasts against. Jit drops unused fields."""
        # Rows of a flat array are the gather that every backend does fastest.
        index = env * self.capacity + time % self.capacity
        slots = jax.tree.map(
            lambda ring: jax.lax.collapse(ring, 0, 2).at[index].get(mode="promise_in_bounds"),
            self.slots,
        )
        return slots.replace(valid=slots.valid & (time < self.cursor[env]))
