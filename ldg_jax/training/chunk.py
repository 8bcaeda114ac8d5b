"""The whole training state, and the one jitted function that advances it."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct

from ldg_jax import parallel, settings
from ldg_jax.envs.vector import EnvState, VectorEnv
from ldg_jax.methods.distill import Teacher
from ldg_jax.methods.learner import Context, Metrics
from ldg_jax.methods.registry import get_method
from ldg_jax.replay.buffer import Replay
from ldg_jax.training.config import TrainConfig


class Tally(struct.PyTreeNode):
    """What each env has done so far, for the logs: [envs]."""

    running_return: jax.Array
    last_return: jax.Array
    last_length: jax.Array
    """Of the latest finished episode, or 0 before the first."""
    diverged: jax.Array


class TrainState(struct.PyTreeNode):
    """All that changes in training. A checkpoint is exactly this."""

    learner: Any
    replay: Replay
    envs: EnvState
    window: jax.Array
    tally: Tally
    cycle: jax.Array
    key: jax.Array


class Trainer:
    """Pure functions on a `TrainState`. `init` and `chunk` are to be jitted."""

    def __init__(
        self,
        config: TrainConfig,
        teacher: Teacher | None = None,
        fields: Mapping[str, Any] | None = None,
    ) -> None:
        """`fields` is `config` flattened, in which the `traced` numbers may be tracers."""
        self.config = config
        self._fields = fields or settings.flatten(config)
        self.learner = get_method(self._fields).learner(teacher)
        self.agent = self.learner.agent

    def init(self, env: VectorEnv, key: jax.Array) -> TrainState:
        """The state before the first step."""
        key, env_key, learner_key = jax.random.split(key, 3)
        replay = empty_replay(self.config, env.num_envs, self.config.replay_capacity)
        envs = env.reset(env_key, staggered=not self.config.world.start_nominal)
        returns, counts = jnp.zeros(env.num_envs), jnp.zeros(env.num_envs, jnp.int32)
        return TrainState(
            learner=self.learner.init(learner_key, replay),
            replay=replay,
            envs=envs,
            window=self.agent.start_window(envs.observation),
            tally=Tally(returns, returns, counts, counts),
            cycle=jnp.zeros((), jnp.int32),
            key=key,
        )

    def chunk(self, env: VectorEnv, state: TrainState) -> tuple[TrainState, Metrics]:
        """Runs `chunk_cycles` cycles, or as many as the run has left. Losses are their mean."""
        config = self.config
        update = jax.jit(self.update)  # Traced once, for the names of its losses and for the loop.
        losses = update.eval_shape(env, state, state.key)[1]

        def cycle(_: jax.Array, carry: tuple[TrainState, Metrics]) -> tuple[TrainState, Metrics]:
            state, totals = carry
            state = jax.lax.fori_loop(
                0, config.cycle_vector_steps, lambda i, s: self._collect(env, s, i), state
            )
            key, rounds_key = jax.random.split(state.key)

            def one_round(index: jax.Array, carry: tuple[Any, Metrics]) -> tuple:
                round_key = jax.random.fold_in(rounds_key, index)
                learner, more = update(env, state.replace(learner=carry[0]), round_key)
                return learner, jax.tree.map(jnp.add, carry[1], more)

            rounds = self._rounds_between(state.cycle, state.cycle + 1)
            learner, totals = jax.lax.fori_loop(0, rounds, one_round, (state.learner, totals))
            return state.replace(learner=learner, cycle=state.cycle + 1, key=key), totals

        first = state.cycle
        cycles = jnp.minimum(config.chunk_cycles, config.cycles - state.cycle)
        zeros = jax.tree.map(jnp.zeros_like, losses)
        state, totals = jax.lax.fori_loop(0, cycles, cycle, (state, zeros))
        rounds = jnp.maximum(self._rounds_between(first, state.cycle), 1)
        return state, parallel.mean(_report(state) | jax.tree.map(lambda x: x / rounds, totals))

    def _rounds_between(self, first: jax.Array, last: jax.Array) -> jax.Array:
        """The rounds of updates that the cycles in [first, last) run."""
        rounds, period = self.config.cycle_rounds.as_integer_ratio()
        first, last = (jnp.maximum(cycle - self.config.warmup_cycles, 0) for cycle in (first, last))
        origin = first - first % period  # Keeps the products within 32 bits.
        return (last - origin) * rounds // period - (first - origin) * rounds // period

    def _collect(self, env: VectorEnv, state: TrainState, step_in_cycle: jax.Array) -> TrainState:
        key, action_key = jax.random.split(state.key)
        observation = state.envs.observation
        action = self.learner.explore(
            state.learner,
            state.envs,
            state.window,
            parallel.own_key(action_key),
            self._context(env, state, step_in_cycle),
        )
        # A run whose weights have diverged may share a program with others, and goes on stepping.
        envs, step = env.step(state.envs, jnp.nan_to_num(action))
        age, tally = state.envs.episode.age, state.tally
        stored = self.agent.stored
        kept = step.replace(next_observation=stored(step.next_observation))
        running_return = tally.running_return + step.reward
        return state.replace(
            learner=self.learner.observe(state.learner, observation, step),
            replay=state.replay.add(stored(observation), age, action, kept, state.envs.truth),
            envs=envs,
            window=self.agent.next_window(
                state.window, observation, action, step.ended, envs.observation
            ),
            tally=Tally(
                running_return=jnp.where(step.ended, 0.0, running_return),
                last_return=jnp.where(step.ended, running_return, tally.last_return),
                last_length=jnp.where(step.ended, age + 1, tally.last_length),
                diverged=tally.diverged + step.diverged,
            ),
            key=key,
        )

    def update(self, env: VectorEnv, state: TrainState, key: jax.Array) -> tuple[Any, Metrics]:
        """The learner's state after one round of updates."""
        batch = self.learner.sample(state.replay, parallel.own_key(key))
        return self.learner.update(state.learner, batch, self._context(env, state, 0))

    def _context(self, env: VectorEnv, state: TrainState, step_in_cycle: Any) -> Context:
        return Context(
            progress=state.cycle / self.config.cycles,
            step=state.cycle * self.config.cycle_vector_steps + step_in_cycle,
            seed=self._fields["seed"],
            factors=env.table.factors,
        )


def empty_replay(config: TrainConfig, num_envs: int, capacity: int) -> Replay:
    """A buffer for what the run's envs give."""
    world, task = config.world, config.world.task()
    side = world.image_size // config.networks.image_pooling
    frame_shape = (side, side, 3) if world.pixels else (0,)
    return Replay.create(num_envs, capacity, task.observation_size + task.action_size, frame_shape)


def _report(state: TrainState) -> Metrics:
    """Means over envs, not episodes, which would favour the physics under which robots fall."""
    tally, finished = state.tally, state.tally.last_length > 0
    weights = jax.tree.leaves(state.learner.agent)
    return {
        "episode_return": jnp.mean(jnp.where(finished, tally.last_return, tally.running_return)),
        "episode_length": jnp.mean(jnp.where(finished, tally.last_length, state.envs.episode.age)),
        "diverged_envs": parallel.total(jnp.sum(tally.diverged)),
        "weight_norm": jnp.sqrt(sum(jnp.sum(weight**2) for weight in weights if weight.ndim > 1)),
    }
