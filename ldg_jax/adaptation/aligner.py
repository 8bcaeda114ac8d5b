"""ILA's Algorithm 2 as pure functions: pretrain the dynamics, then align the encoder."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import struct

from ldg_jax import parallel
from ldg_jax.adaptation.config import AdaptConfig
from ldg_jax.adaptation.encoders import Encoder
from ldg_jax.adaptation.sides import Side, Source, Steps
from ldg_jax.losses.alignment import (
    energy_distance,
    joint_student_nll,
    squared_error,
    student_nll,
    student_scatter,
    wasserstein_gap,
)
from ldg_jax.methods.learner import Metrics, Params
from ldg_jax.networks.alignment import ChangeModel, Discriminator, ForwardDynamics, InverseDynamics

_CRITIC_UPDATES = 5
_CLAMP = 0.01


class Trained(NamedTuple):
    """Parameters with their optimiser's state."""

    params: Params
    optimizer: optax.OptState


class AlignState(struct.PyTreeNode):
    """All that changes. A checkpoint is exactly this."""

    dynamics: Trained
    critic: Trained
    encoder: Trained
    consistency_optimizer: optax.OptState
    best: Params
    best_misfit: jax.Array
    step: jax.Array
    """Counts the updates of pretraining, and goes on with those of the encoder."""
    key: jax.Array


class Units(NamedTuple):
    """The centres and spreads of the source's latents, their changes and first latents."""

    mean: jax.Array
    spread: jax.Array
    change_spread: jax.Array
    first_mean: jax.Array
    first_spread: jax.Array

    @classmethod
    def of(cls, source: Source) -> "Units":
        """Spreads have a floor, so that a latent that hardly moves does not rule a distance."""
        steps = source.steps(source.side.training)
        spreads = steps.latent.std(axis=0), (steps.next_latent - steps.latent).std(axis=0)
        spread, change = (s + 0.1 * s.mean() + 1e-8 for s in spreads)
        starts = (source.side.ages == 0)[:, None]
        latents = source.side.observations[:, 0]
        first_spread = latents.std(axis=0, where=starts) + 1e-3 * spread
        return cls(
            steps.latent.mean(axis=0),
            spread,
            change,
            latents.mean(axis=0, where=starts),
            first_spread,
        )

    def change(self, steps: Steps) -> jax.Array:
        """The standardised change of the latent."""
        return (steps.next_latent - steps.latent) / self.change_spread

    def whole(self, steps: Steps) -> jax.Array:
        """Whole transitions as vectors, to which latent, change and action each add about 1."""
        parts = (steps.latent - self.mean) / self.spread, self.change(steps), steps.action
        return jnp.concatenate([part / part.shape[-1] ** 0.5 for part in parts], axis=-1)


