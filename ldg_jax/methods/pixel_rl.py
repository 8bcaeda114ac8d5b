"""The learners that see and learn from reward: SAC (with SVEA and SAC+Inv) and DrQ-v2."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import struct

from ldg_jax.envs.vector import EnvState, TimeStep
from ldg_jax.losses import sac
from ldg_jax.losses.masking import masked_mean
from ldg_jax.methods.learner import Context, LearnerConfig, Metrics, Params
from ldg_jax.methods.pixel_agent import PixelAgent, PixelConfig, PixelParams
from ldg_jax.methods.sac import soft_actor_loss
from ldg_jax.networks.augmentations import random_convolution, random_shift
from ldg_jax.networks.gaussian import Gaussian
from ldg_jax.networks.heads import TwinCritic
from ldg_jax.networks.pixels import Projection
from ldg_jax.replay import sampling
from ldg_jax.replay.buffer import Replay

_NOISE_CLIP = 0.3


class CriticSide(struct.PyTreeNode):
    """What the critics' loss trains. The actor's loss leaves the convolutions alone."""

    convolutions: Params
    projection: Params
    critics: Params
    inverse: Params


class ActorSide(struct.PyTreeNode):
    """What the actor's loss trains."""

    projection: Params
    actor: Params
    log_temperature: jax.Array


class PixelState(struct.PyTreeNode):
    """The learner's state."""

    critic_side: CriticSide
    target: CriticSide
    actor_side: ActorSide
    critic_optimizer: optax.OptState
    actor_optimizer: optax.OptState

    @property
    def agent(self) -> PixelParams:
        """The part that acts."""
        critic, actor = self.critic_side, self.actor_side
        return PixelParams(critic.convolutions, actor.projection, actor.actor, critic.inverse)


class PixelBatch(struct.PyTreeNode):
    """The data of one round, already augmented: [actor_delay, batch, ...]."""

    stacks: jax.Array
    next_stacks: jax.Array
    convolved: jax.Array | None
    """SVEA's second view of `stacks`."""
    action: jax.Array
    reward: jax.Array
    discount: jax.Array
    terminated: jax.Array
    valid: jax.Array
    noise: jax.Array
    """For the target's action and for the actor's: [actor_delay, batch, 2, actions]."""


