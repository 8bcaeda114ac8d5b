"""The learner on states: soft actor-critic, conditioned on z, with a method's objectives."""

from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import optax
from flax import struct

from ldg_jax.envs.vector import EnvState, TimeStep
from ldg_jax.losses import sac
from ldg_jax.losses.masking import masked_mean
from ldg_jax.methods.agent import AgentParams, StateAgent
from ldg_jax.methods.learner import Context, LearnerConfig, Metrics, Params
from ldg_jax.methods.objectives import Evidence, Objective, Step
from ldg_jax.networks.gaussian import Gaussian
from ldg_jax.networks.heads import TwinCritic
from ldg_jax.networks.moments import Moments
from ldg_jax.replay import sampling
from ldg_jax.replay.buffer import Replay

FUTURE_STEPS = 10
"""`Evidence.later` is one of this many steps after the window, as in CaDM."""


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


class Draws(NamedTuple):
    """The random numbers of one round: [batch, ...]."""

    latent: jax.Array
    kept: jax.Array
    action: jax.Array
    target_action: jax.Array
    """[actor_delay, batch, actions]."""


class Batch(struct.PyTreeNode):
    """The data of one round of updates."""

    window: jax.Array
    now: sampling.Transitions
    """The single step after each window: [batch, ...]."""
    later: sampling.Transitions
    returns: sampling.Transitions
    """n-step transitions shortly after each window: [actor_delay, batch, ...]."""
    separate: jax.Array
    draws: Draws