class Aligner(struct.PyTreeNode):
    """Holds the data. No reward, true state or pair of frames is among it."""

    encoder: Encoder
    source: Source
    target: Side
    units: Units
    config: AdaptConfig = struct.field(pytree_node=False)

    def init(self, params: Params, key: jax.Array) -> AlignState:
        """The state before pretraining, with the encoder at `params`."""
        key, forward_key, inverse_key, critic_key = jax.random.split(key, 4)
        steps, adam = self.source.steps(self.source.side.training[:1]), self._optimizer.init
        inputs = (steps.latent, steps.action, *[steps.physics] * self.config.likelihood)
        dynamics = {
            "forward": self._forward.init(forward_key, *inputs),
            "inverse": self._inverse.init(inverse_key, steps.latent, steps.latent),
        }
        critic = Discriminator(self.config.width).init(critic_key, steps.latent)
        return AlignState(
            dynamics=Trained(dynamics, adam(dynamics)),
            critic=Trained(critic, adam(critic)),
            encoder=Trained(params, adam(params)),
            consistency_optimizer=adam(params),
            best=params,
            best_misfit=jnp.float32(jnp.inf),
            step=jnp.int32(0),
            key=key,
        )

    def pretrain(self, state: AlignState, count: jax.Array) -> AlignState:
        """`count` updates of the dynamics models on the source. Lines 1 to 4."""
        config = self.config

        def update(state: AlignState, key: jax.Array) -> AlignState:
            steps = self._source_batch(key)
            gradient = jax.grad(lambda own: sum(self._dynamics_losses(own, steps).values()))
            rate = self._rate(config.pretrain_rate, state.step / max(config.pretrain_steps, 1))
            return state.replace(dynamics=self._descend(state.dynamics, gradient, rate))

        return _repeat(update, state, count)

    def align(self, state: AlignState, count: jax.Array) -> AlignState:
        """`count` updates of the encoder. Lines 5 to 13."""
        return _repeat(self._align_once, state, count)

    def judge(self, state: AlignState, params: Params, steps: Steps) -> Metrics:
        """How unlike the source `steps` are. `misfit` is what all choices go by."""
        reference = self.source.steps(self.source.side.training[: 2 * len(steps.action)])
        misfit = distance = energy_distance(*map(self.units.whole, (reference, steps)))
        if self.config.likelihood:
            misfit = self._dynamics_losses(state.dynamics.params, steps, params)["forward"]
        return {"distance": distance, "misfit": misfit}

    def _align_once(self, state: AlignState, key: jax.Array) -> AlignState:
        config, critic = self.config, Discriminator(self.config.width)
        critic_key, source_key, place_key, *shift_keys = jax.random.split(key, 5)
        progress = (state.step - config.pretrain_steps) / max(config.steps, 1)
        rate = self._rate(config.learning_rate, progress)
        source, places = self._source_batch(source_key), self._places(self.target, place_key)

        def target(params: Params, key: jax.Array, at: jax.Array = places) -> Steps:
            return self.target.steps(self.encoder, params, at, key, config.shift_pixels)

        def gap(own: Params, source: Steps, target: Steps) -> jax.Array:
            scores: Any = (critic.apply(own, side.latent) for side in (source, target))
            return wasserstein_gap(*scores)

        def critic_update(trained: Trained, key: jax.Array) -> tuple[Trained, None]:
            keys = jax.random.split(key, 3)
            fresh = (
                self._source_batch(keys[0]),
                target(state.encoder.params, keys[1], self._places(self.target, keys[2])),
            )
            trained = self._descend(trained, jax.grad(lambda own: -gap(own, *fresh)), rate)
            clamped = jax.tree.map(lambda x: jnp.clip(x, -_CLAMP, _CLAMP), trained.params)
            return trained._replace(params=clamped), None

        def consistency(params: Params, steps: Steps) -> jax.Array:
            losses = self._dynamics_losses(state.dynamics.params, steps, params)
            weights = {"forward": config.forward_weight, "inverse": config.inverse_weight}
            return sum((w * losses[name] for name, w in weights.items() if w), jnp.zeros(()))

        def loss(params: Params) -> jax.Array:
            steps, total = target(params, shift_keys[0]), jnp.zeros(())
            if config.adversarial_weight:
                total += config.adversarial_weight * gap(state.critic.params, source, steps)
            if config.distance_weight:
                sides = (parallel.gathered(self.units.whole(side)) for side in (source, steps))
                total += config.distance_weight * energy_distance(*sides)
            return total if config.dynamics_rate else total + consistency(params, steps)

        if config.adversarial_weight:
            keys = jax.random.split(critic_key, _CRITIC_UPDATES)
            state = state.replace(critic=jax.lax.scan(critic_update, state.critic, keys)[0])
        encoder = self._descend(state.encoder, jax.grad(loss), rate)
        if not config.dynamics_rate:
            return state.replace(encoder=encoder)
        params, optimizer = self._descend(
            Trained(encoder.params, state.consistency_optimizer),
            jax.grad(lambda params: consistency(params, target(params, shift_keys[1]))),
            self._rate(config.dynamics_rate, progress),
        )
        return state.replace(
            encoder=encoder._replace(params=params), consistency_optimizer=optimizer
        )

    def _dynamics_losses(self, dynamics: Params, steps: Steps, encoder: Params = None) -> Metrics:
        """The terms of Eq. 2. As in the authors' code, the next latent passes no gradient."""
        units, following = self.units, jax.lax.stop_gradient(steps.next_latent)
        action: Any = self._inverse.apply(dynamics["inverse"], steps.latent, following)
        losses = {"inverse": squared_error(action, steps.action)}
        inputs = dynamics["forward"], steps.latent, steps.action
        if not self.config.likelihood:
            return losses | {"forward": squared_error(self._forward.apply(*inputs), following)}
        # The likelihood of the recording itself, for each step and sensor.
        mean, log_scale = self._forward.apply(*inputs, steps.physics)
        change = units.change(steps)
        if encoder is None:
            rows = student_nll(mean, log_scale, change)
        else:
            # The errors get the spread and correlations that suit them. Otherwise the volume below
            # would reward a correction for inflating whatever is easy to predict.
            errors = (change - mean) * jnp.exp(-log_scale)
            scatter = student_scatter(parallel.gathered(jax.lax.stop_gradient(errors)))
            rows = joint_student_nll(errors, scatter) + jnp.sum(log_scale, axis=-1)
        start = jnp.broadcast_arrays(units.first_mean, jnp.log(units.first_spread), steps.latent)
        volume = 0.0 if encoder is None else self.encoder.log_volume(encoder)
        rows += steps.first * (student_nll(*start) - volume) - volume
        return losses | {"forward": jnp.mean(rows) / steps.latent.shape[-1]}

    @property
    def _forward(self) -> Any:
        return (ChangeModel if self.config.likelihood else ForwardDynamics)(self.config.width)

    @property
    def _inverse(self) -> InverseDynamics:
        return InverseDynamics(self.config.width, self.target.actions.shape[-1])

    @property
    def _optimizer(self) -> optax.GradientTransformation:
        if self.config.optimizer == "adam":
            return optax.scale_by_adam(b2=0.99)
        return optax.scale_by_rms(0.99, eps=1e-8, eps_in_sqrt=False)

    def _rate(self, rate: float, progress: jax.Array) -> jax.Array:
        return rate * (1 + jnp.cos(jnp.pi * progress * (self.config.optimizer == "adam"))) / 2

    def _descend(
        self, trained: Trained, gradient: Callable[[Params], Params], rate: jax.Array
    ) -> Trained:
        mean = parallel.mean(gradient(trained.params))
        direction, optimizer = self._optimizer.update(mean, trained.optimizer)
        return Trained(
            jax.tree.map(lambda p, d: p - rate * d, trained.params, direction), optimizer
        )

    def _places(self, side: Side, key: jax.Array) -> jax.Array:
        """This device's share of a batch, which is the same batch on any number of devices."""
        places = jax.random.choice(key, side.training, (self.config.batch_size,))
        return places.reshape(parallel.count(), -1)[parallel.index()]

    def _source_batch(self, key: jax.Array) -> Steps:
        place_key, view_key = jax.random.split(key)
        return self.source.steps(self._places(self.source.side, place_key), view_key)


def _repeat(
    update: Callable[[AlignState, jax.Array], AlignState], state: AlignState, count: jax.Array
) -> AlignState:
    def once(_: jax.Array, state: AlignState) -> AlignState:
        state = update(state, jax.random.fold_in(state.key, state.step))
        return state.replace(step=state.step + 1)

    return jax.lax.fori_loop(0, count, once, state)
