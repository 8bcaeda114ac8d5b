"""Teaches a pixel encoder to overlook what a retouch gets wrong after the camera has moved.

A homography leaves the robot slightly out of place, out of shade, and on a wrong floor. Such errors
are put into the source's own frames, and the encoder learns to read those as it read the originals.
"""

import jax
import jax.numpy as jnp
import optax
from flax import struct

from ldg_jax.adaptation.aligner import Trained
from ldg_jax.adaptation.encoders import PixelEncoder
from ldg_jax.adaptation.sides import Side
from ldg_jax.methods.learner import Params
from ldg_jax.networks.retouch import warp

_GROUPS, _GROUP_SIZE = 4, 16
"""A batch, of which each group shares one warp."""
_RATE = 1e-3
_WARMUP_STEPS = 30
_LATENT_WEIGHT = 0.5
_WARP = 0.025
_GAIN, _TINT = 0.15, 0.06
_MOST_FADED = 60.0
"""Levels of contrast under which a scrolling floor may be taken for background."""
_ADAM = optax.scale_by_adam(b2=0.99)


def smudged(key: jax.Array, stacks: jax.Array, background: jax.Array) -> jax.Array:
    """[batch, frames, size, size, 3], with what is before `background` faded, shaded and moved."""
    fade_key, gain_key, tint_key, reach_key, warp_key = jax.random.split(key, 5)
    each = (len(stacks), 1, 1, 1)
    change = jnp.moveaxis(stacks.astype(jnp.float32) - background, -1, 0)
    contrast = jnp.sqrt(change[0] ** 2 + change[1] ** 2 + change[2] ** 2)
    least = jnp.maximum(_MOST_FADED * jax.random.uniform(fade_key, each, minval=-1), 1e-3)
    gain = _GAIN * jax.random.normal(gain_key, each) + _TINT * jax.random.normal(
        tint_key, (3, *each)
    )
    change *= (1 + gain) * jnp.clip(2 * contrast / least - 1, 0, 1)
    reach = _WARP * jax.random.uniform(reach_key)
    freedom = jnp.array([[1.5, 1.5, 1], [1.5, 1.5, 1], [1, 1, 0]])
    homography = jnp.eye(3) + reach * freedom * jax.random.normal(warp_key, (3, 3))
    return jnp.moveaxis(warp(change, homography), 0, -1) + background


class Rehearsal(struct.PyTreeNode):
    """Holds the source's pooled frames, and what the policy made of them. No target is among it."""

    encoder: PixelEncoder
    actor: Params
    frames: Side
    latents: jax.Array
    background: jax.Array
    key: jax.Array

    def init(self, params: Params) -> Trained:
        """The state before the first update."""
        return Trained(params, _ADAM.init(params))

    def advance(self, trained: Trained, first: int, last: int, steps: int) -> Trained:
        """Updates `first` to `last` of `steps`."""

        def update(step: jax.Array, trained: Trained) -> Trained:
            gradient = jax.grad(self._loss)(trained.params, jax.random.fold_in(self.key, step))
            direction, optimizer = _ADAM.update(gradient, trained.optimizer)
            rate = _RATE * jnp.minimum(step / _WARMUP_STEPS, 1) * (1 - step / steps)
            return Trained(optax.tree.add_scale(trained.params, -rate, direction), optimizer)

        return jax.lax.fori_loop(first, last, update, trained)

    def _loss(self, params: Params, key: jax.Array) -> jax.Array:
        place_key, smudge_key = jax.random.split(key)
        places = jax.random.randint(place_key, (_GROUPS, _GROUP_SIZE), 0, len(self.latents))

        def group(own: tuple[jax.Array, jax.Array]) -> jax.Array:
            return smudged(own[0], self.frames.stacks(own[1], self.encoder.depth), self.background)

        stacks = jax.lax.map(group, (jax.random.split(smudge_key, _GROUPS), places))
        read, meant = (
            self.encoder(params, jax.lax.collapse(stacks, 0, 2)),
            self.latents[places.ravel()],
        )
        actions = [jnp.tanh(self.encoder.agent.decide(self.actor, x).mean) for x in (read, meant)]
        errors = actions[0] - actions[1], (read - meant) / (meant.std(axis=0).mean() + 1e-6)
        action_loss, latent_loss = (jnp.mean(optax.huber_loss(e, delta=0.2)) for e in errors)
        return action_loss + _LATENT_WEIGHT * latent_loss
