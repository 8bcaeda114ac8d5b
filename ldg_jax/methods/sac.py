"""The learner: soft actor-critic, conditioned on z, with the method's objectives beside it."""

import dataclasses
from typing import Any, cast

import jax
import jax.numpy as jnp
import optax
from flax import struct

from ldg_jax.envs.vector import TimeStep
from ldg_jax.errors import InputError
from ldg_jax.losses import sac
from ldg_jax.losses.masking import masked_mean
from ldg_jax.methods.agent import Agent, AgentParams, Params
from ldg_jax.methods.objectives import Evidence, Metrics, Objective
from ldg_jax.networks.gaussian import Gaussian
from ldg_jax.networks.heads import TwinCritic
from ldg_jax.networks.moments import Moments
from ldg_jax.replay import sampling
from ldg_jax.replay.buffer import Replay
from ldg_jax.settings import setting


@dataclasses.dataclass(frozen=True)
class SacConfig:
    """The learner's settings."""

    batch_size: int = setting(256, "Rows in each update.", low=2, high=2**15)
    actor_delay: int = setting(
        4, "Critic updates for each update of actor, encoder and decoder.", low=1, high=256
    )
    group_size: int = setting(
        2, "Windows drawn together from one env, as InfoNCE's positives.", low=1
    )
    latent_reuse: int = setting(
        8, "A window's z serves the critics for this many following steps.", low=1, high=1000
    )
    learning_rate: float = setting(5e-4, "Adam's rate, for all networks.", above=0, high=1)
    decay_share: float = setting(
        0.5, "The rate falls linearly to zero over this last share of training.", low=0, high=1
    )
    discount: float = setting(0.99, "γ.", low=0, high=1)
    n_step: int = setting(3, "Steps of reward in each target.", low=1, high=100)
    reward_scale: float = setting(0.1, "Multiplies rewards in the critics' target.", above=0)
    target_rate: float = setting(
        0.1, "Polyak step of the target critics, after each actor update.", above=0, high=1
    )
    pessimism: float = setting(
        0.0, "0: the mean of the two critics. 1: their minimum.", low=0, high=1
    )
    initial_temperature: float = setting(0.05, "α at the start.", above=0)
    target_entropy: float = setting(-0.25, "Per action dimension.", low=-20, high=0.69)
    latent_dropout: float = setting(
        0.03, "Chance that actor and critics get zeros for z in training.", low=0, high=1
    )
    sample_latent: bool = setting(False, "Actor and critics learn on a sample of z, not its mean.")

    def __post_init__(self) -> None:
        if self.batch_size % self.group_size:
            raise InputError(
                f"batch_size {self.batch_size} is not a multiple of group_size {self.group_size}"
            )


class ActorSide(struct.PyTreeNode):
    """The parameters that the actor's update trains."""

    encoder: Params
    actor: Params
    objectives: tuple[Params, ...]
    log_temperature: jax.Array


class SacState(struct.PyTreeNode):
    """The learner's state."""

    actor_side: ActorSide
    critic: Params
    target_critic: Params
    actor_optimizer: optax.OptState
    critic_optimizer: optax.OptState
    feature_moments: Moments
    change_moments: Moments

    @property
    def agent(self) -> AgentParams:
        """The part that acts."""
        return AgentParams(self.actor_side.encoder, self.actor_side.actor, self.feature_moments)


class Batch(struct.PyTreeNode):
    """The data of one round of updates."""

    window: jax.Array
    now: sampling.Transitions
    """The single step after each window: [batch, ...]."""
    returns: sampling.Transitions
    """n-step transitions shortly after each window: [actor_delay, batch, ...]."""
    separate: jax.Array


