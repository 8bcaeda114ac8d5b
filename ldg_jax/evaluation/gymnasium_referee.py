"""Plays a policy in Gymnasium's own envs, with physics changed as the LDG authors change it.

Nothing here goes through our engines or tasks. As in the authors' code, a change of mass leaves
MuJoCo's derived constants stale.
"""

import collections
from collections.abc import Sequence

import gymnasium
import jax
import mujoco
import numpy as np

from ldg_jax.envs.perception import make_sensor
from ldg_jax.envs.schedule import push_steps
from ldg_jax.envs.shifts import Shift
from ldg_jax.envs.task import TORSO, Task, quiet_compiler
from ldg_jax.envs.tasks.locomotion import Locomotion
from ldg_jax.evaluation.protocols import Cell
from ldg_jax.evaluation.results import Episodes
from ldg_jax.physics.dynamics import Ranges
from ldg_jax.policy.policy import Policy

AUTHORS_EPISODES = 5
_BATCH = 128


class ShiftedGymnasium:
    """One Gymnasium env under a shift. Its physics is nominal until `draw` is called."""

    def __init__(self, task: Task, shift: Shift) -> None:
        assert isinstance(task, Locomotion)
        options = {"include_cfrc_ext_in_observation": False} if task.name == "ant" else {}
        with quiet_compiler():
            self.env = gymnasium.make(task.gymnasium_id, disable_env_checker=True, **options)
        self.model, self.data = (self.env.get_wrapper_attr(name) for name in ("model", "data"))
        self.torque = 1.0
        self._task = task
        self._shift = shift
        self._nominal = [column.copy() for column in self._columns()]
        self._steps_ever = 0
        self._error = jax.device_get(make_sensor(task, None, shift.perception))
        self.draw(Ranges())

    def _columns(self) -> tuple[np.ndarray, ...]:
        return self.model.geom_friction[:, 0], self.model.body_mass, self.model.dof_damping

    def draw(self, ranges: Ranges) -> None:
        """Draws from the env's generator, in the authors' order. A fixed factor uses no draw."""

        def scale(span: tuple[float, float], size: int) -> np.ndarray:
            return (
                np.full(size, span[0])
                if span[0] == span[1]
                else self.env.np_random.uniform(*span, size)
            )

        spans = ranges.friction, ranges.mass, ranges.damping
        for column, nominal, span in zip(self._columns(), self._nominal, spans, strict=True):
            column[:] = nominal * scale(span, len(nominal))
        self.model.body_mass[TORSO] += self._shift.payload
        self.torque = scale(ranges.torque, 1)[0]

    def reset(self, seed: int) -> np.ndarray:
        """Starts an episode. The physics, and the count towards its next change, carry over."""
        self.age = 0
        self._commands = collections.deque([np.zeros(self._task.action_size)] * self._shift.delay)
        return self._sensed(self.env.reset(seed=seed)[0])

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool]:
        """The observation, the reward if it counts, terminated and truncated."""
        shift = self._shift
        self._commands.append(action)
        ctrl = self.torque * self._commands.popleft().astype(np.float64)
        if shift.dead_motor is not None and self.age >= shift.failure_step:
            ctrl[shift.dead_motor] = 0.0
        if shift.push and self.age >= shift.push_every:
            self._push(self.age % shift.push_every)
        observation, reward, terminated, truncated, _ = self.env.step(ctrl)
        scored = float(reward) * (self.age >= shift.scored_from)
        self.age += 1
        self._steps_ever += 1
        if shift.change_every and self._steps_ever % shift.change_every == 0:
            self.draw(shift.ranges)
        return self._sensed(observation), scored, terminated, truncated

    def _sensed(self, observation: np.ndarray) -> np.ndarray:
        error = self._error
        return error.matrix @ observation + error.offset if error else observation

    def _push(self, phase: int) -> None:
        if phase == 0:
            angle = self.env.np_random.uniform(0, 2 * np.pi)
            x, y = np.cos(angle), np.sin(angle)
            direction = np.array([np.sign(x), 0] if self._task.planar else [x, y])
            self.data.xfrc_applied[TORSO, :2] = self._shift.push * direction
        elif phase == push_steps(self._task):
            self.data.xfrc_applied[TORSO] = 0

    @property
    def diverged(self) -> bool:
        """Whether MuJoCo has had to restart the simulation in this episode."""
        return self.data.warning[mujoco.mjtWarning.mjWARN_BADQACC].number > 0


def _play(policy: Policy, worlds: Sequence[ShiftedGymnasium], seeds: Sequence[int]) -> Episodes:
    """One episode in each world, with the policy acting for all at once."""
    observations = np.stack([world.reset(seed) for world, seed in zip(worlds, seeds, strict=True)])
    returns, survived = np.zeros(len(worlds)), np.zeros(len(worlds), bool)
    state, playing = policy.reset(observations), set(range(len(worlds)))
    while playing:
        actions, state = policy.act(state, observations)
        for index, action in zip(
            sorted(playing), np.asarray(actions)[sorted(playing)], strict=True
        ):
            observations[index], reward, terminated, truncated = worlds[index].step(action)
            ended = terminated or worlds[index].diverged
            returns[index] += reward
            survived[index] = truncated and not ended
            if ended or truncated:
                playing.remove(index)
    diverged, steps = zip(*((world.diverged, world.age) for world in worlds), strict=True)
    return Episodes(returns, survived, np.array(diverged), np.array(steps))


def _joined(parts: Sequence[Episodes]) -> Episodes:
    return jax.tree.map(lambda *columns: np.concatenate(columns), *parts)


def play_in_gymnasium(policy: Policy, shift: Shift, episodes: int, seed: int) -> Episodes:
    """Independent episodes, each with its own draw of the shift's factors."""
    sequence = np.random.SeedSequence(seed, spawn_key=(3,))
    seeds = sequence.generate_state(2 * episodes).reshape(-1, 2).tolist()
    parts = []
    for start in range(0, episodes, _BATCH):
        physics_seeds, reset_seeds = zip(*seeds[start : start + _BATCH], strict=True)
        worlds = [ShiftedGymnasium(policy.agent.task, shift) for _ in physics_seeds]
        for world, physics_seed in zip(worlds, physics_seeds, strict=True):
            if not shift.change_every:
                world.reset(physics_seed)
                world.draw(shift.ranges)
        parts.append(_play(policy, worlds, reset_seeds))
    return _joined(parts)


def authors_world(task: Task, shift: Shift, episode: int) -> ShiftedGymnasium:
    """The world of one of the authors' episodes.

    Where physics is random, episode 0 is nominal, and episode k draws from the generator as the
    reset of episode k − 1 left it.
    """
    world = ShiftedGymnasium(task, shift)
    if episode or all(low == high for low, high in shift.ranges):
        world.reset(max(episode - 1, 0))
        world.draw(shift.ranges)
    return world


def play_as_the_authors(policy: Policy, cell: Cell) -> Episodes:
    """The paper's five episodes, with reset seeds 0 to 4."""
    task, seeds = policy.agent.task, range(AUTHORS_EPISODES)
    if cell.shift.change_every:  # Each episode goes on from the physics that the last one left.
        world = ShiftedGymnasium(task, cell.shift)
        return _joined([_play(policy, [world], [seed]) for seed in seeds])
    return _play(policy, [authors_world(task, cell.shift, seed) for seed in seeds], seeds)