class PixelSac:
    """A `Learner`. A round is `actor_delay` critic updates, then one of actor and targets."""

    def __init__(self, config: LearnerConfig, agent: PixelAgent, pixels: PixelConfig) -> None:
        self.config = config
        self.agent = agent
        self.optimizer = config.make_optimizer(agent.config.precision)
        self.pixels = pixels
        self.critic: Any = TwinCritic(agent.config)

    def init(self, key: jax.Array, replay: Replay) -> PixelState:
        """See `Learner`."""
        agent, keys = self.agent, jax.random.split(key, 3)
        params = agent.init(keys[0])
        maps = agent.convolve(params.convolutions, agent.blank_stack())
        features, projection = Projection(agent.config).init_with_output(keys[1], maps)
        action = jnp.zeros((1, agent.task.action_size))
        critics = self.critic.init(keys[2], features, action, action[:, :0])
        critic_side = CriticSide(params.convolutions, projection, critics, params.inverse)
        temperature = jnp.log(jnp.float32(self.config.initial_temperature))
        actor_side = ActorSide(params.projection, params.actor, temperature)
        optimizers = self.optimizer.init(critic_side), self.optimizer.init(actor_side)
        return PixelState(critic_side, critic_side.replace(inverse=None), actor_side, *optimizers)

    def draw(
        self, policy: Gaussian, noise: jax.Array, context: Context, clip: float = jnp.inf
    ) -> tuple[jax.Array, jax.Array]:
        """An action of the stochastic policy, and its log density."""
        return policy.squashed_sample(noise)

    def explore(
        self, state: PixelState, envs: EnvState, window: jax.Array, key: jax.Array, context: Context
    ) -> jax.Array:
        """See `Learner`."""
        features = self.agent.encode(state.agent, self.agent.stack(window, envs.observation))
        policy = self.agent.decide(state.actor_side.actor, features)
        noise = context.noise(key, policy.mean.shape, self.config.noise_hold)
        return self.draw(policy, noise, context)[0]

    def observe(self, state: PixelState, observation: jax.Array, step: TimeStep) -> PixelState:
        """Frames need no normaliser."""
        return state

    def sample(self, replay: Replay, key: jax.Array) -> PixelBatch:
        """See `Learner`."""
        config, task, depth = self.config, self.agent.task, self.agent.config.frame_stack
        place_key, shift_key, next_key, convolution_key, noise_key = jax.random.split(key, 5)
        rows = config.actor_delay * config.own_rows
        env, time = sampling.draw_places(replay, place_key, rows, 1, depth)
        steps = sampling.transitions(
            replay, env, time, task.observation_size, config.n_step, config.discount
        )

        def shifted(key: jax.Array, time: jax.Array) -> jax.Array:
            stacks = sampling.frame_stacks(replay, env, time, depth)
            return random_shift(key, stacks, self.pixels.shift_pixels)

        stacks = shifted(shift_key, time)
        batch = PixelBatch(
            stacks,
            shifted(next_key, time + steps.steps),
            random_convolution(convolution_key, stacks) if self.pixels.random_convolution else None,
            steps.action,
            steps.reward,
            steps.discount,
            steps.terminated,
            steps.valid,
            jax.random.normal(noise_key, (rows, 2, task.action_size)),
        )
        return jax.tree.map(lambda x: x.reshape(config.actor_delay, -1, *x.shape[1:]), batch)

    def update(
        self, state: PixelState, batch: PixelBatch, context: Context
    ) -> tuple[PixelState, Metrics]:
        """See `Learner`."""
        config, rate = self.config, self.config.rate(context.progress)

        def critic_step(state: PixelState, data: PixelBatch) -> tuple[PixelState, Any]:
            gradient, outputs = jax.grad(self._critic_loss, has_aux=True)(
                state.critic_side, self._targets(state, data, context), data
            )
            side, optimizer = self.optimizer.descend(
                state.critic_side, state.critic_optimizer, gradient, rate
            )
            return state.replace(critic_side=side, critic_optimizer=optimizer), outputs

        state, (all_maps, losses) = jax.lax.scan(critic_step, state, batch)
        maps, trained = all_maps[-1], state.critic_side

        def actor_loss(side: ActorSide) -> tuple[jax.Array, Metrics]:
            policy = self.agent.decide(side.actor, self.agent.project(side.projection, maps))
            action, log_prob = self.draw(policy, batch.noise[-1, :, 1], context, _NOISE_CLIP)
            q = sac.blend_twins(self._q(trained, maps, action), config.pessimism)
            entropy = config.target_entropy * self.agent.task.action_size
            return soft_actor_loss(q, log_prob, side.log_temperature, entropy, batch.valid[-1])

        gradient, metrics = jax.grad(actor_loss, has_aux=True)(state.actor_side)
        actor_side, optimizer = self.optimizer.descend(
            state.actor_side, state.actor_optimizer, gradient, rate
        )
        follow, old = optax.incremental_update, state.target
        target = follow(trained.replace(inverse=None), old, config.target_rate).replace(
            convolutions=follow(
                trained.convolutions, old.convolutions, self.pixels.encoder_target_rate
            )
        )
        state = state.replace(actor_side=actor_side, actor_optimizer=optimizer, target=target)
        return state, metrics | jax.tree.map(jnp.mean, losses)

    def _q(self, side: CriticSide, maps: jax.Array, action: jax.Array) -> jax.Array:
        features = self.agent.project(side.projection, maps)
        return self.critic.apply(side.critics, features, action, action[:, :0])

    def _targets(self, state: PixelState, data: PixelBatch, context: Context) -> jax.Array:
        # The actor reads the target's maps too, which saves a pass through the convolutions.
        maps, actor = (
            self.agent.convolve(state.target.convolutions, data.next_stacks),
            state.actor_side,
        )
        policy = self.agent.decide(actor.actor, self.agent.project(actor.projection, maps))
        action, log_prob = self.draw(policy, data.noise[:, 0], context, _NOISE_CLIP)
        return sac.soft_target(
            self.config.earned(data.reward, data.terminated, context.progress),
            data.discount,
            sac.blend_twins(self._q(state.target, maps, action), self.config.pessimism),
            log_prob,
            jnp.exp(actor.log_temperature),
        )

    def _critic_loss(
        self, side: CriticSide, targets: jax.Array, data: PixelBatch
    ) -> tuple[jax.Array, tuple[jax.Array, Metrics]]:
        def error(maps: jax.Array) -> jax.Array:
            return masked_mean(
                sac.critic_loss(self._q(side, maps, data.action), targets), data.valid
            )

        maps = self.agent.convolve(side.convolutions, data.stacks)
        loss = error(maps)
        if data.convolved is not None:
            loss = (loss + error(self.agent.convolve(side.convolutions, data.convolved))) / 2
        metrics = {"critic_loss": loss}
        if side.inverse is not None:
            following = self.agent.convolve(side.convolutions, data.next_stacks)
            rows = self.agent.inverse_loss(side.inverse, maps, following, data.action)
            metrics["inverse_loss"] = masked_mean(rows, data.valid)
            loss += self.pixels.inverse_weight * metrics["inverse_loss"]
        return loss, (maps, metrics)


class DrqV2(PixelSac):
    """A deterministic actor with scheduled noise, and no entropy (Yarats et al., 2021)."""

    def draw(
        self, policy: Gaussian, noise: jax.Array, context: Context, clip: float = jnp.inf
    ) -> tuple[jax.Array, jax.Array]:
        """The gradient passes straight through the clipping to ±1."""
        fallen = jnp.minimum(context.progress / self.pixels.noise_share, 1)
        scale = 1 + fallen * (self.pixels.final_noise - 1)
        action = jnp.tanh(policy.mean) + jnp.clip(scale * noise, -clip, clip)
        action += jax.lax.stop_gradient(jnp.clip(action, -1, 1) - action)
        return action, jnp.zeros(len(action))
