"""RMA (Kumar et al., 2021): SAC on an encoding of the true physics, then a student of that z."""

import jax
import jax.numpy as jnp
import optax
from flax import struct

from ldg_jax.envs.vector import EnvState, TimeStep
from ldg_jax.losses.masking import masked_mean
from ldg_jax.methods.agent import AgentParams, StateAgent
from ldg_jax.methods.learner import Context, LearnerConfig, Metrics, Params
from ldg_jax.methods.objectives import Objective
from ldg_jax.methods.sac import Batch, Sac, SacState
from ldg_jax.networks.gaussian import Gaussian
from ldg_jax.replay.buffer import Replay


class RmaState(struct.PyTreeNode):
    """The learner's state."""

    teacher: SacState
    """Its encoder is the one on factors."""
    student: Params
    student_optimizer: optax.OptState

    @property
    def agent(self) -> AgentParams:
        """Both phases: the history encoder, and the one on factors as the oracle."""
        return self.teacher.agent.replace(
            encoder=self.student, oracle=self.teacher.actor_side.encoder
        )


class _Privileged(Sac):
    """Phase 1: SAC whose "window" is the env's factors."""

    def infer(self, params: AgentParams, window: jax.Array) -> Gaussian:
        latent = self.agent.consult_oracle(params.replace(oracle=params.encoder), window)
        return Gaussian(latent, jnp.full_like(latent, -jnp.inf))

    def critic_context(self, latent: jax.Array, batch: Batch) -> jax.Array:
        # The authors' critics have an encoder of their own. Here their first layer is that.
        return batch.window


class Rma:
    """A `Learner`. In phase 2 the actor is frozen, and acts on the student's z."""

    def __init__(
        self, config: LearnerConfig, agent: StateAgent, objectives: tuple[Objective, ...] = ()
    ) -> None:
        self.config = config
        self.agent = agent
        self.optimizer = config.make_optimizer(agent.config.precision)
        self._teacher = _Privileged(config, agent, objectives)

    def init(self, key: jax.Array, replay: Replay) -> RmaState:
        """See `Learner`."""
        agent_key, key = jax.random.split(key)
        params, batch = self.agent.init(agent_key), self.sample(replay, key)
        batch = batch.replace(window=jnp.zeros((len(batch.window), self.agent.factor_count)))
        teacher = self._teacher.init_around(params.replace(encoder=params.oracle), batch, key)
        return RmaState(teacher, params.encoder, self.optimizer.init(params.encoder))

    def explore(
        self, state: RmaState, envs: EnvState, window: jax.Array, key: jax.Array, context: Context
    ) -> jax.Array:
        """See `Learner`."""
        latent = jax.lax.cond(
            self._in_phase_1(context),
            lambda: self.agent.consult_oracle(state.agent, context.factors[envs.conditions.row]),
            lambda: self.agent.infer(state.agent, window).mean,
        )
        return self._teacher.explore_on(latent, state.teacher, envs, key, context)

    def observe(self, state: RmaState, observation: jax.Array, step: TimeStep) -> RmaState:
        """The normalisers move only while the actor, which depends on them, can follow."""
        moved = self._teacher.observe(state.teacher, observation, step)
        frozen = state.student_optimizer.count > 0
        moments = jax.tree.map(
            lambda old, new: jnp.where(frozen, old, new),
            state.teacher.feature_moments,
            moved.feature_moments,
        )
        return state.replace(teacher=moved.replace(feature_moments=moments))

    def sample(self, replay: Replay, key: jax.Array) -> Batch:
        """See `Learner`."""
        return self._teacher.sample(replay, key)

    def update(self, state: RmaState, batch: Batch, context: Context) -> tuple[RmaState, Metrics]:
        """One round of the present phase. The other phase's losses are logged as 0."""
        factors = context.factors[batch.now.dynamics_id % len(context.factors)]
        share = self.config.student_share

        @jax.jit  # Traced once, for the names of its losses and for the branch.
        def phase_1() -> tuple[RmaState, Metrics]:
            own = context.replace(progress=context.progress / (1 - share))
            teacher, metrics = self._teacher.update(
                state.teacher, batch.replace(window=factors), own
            )
            return state.replace(teacher=teacher), metrics | {"student_loss": jnp.zeros(())}

        zeros = jax.tree.map(jnp.zeros_like, phase_1.eval_shape()[1])

        def phase_2() -> tuple[RmaState, Metrics]:
            wanted = self.agent.consult_oracle(state.agent, factors)

            def loss(student: Params) -> jax.Array:
                latent = self.agent.infer(state.agent.replace(encoder=student), batch.window).mean
                return masked_mean(jnp.mean((latent - wanted) ** 2, axis=-1), batch.now.valid)

            value, gradient = jax.value_and_grad(loss)(state.student)
            rate = self.config.rate(1 - (1 - context.progress) / share)
            student = self.optimizer.descend(state.student, state.student_optimizer, gradient, rate)
            return RmaState(state.teacher, *student), zeros | {"student_loss": value}

        return jax.lax.cond(self._in_phase_1(context), phase_1, phase_2)

    def _in_phase_1(self, context: Context) -> jax.Array:
        return context.progress < 1 - self.config.student_share
