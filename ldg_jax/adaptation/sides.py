"""The two sides of an adaptation on the device: the source's latents, the target's observations."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from ldg_jax.adaptation.encoders import Encoder
from ldg_jax.adaptation.recording import Recording
from ldg_jax.methods.learner import Params

_STRETCH = 32
_HELD_OUT = 4
"""One stretch in this many is held out."""
HELD_OUT_ROWS = 1024
_BATCH = 256
_VIEWS = 4


class Steps(NamedTuple):
    """Transitions in latent space: [batch, ...]."""

    latent: jax.Array
    action: jax.Array
    next_latent: jax.Array
    physics: jax.Array
    first: jax.Array
    """Whether an episode starts here."""


class Side(struct.PyTreeNode):
    """A recording, with its transitions split in two."""

    observations: jax.Array
    actions: jax.Array
    ages: jax.Array
    training: jax.Array
    held_out: jax.Array
    """Up to `HELD_OUT_ROWS` transitions. No update reads them."""

    @classmethod
    def of(cls, recording: Recording) -> "Side":
        """Neighbouring steps are nearly copies, so whole stretches are held out."""
        places, rng = recording.transitions, np.random.default_rng(0)
        stretches = places[-1] // _STRETCH + 1
        held = (rng.permutation(stretches) % _HELD_OUT == 0)[places // _STRETCH]
        # Sizes that do not depend on how the episodes fell keep compiled programs reusable.
        training = np.resize(rng.permutation(places[~held]), len(recording.actions))
        held_out = rng.permutation(places[held])[:HELD_OUT_ROWS]
        columns = recording.observations, recording.actions, recording.ages, training, held_out
        return cls(*jax.device_put(columns))

    def _times(self, places: jax.Array, back: jax.Array) -> jax.Array:
        return places[:, None] - jnp.minimum(back, self.ages[places][:, None])

    def stacks(self, places: jax.Array, depth: int) -> jax.Array:
        """The latest observations at each place, padded as an agent pads them."""
        return self.observations[self._times(places, jnp.arange(depth)[::-1])]

    def physics(self, encoder: Encoder, params: Params, places: jax.Array) -> jax.Array:
        """`Encoder.physics` at each place."""
        back = jnp.arange(encoder.history, 0, -1)
        times, happened = self._times(places, back), back <= self.ages[places][:, None]
        actions = self.actions[times] * happened[..., None]
        return encoder.physics(params, self.observations[times], actions)

    def steps(
        self,
        encoder: Encoder,
        params: Params,
        places: jax.Array,
        key: jax.Array | None = None,
        pixels: int = 0,
    ) -> Steps:
        """The transitions at `places`, encoded. A `key` moves frames by up to `pixels`."""
        stacks = self.stacks(jnp.concatenate([places, places + 1]), encoder.depth)
        stacks = stacks if key is None else encoder.augmented(key, stacks, pixels)
        latent, next_latent = jnp.split(encoder(params, stacks), 2)
        physics = self.physics(encoder, params, places)
        return Steps(latent, self.actions[places], next_latent, physics, self.ages[places] == 0)


class Source(struct.PyTreeNode):
    """B_src of ILA's Eq. 1: a side whose observations are latents, [steps, views, latent]."""

    side: Side
    physics: jax.Array

    @classmethod
    def encode(cls, side: Side, encoder: Encoder, params: Params, pixels: int) -> "Source":
        """Under augmentation, each step is kept in several views, as by the authors."""
        latents, physics = _encode_all(side, encoder, params, pixels)
        return cls(side.replace(observations=latents), physics)

    def steps(self, places: jax.Array, key: jax.Array | None = None) -> Steps:
        """The transitions at `places`, in random views if there is a `key`."""
        side, shape = self.side, (2, len(places))
        views = (
            (0, 0) if key is None else jax.random.randint(key, shape, 0, side.observations.shape[1])
        )
        return Steps(
            side.observations[places, views[0]],
            side.actions[places],
            side.observations[places + 1, views[1]],
            self.physics[places],
            side.ages[places] == 0,
        )


@functools.partial(jax.jit, static_argnames="pixels")
def _encode_all(side: Side, encoder: Encoder, params: Params, pixels: int) -> tuple:
    def encode(places: jax.Array) -> tuple[jax.Array, jax.Array]:
        stacks, key = side.stacks(places, encoder.depth), jax.random.key(places[0])
        views = [stacks]
        if pixels and stacks.ndim == 5:
            views += [
                encoder.augmented(k, stacks, pixels) for k in jax.random.split(key, _VIEWS - 1)
            ]
        latents = jnp.stack([encoder(params, view) for view in views], axis=1)
        return latents, side.physics(encoder, params, places)

    count = len(side.actions)
    places = jnp.minimum(jnp.arange(-(-count // _BATCH) * _BATCH), count - 1)
    batches = jax.lax.map(encode, places.reshape(-1, _BATCH))
    return jax.tree.map(lambda x: jax.lax.collapse(x, 0, 2)[:count], batches)
