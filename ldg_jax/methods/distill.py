"""Distillation: a pixel student imitates a state teacher on the states it reaches (DAgger)."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import struct

from ldg_jax.envs.vector import EnvState, TimeStep
from ldg_jax.losses.masking import masked_mean
from ldg_jax.methods.agent import AgentParams, StateAgent
from ldg_jax.methods.learner import Context, LearnerConfig, Metrics, Params
from ldg_jax.methods.pixel_agent import PixelAgent, PixelConfig, PixelParams
from ldg_jax.networks.augmentations import random_shift
from ldg_jax.networks.layers import dense
from ldg_jax.replay import sampling
from ldg_jax.replay.buffer import Replay

_HANDOVER = 0.3
"""The share of training over which the envs pass from the teacher to the student."""
_MOST_NOISE = 0.5
_STATE_WEIGHT = 0.5


class Teacher(struct.PyTreeNode):
    """A trained policy on the state, with no history."""

    params: AgentParams
    agent: StateAgent = struct.field(pytree_node=False)

    def act(self, truth: jax.Array) -> jax.Array:
        """Its deterministic actions."""
        return jnp.tanh(self.agent.decide(self.params, truth, truth[:, :0]).mean)


class DistillState(struct.PyTreeNode):
    """The learner's state."""

    agent: PixelParams
    readout: Params
    """From the student's features to the state. It is only a training signal."""
    optimizer: optax.OptState


class Lesson(struct.PyTreeNode):
    """The data of one update: [batch, ...]."""

    stacks: jax.Array
    truth: jax.Array
    valid: jax.Array


class Distill:
    """A `Learner`. A round is one update."""

    def __init__(
        self, config: LearnerConfig, agent: PixelAgent, pixels: PixelConfig, teacher: Teacher
    ) -> None:
        self.config = config
        self.agent = agent
        self.optimizer = config.make_optimizer(agent.config.precision)
        self._pixels = pixels
        self._teacher = teacher
        self._readout: Any = dense(agent.task.observation_size)

    def init(self, key: jax.Array, replay: Replay) -> DistillState:
        """See `Learner`."""
        agent_key, readout_key = jax.random.split(key)
        features = jnp.zeros((1, self.agent.config.feature_size))
        params = self.agent.init(agent_key), self._readout.init(readout_key, features)
        return DistillState(*params, self.optimizer.init(params))

    def explore(
        self,
        state: DistillState,
        envs: EnvState,
        window: jax.Array,
        key: jax.Array,
        context: Context,
    ) -> jax.Array:
        """Envs range from no noise to much, so that the student also learns to recover."""
        student = self.agent.act(state.agent, window, envs.observation, envs.truth[:, :0])
        rank = jnp.linspace(0, 1, len(student))[:, None]
        action = jnp.where(
            rank * _HANDOVER < context.progress, student, self._teacher.act(envs.truth)
        )
        noise = context.noise(key, action.shape, self.config.noise_hold)
        return jnp.clip(action + _MOST_NOISE * rank * noise, -1, 1)

    def observe(self, state: DistillState, observation: jax.Array, step: TimeStep) -> DistillState:
        """Frames need no normaliser."""
        return state

    def sample(self, replay: Replay, key: jax.Array) -> Lesson:
        """See `Learner`."""
        place_key, shift_key = jax.random.split(key)
        depth = self.agent.config.frame_stack
        env, time = sampling.draw_places(replay, place_key, self.config.own_rows, 1, depth)
        stacks, slots = sampling.frame_stacks(replay, env, time, depth), replay.read(env, time)
        return Lesson(
            random_shift(shift_key, stacks, self._pixels.shift_pixels),
            slots.pair[:, : self.agent.task.observation_size],
            slots.valid,
        )

    def update(
        self, state: DistillState, batch: Lesson, context: Context
    ) -> tuple[DistillState, Metrics]:
        """See `Learner`."""
        teacher = self._teacher
        action, truth = (
            teacher.act(batch.truth),
            teacher.agent.perceive(teacher.params, batch.truth),
        )

        def loss(params: tuple[PixelParams, Params]) -> tuple[jax.Array, Metrics]:
            features = self.agent.encode(params[0], batch.stacks)
            errors = {
                "action_loss": jnp.tanh(self.agent.decide(params[0].actor, features).mean) - action,
                "state_loss": self._readout.apply(params[1], features) - truth,
            }
            metrics = {
                name: masked_mean(
                    jnp.mean(optax.huber_loss(error, delta=0.2), -1) / 0.2, batch.valid
                )
                for name, error in errors.items()
            }
            return metrics["action_loss"] + _STATE_WEIGHT * metrics["state_loss"], metrics

        params = state.agent, state.readout
        gradient, metrics = jax.grad(loss, has_aux=True)(params)
        rate = self.config.rate(context.progress)
        params, optimizer = self.optimizer.descend(params, state.optimizer, gradient, rate)
        return DistillState(params[0], params[1], optimizer), metrics