class Sac:
    """A `Learner`.

    A round of updates encodes one batch of windows once. The critics take `actor_delay` steps on
    transitions that follow those windows, while the actor, encoder and objectives take one.
    """

    def __init__(
        self, config: LearnerConfig, agent: StateAgent, objectives: tuple[Objective, ...] = ()
    ) -> None:
        self.config = config
        self.agent = agent
        self.optimizer = config.make_optimizer(agent.config.precision)
        self.objectives = objectives
        self.critic: Any = TwinCritic(agent.config)

    def init(self, key: jax.Array, replay: Replay) -> SacState:
        """See `Learner`."""
        agent_key, key = jax.random.split(key)
        return self.init_around(self.agent.init(agent_key), self.sample(replay, key), key)

    def init_around(self, params: AgentParams, batch: Batch, key: jax.Array) -> SacState:
        """A fresh state for an agent that has `params`. `batch` gives only shapes."""
        critic_key, *objective_keys = jax.random.split(key, 1 + len(self.objectives))
        evidence = self._evidence(params, params.moments, batch, jnp.zeros(()))
        now, context = evidence.now, self.critic_context(evidence.latent, batch)
        critic = self.critic.init(critic_key, now.observation, now.action, context)
        actor_side = ActorSide(
            params.encoder,
            params.actor,
            tuple(
                o.init(k, self._of_dynamics(evidence))
                for o, k in zip(self.objectives, objective_keys, strict=True)
            ),
            jnp.log(jnp.float32(self.config.initial_temperature)),
        )
        optimizers = self.optimizer.init(actor_side), self.optimizer.init(critic)
        return SacState(actor_side, critic, critic, *optimizers, params.moments, params.moments)

    def infer(self, params: AgentParams, window: jax.Array) -> Gaussian:
        """The z on which the actor learns."""
        return self.agent.infer(params, window)

    def critic_context(self, latent: jax.Array, batch: Batch) -> jax.Array:
        """What the critics know of the physics."""
        # The RL gradient reaches z through the action alone. Through the critics' own input, the
        # encoder would learn to report whichever physics pays best.
        return jax.lax.stop_gradient(latent)

    def explore(
        self, state: SacState, envs: EnvState, window: jax.Array, key: jax.Array, context: Context
    ) -> jax.Array:
        """See `Learner`."""
        return self.explore_on(self.infer(state.agent, window).mean, state, envs, key, context)

    def explore_on(
        self, latent: jax.Array, state: SacState, envs: EnvState, key: jax.Array, context: Context
    ) -> jax.Array:
        """A sampled action for each env, given its z."""
        dropout_key, noise_key = jax.random.split(key)
        latent *= self._kept(dropout_key, len(latent))
        policy = self.agent.decide(state.agent, envs.observation, latent)
        noise = context.noise(noise_key, policy.mean.shape, self.config.noise_hold)
        return jnp.tanh(policy.sample(noise))

    def observe(self, state: SacState, observation: jax.Array, step: TimeStep) -> SacState:
        """Adds one step of every env to the normalisers."""
        features = self.agent.task.features(observation)
        change = self.agent.task.features(step.next_observation) - features
        return state.replace(
            feature_moments=state.feature_moments.update(features, ~step.diverged),
            change_moments=state.change_moments.update(change, ~step.diverged),
        )

    def sample(self, replay: Replay, key: jax.Array) -> Batch:
        """See `Learner`."""
        config, history, task = self.config, self.agent.config.history, self.agent.task
        size, rows = task.observation_size, config.own_rows
        place_key, offset_key, later_key, latent_key, kept_key, action_key = jax.random.split(
            key, 6
        )
        env, time = sampling.draw_places(replay, place_key, rows, config.group_size, history)
        # Evenly spaced offsets from a random start, so that a round repeats no transition.
        first = jax.random.randint(offset_key, time.shape, 0, config.latent_reuse)
        stride = max(1, config.latent_reuse // config.actor_delay)
        offset = (first + stride * jnp.arange(config.actor_delay)[:, None]) % config.latent_reuse
        later = jax.random.randint(later_key, time.shape, 0, FUTURE_STEPS)
        actions = jax.random.normal(action_key, (1 + config.actor_delay, rows, task.action_size))
        return Batch(
            window=self.agent.window_from_replay(
                sampling.windows(replay, env, time, history, size)
            ),
            now=sampling.transitions(replay, env, time, size),
            later=sampling.transitions(replay, env, time, size, offset=later),
            returns=sampling.transitions(
                replay, env, time, size, config.n_step, config.discount, offset
            ),
            separate=sampling.separate_windows(env, time, history),
            draws=Draws(
                jax.random.normal(latent_key, (rows, self.agent.latent_size)),
                self._kept(kept_key, rows),
                actions[0],
                actions[1:],
            ),
        )

    def update(self, state: SacState, batch: Batch, context: Context) -> tuple[SacState, Metrics]:
        """See `Learner`."""
        config = self.config

        def actor_side_loss(side: ActorSide) -> tuple[jax.Array, tuple[jax.Array, Metrics]]:
            params = state.agent.replace(encoder=side.encoder)
            evidence = self._evidence(params, state.change_moments, batch, context.progress)
            latent = evidence.latent if config.sample_latent else evidence.posterior.mean
            latent *= batch.draws.kept
            loss, metrics = self._actor_loss(side, state.critic, evidence.now, latent, batch)
            evidence = self._of_dynamics(evidence)
            for objective, own in zip(self.objectives, side.objectives, strict=True):
                term, more = cast(tuple[jax.Array, Metrics], objective.apply(own, evidence))
                loss, metrics = loss + term, metrics | more
            return loss, (latent, metrics)

        rate = config.rate(context.progress)
        gradient, (latent, metrics) = jax.grad(actor_side_loss, has_aux=True)(state.actor_side)
        trained, critic_metrics = self._update_critic(state, batch, latent, context.progress)
        actor_side, optimizer = self.optimizer.descend(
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
        self, params: AgentParams, change_moments: Moments, batch: Batch, progress: jax.Array
    ) -> Evidence:
        def seen(step: sampling.Transitions) -> Step:
            features = self.agent.task.features
            change = features(step.next_observation) - features(step.observation)
            return Step(
                self.agent.perceive(params, step.observation),
                step.action,
                self.agent.perceive(params, step.next_observation),
                change_moments.standardize(change),
                step.valid,
            )

        posterior = self.infer(params, batch.window)
        return Evidence(
            posterior=posterior,
            latent=posterior.sample(batch.draws.latent),
            now=seen(batch.now),
            later=seen(batch.later),
            dynamics_id=batch.now.dynamics_id,
            separate=batch.separate,
            progress=progress,
        )

    def _of_dynamics(self, evidence: Evidence) -> Evidence:
        """Without the task's commands, which no physics predicts."""
        size = self.agent.task.observation_size - self.agent.task.command_size

        def cut(step: Step) -> Step:
            names = ("observation", "next_observation", "change")
            return step.replace(**{name: getattr(step, name)[:, :size] for name in names})

        return evidence.replace(now=cut(evidence.now), later=cut(evidence.later))

    def _soft_value(
        self,
        actor: Params,
        critic: Params,
        observation: jax.Array,
        latent: jax.Array,
        context: jax.Array,
        noise: jax.Array,
    ) -> tuple[jax.Array, jax.Array]:
        """Q and log π of an action sampled at each normalised `observation`."""
        policy = cast(Gaussian, self.agent.actor.apply(actor, observation, latent))
        action, log_prob = policy.squashed_sample(noise)
        q = self.critic.apply(critic, observation, action, context)
        return sac.blend_twins(q, self.config.pessimism), log_prob

    def _actor_loss(
        self, side: ActorSide, critic: Params, now: Step, latent: jax.Array, batch: Batch
    ) -> tuple[jax.Array, Metrics]:
        context = self.critic_context(latent, batch)
        q, log_prob = self._soft_value(
            side.actor, critic, now.observation, latent, context, batch.draws.action
        )
        target_entropy = self.config.target_entropy * self.agent.task.action_size
        return soft_actor_loss(q, log_prob, side.log_temperature, target_entropy, now.valid)

    def _update_critic(
        self, state: SacState, batch: Batch, latent: jax.Array, progress: jax.Array
    ) -> tuple[SacState, Metrics]:
        steps, context = batch.returns, self.critic_context(latent, batch)
        # Actor and target critics stand still in a round, so all its targets are one large product.
        q, log_prob = self._soft_value(
            state.actor_side.actor,
            state.target_critic,
            self.agent.perceive(state.agent, jax.lax.collapse(steps.next_observation, 0, 2)),
            jnp.tile(latent, (self.config.actor_delay, 1)),
            jnp.tile(context, (self.config.actor_delay, 1)),
            jax.lax.collapse(batch.draws.target_action, 0, 2),
        )
        targets = sac.soft_target(
            self.config.earned(steps.reward, steps.terminated, progress),
            steps.discount,
            q.reshape(steps.reward.shape),
            log_prob.reshape(steps.reward.shape),
            jnp.exp(state.actor_side.log_temperature),
        )

        def step(carry: tuple[Params, optax.OptState], data: Any) -> tuple[Any, jax.Array]:
            observation, action, target, valid = data

            def loss(critic: Params) -> jax.Array:
                q = self.critic.apply(critic, observation, action, context)
                return masked_mean(sac.critic_loss(q, target), valid)

            value, gradient = jax.value_and_grad(loss)(carry[0])
            return self.optimizer.descend(*carry, gradient, self.config.rate(progress)), value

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


def soft_actor_loss(
    q: jax.Array,
    log_prob: jax.Array,
    log_temperature: jax.Array,
    target_entropy: float,
    valid: jax.Array,
) -> tuple[jax.Array, Metrics]:
    """The loss of the actor and of its temperature, and what to log of them."""
    temperature = jnp.exp(jax.lax.stop_gradient(log_temperature))
    rows = sac.actor_loss(q, log_prob, temperature)
    rows += sac.temperature_loss(log_temperature, log_prob, target_entropy)
    return masked_mean(rows, valid), {
        "q": masked_mean(q, valid),
        "entropy": masked_mean(-log_prob, valid),
        "temperature": temperature,
    }
