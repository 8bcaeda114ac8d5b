"""When each env's conditions change: its row of the dynamics table, motors, delay and pushes."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from ldg_jax.envs.task import EPISODE_STEPS, Task

ANY = -1
"""In place of a motor or a step: draw one for each episode."""
PUSH_SECONDS = 0.1
_GOLDEN_RATIO = (1 + 5**0.5) / 2


class Conditions(struct.PyTreeNode):
    """What each env is exposed to now: [envs]."""

    row: jax.Array
    held: jax.Array
    """Steps since `row` was drawn."""
    failing_motor: jax.Array
    failure_step: jax.Array
    """The first step of the episode that `failing_motor` misses; past its end if none fails."""
    push_angle: jax.Array


class Schedule(struct.PyTreeNode):
    """The rules by which conditions change. Every env has its own: [envs]."""

    start_row: jax.Array
    first_row: jax.Array
    row_count: jax.Array
    """Rows are redrawn from `first_row + [0, row_count)`."""
    hold_steps: jax.Array
    """A row is redrawn at the first reset after this many steps."""
    change_every: jax.Array
    """A row is also redrawn at every multiple of this many steps of an episode. 0 is never."""
    failure_rate: jax.Array
    failing_motor: jax.Array
    failure_step: jax.Array
    delay: jax.Array
    push: jax.Array
    push_every: jax.Array
    max_delay: int = struct.field(pytree_node=False)
    has_pushes: bool = struct.field(pytree_node=False)

    @classmethod
    def create(cls, start_row: np.ndarray, **rules: float | np.ndarray) -> "Schedule":
        """Broadcasts `rules` over the envs. Under the defaults, nothing ever changes."""
        columns = {
            "start_row": start_row,
            "first_row": start_row,
            "row_count": 1,
            "hold_steps": 0,
            "change_every": 0,
            "failure_rate": 0.0,
            "failing_motor": ANY,
            "failure_step": ANY,
            "delay": 0,
            "push": 0.0,
            "push_every": EPISODE_STEPS,
        } | rules
        arrays = {
            name: np.broadcast_to(column, start_row.shape).astype(
                np.float32 if name in ("failure_rate", "push") else np.int32
            )
            for name, column in columns.items()
        }
        return cls(
            **jax.device_put(arrays),
            max_delay=int(arrays["delay"].max()),
            has_pushes=bool(arrays["push"].any()),
        )

    def start(self, key: jax.Array, task: Task, staggered: bool) -> Conditions:
        """The conditions of the first episode. `staggered` spreads the first redraws in time."""
        draws = jax.random.uniform(key, (5, len(self.start_row)))
        held = _below(draws[4], self.hold_steps * staggered)
        return Conditions(self.start_row, held, *self._draw_failure(draws, task), _angle(draws[3]))

    def advance(
        self, now: Conditions, key: jax.Array, age: jax.Array, ended: jax.Array, task: Task
    ) -> Conditions:
        """The conditions of the next step, `age` steps into an episode that may have `ended`."""
        draws = jax.random.uniform(key, (5, len(age)))
        changes = (self.change_every > 0) & (age % jnp.maximum(self.change_every, 1) == 0)
        redraw = jnp.where(ended, now.held + 1 >= self.hold_steps, changes)
        failing_motor, failure_step = self._draw_failure(draws, task)
        return Conditions(
            row=jnp.where(redraw, self.first_row + _below(draws[4], self.row_count), now.row),
            held=jnp.where(redraw, 0, now.held + 1),
            failing_motor=jnp.where(ended, failing_motor, now.failing_motor),
            failure_step=jnp.where(ended, failure_step, now.failure_step),
            push_angle=jnp.where(age % self.push_every == 0, _angle(draws[3]), now.push_angle),
        )

    def push_force(self, now: Conditions, age: jax.Array, task: Task) -> jax.Array:
        """The horizontal force on the torso in this step: [envs, 2]."""
        x, y = jnp.cos(now.push_angle), jnp.sin(now.push_angle)
        direction = jnp.stack([jnp.sign(x), 0 * y] if task.planar else [x, y], axis=-1)
        pushed = (age >= self.push_every) & (age % self.push_every < push_steps(task))
        return (self.push * pushed)[:, None] * direction

    def _draw_failure(self, draws: jax.Array, task: Task) -> tuple[jax.Array, jax.Array]:
        drawn = _below(draws[0], task.action_size)
        motor = jnp.where(self.failing_motor == ANY, drawn, self.failing_motor)
        step = jnp.where(
            self.failure_step == ANY, _below(draws[1], task.episode_steps), self.failure_step
        )
        return motor, jnp.where(draws[2] < self.failure_rate, step, EPISODE_STEPS)


def trained_rules(task: Task, varied: np.ndarray) -> dict[str, np.ndarray]:
    """The task's own latency and pushes, spread over the `varied` envs. The others are nominal."""
    (least, most), index = task.latency, np.arange(len(varied))
    return {
        "delay": least + varied * (index % (most - least + 1)),
        "push": task.push * varied * (1 - index * _GOLDEN_RATIO % 1),
        "push_every": np.full(len(varied), task.push_every if task.push else EPISODE_STEPS),
    }


def push_steps(task: Task) -> int:
    """The steps that one push lasts."""
    return max(1, round(PUSH_SECONDS / (task.control_period * task.action_repeat)))


def _below(uniform: jax.Array, limit: jax.Array | int) -> jax.Array:
    return (uniform * limit).astype(jnp.int32)


def _angle(uniform: jax.Array) -> jax.Array:
    return 2 * jnp.pi * uniform