class Sac:
    """Pure functions on a `SacState`.

    A round of updates encodes one batch of windows once. The critics take `actor_delay` steps on
    transitions that follow those windows, while the actor, encoder and objectives take one.
    """

    def __init__(self, config: SacConfig, agent: Agent, objectives: tuple[Objective, ...]) -> None:
        self.config = config
        self.agent = agent
        self.objectives = objectives
        self.critic: Any = TwinCritic(agent.config)
        self._adam = optax.scale_by_adam()

    def init(self, key: jax.Array, replay: Replay) -> SacState:
        """A fresh state. `replay` gives only shapes."""
        agent_key, critic_key, *objective_keys = jax.random.split(key, 2 + len(self.objectives))
        params, batch = self.agent.init(agent_key), self.sample(replay, key)
        evidence = self._evidence(params, params.moments, batch, key, jnp.zeros(()))
        critic = self.critic.init(
            critic_key, evidence.observation, evidence.action, evidence.latent
        )
        actor_side = ActorSide(
            params.encoder,
            params.actor,
            tuple(
                o.init(k, evidence) for o, k in zip(self.objectives, objective_keys, strict=True)
            ),
            jnp.log(jnp.float32(self.config.initial_temperature)),
        )
        optimizers = self._adam.init(actor_side), self._adam.init(critic)
        return SacState(actor_side, critic, critic, *optimizers, params.moments, params.moments)

    def explore(
        self, state: SacState, window: jax.Array, observation: jax.Array, key: jax.Array
    ) -> jax.Array:
        """A sampled action for each env."""
        dropout_key, noise_key = jax.random.split(key)
        latent = self.agent.infer(state.agent, window).mean * self._kept(dropout_key, len(window))
        policy = self.agent.decide(state.agent, observation, latent)
        return jnp.tanh(policy.sample(jax.random.normal(noise_key, policy.mean.shape)))

    def observe(self, state: SacState, observation: jax.Array, step: TimeStep) -> SacState:
        """Adds one step of every env to the normalisers."""
        features = self.agent.task.features(observation)
        change = self.agent.task.features(step.next_observation) - features
        return state.replace(
            feature_moments=state.feature_moments.update(features, ~step.diverged),
            change_moments=state.change_moments.update(change, ~step.diverged),
        )

    def sample(self, replay: Replay, key: jax.Array) -> Batch:
        """Draws the data of one round."""
        config, history = self.config, self.agent.config.history
        size = self.agent.task.observation_size
        place_key, offset_key = jax.random.split(key)
        env, time = sampling.draw_places(
            replay, place_key, config.batch_size, config.group_size, history
        )
        # Evenly spaced offsets from a random start, so that a round repeats no transition.
        first = jax.random.randint(offset_key, time.shape, 0, config.latent_reuse)
        stride = max(1, config.latent_reuse // config.actor_delay)
        offset = (first + stride * jnp.arange(config.actor_delay)[:, None]) % config.latent_reuse
        return Batch(
            window=self.agent.window_from_replay(
                sampling.windows(replay, env, time, history, size)
            ),
            now=sampling.transitions(replay, env, time, size),
            returns=sampling.transitions(
                replay, env, time, size, config.n_step, config.discount, offset
            ),
            separate=sampling.separate_windows(env, time, history),
        )

    def update(
        self, state: SacState, batch: Batch, key: jax.Array, progress: jax.Array
    ) -> tuple[SacState, Metrics]:
        """One round of updates, `progress` of the way through training."""
        config = self.config
        latent_key, dropout_key, target_key, action_key = jax.random.split(key, 4)
        rate = config.learning_rate * jnp.minimum(1, (1 - progress) / max(config.decay_share, 1e-9))
        kept = self._kept(dropout_key, config.batch_size)

        def actor_side_loss(side: ActorSide) -> tuple[jax.Array, tuple[jax.Array, Metrics]]:
            params = state.agent.replace(encoder=side.encoder)
            evidence = self._evidence(params, state.change_moments, batch, latent_key, progress)
            latent = kept * (evidence.latent if config.sample_latent else evidence.posterior.mean)
            loss, metrics = self._actor_loss(side, state.critic, evidence, latent, action_key)
            for objective, own in zip(self.objectives, side.objectives, strict=True):
                term, more = cast(tuple[jax.Array, Metrics], objective.apply(own, evidence))
                loss, metrics = loss + term, metrics | more
            return loss, (latent, metrics)

        gradient, (latent, metrics) = jax.grad(actor_side_loss, has_aux=True)(state.actor_side)
        trained, critic_metrics = self._update_critic(
            state, batch.returns, latent, target_key, rate
        )
        actor_side, optimizer = self._descend(
            state.actor_side, state.actor_optimizer, gradient, rate
        )
        target = optax.incremental_update(trained.critic, state.target_critic, config.target_rate)
        return (
            trained.replace(actor_side=actor_side, actor_optimizer=optimizer, target_critic=target),
            critic_metrics | metrics,
        )

    def _kept(self, key: jax.Array, rows: int) -> jax.Array:
        """Latent dropout: all of z or none of it, with no rescaling. LDG, Eq. B.1."""
        return jax.random.bernoulli(key, 1 - self.config.latent_dropout, (rows, 1))

    def _evidence(
        self,
        params: AgentParams,
        change_moments: Moments,
        batch: Batch,
        key: jax.Array,
        progress: jax.Array,
    ) -> Evidence:
        now, features = batch.now, self.agent.task.features
        posterior = self.agent.infer(params, batch.window)
        change = features(now.next_observation) - features(now.observation)
        return Evidence(
            posterior=posterior,
            latent=posterior.sample(jax.random.normal(key, posterior.mean.shape)),
            observation=self.agent.perceive(params, now.observation),
            action=now.action,
            change=change_moments.standardize(change),
            dynamics_id=now.dynamics_id,
            valid=now.valid,
            separate=batch.separate,
            progress=progress,
        )

    def _soft_value(
        self,
        actor: Params,
        critic: Params,
        observation: jax.Array,
        latent: jax.Array,
        key: jax.Array,
    ) -> tuple[jax.Array, jax.Array]:
        """Q and log π of an action sampled at each normalised `observation`."""
        policy = cast(Gaussian, self.agent.actor.apply(actor, observation, latent))
        action, log_prob = policy.squashed_sample(jax.random.normal(key, policy.mean.shape))
        # The RL gradient reaches z through the action alone. Through the critics' own input, the
        # encoder would learn to report whichever physics pays best.
        q = self.critic.apply(critic, observation, action, jax.lax.stop_gradient(latent))
        return sac.blend_twins(q, self.config.pessimism), log_prob

    def _actor_loss(
        self, side: ActorSide, critic: Params, evidence: Evidence, latent: jax.Array, key: jax.Array
    ) -> tuple[jax.Array, Metrics]:
        q, log_prob = self._soft_value(side.actor, critic, evidence.observation, latent, key)
        temperature = jnp.exp(jax.lax.stop_gradient(side.log_temperature))
        target_entropy = self.config.target_entropy * self.agent.task.action_size
        rows = sac.actor_loss(q, log_prob, temperature)
        rows += sac.temperature_loss(side.log_temperature, log_prob, target_entropy)
        return masked_mean(rows, evidence.valid), {
            "q": masked_mean(q, evidence.valid),
            "entropy": masked_mean(-log_prob, evidence.valid),
            "temperature": temperature,
        }

    def _update_critic(
        self,
        state: SacState,
        steps: sampling.Transitions,
        latent: jax.Array,
        key: jax.Array,
        rate: jax.Array,
    ) -> tuple[SacState, Metrics]:
        # Actor and target critics stand still in a round, so all its targets are one large product.
        q, log_prob = self._soft_value(
            state.actor_side.actor,
            state.target_critic,
            self.agent.perceive(state.agent, jax.lax.collapse(steps.next_observation, 0, 2)),
            jnp.tile(latent, (self.config.actor_delay, 1)),
            key,
        )
        targets = sac.soft_target(
            self.config.reward_scale * steps.reward,
            steps.discount,
            q.reshape(steps.reward.shape),
            log_prob.reshape(steps.reward.shape),
            jnp.exp(state.actor_side.log_temperature),
        )

        def step(carry: tuple[Params, optax.OptState], data: Any) -> tuple[Any, jax.Array]:
            observation, action, target, valid = data

            def loss(critic: Params) -> jax.Array:
                q = self.critic.apply(critic, observation, action, latent)
                return masked_mean(sac.critic_loss(q, target), valid)

            value, gradient = jax.value_and_grad(loss)(carry[0])
            return self._descend(*carry, gradient, rate), value

        data = (
            self.agent.perceive(state.agent, steps.observation),
            steps.action,
            targets,
            steps.valid,
        )
        (critic, optimizer), losses = jax.lax.scan(
            step, (state.critic, state.critic_optimizer), data
        )
        return state.replace(critic=critic, critic_optimizer=optimizer), {
            "critic_loss": jnp.mean(losses)
        }

    def _descend(
        self,
        params: Params,
        optimizer: optax.OptState,
        gradient: Params,
        rate: jax.Array,
    ) -> tuple[Params, optax.OptState]:
        direction, optimizer = self._adam.update(gradient, optimizer)
        moved = jax.tree.map(lambda p, d: p - rate * d, params, direction)
        return moved, optimizer
