"""The encoders F that can be adapted: a pixel policy's, a sensor correction, or any function."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from ldg_jax.envs.perception import Affine
from ldg_jax.methods.agent import AgentParams, StateAgent
from ldg_jax.methods.learner import Params
from ldg_jax.methods.pixel_agent import PixelAgent
from ldg_jax.networks.augmentations import random_shift


class Encoder(struct.PyTreeNode):
    """The part of an encoder that stays fixed. What adapts is passed as `params`."""

    @property
    def depth(self) -> int:
        """The latest observations that a latent is made from."""
        return 1

    @property
    def history(self) -> int:
        """The earlier steps that `physics` reads."""
        return 0

    def __call__(self, params: Params, stacks: jax.Array) -> jax.Array:
        """[batch, depth, ...], oldest first -> [batch, latent]."""
        raise NotImplementedError

    def augmented(self, key: jax.Array, stacks: jax.Array, pixels: int) -> jax.Array:
        """`stacks`, moved at random if they are frames."""
        return random_shift(key, stacks, pixels) if stacks.ndim == 5 else stacks

    def physics(self, params: Params, observations: jax.Array, actions: jax.Array) -> jax.Array:
        """What a forward model may know of the physics: [batch, history, ...] -> [batch, z]."""
        return jnp.zeros((len(actions), 0))

    def log_volume(self, params: Params) -> jax.Array:
        """log |det| of the encoder's Jacobian. With it, shrinking latents gains nothing."""
        raise NotImplementedError


class FunctionEncoder(Encoder):
    """A user's `function(params, observations) -> latents`."""

    function: Callable[[Params, jax.Array], jax.Array] = struct.field(pytree_node=False)

    def __call__(self, params: Params, stacks: jax.Array) -> jax.Array:
        """See `Encoder`."""
        return self.function(params, stacks[:, 0]).reshape(len(stacks), -1)


class PixelEncoder(Encoder):
    """A pixel agent's convolutions and its actor's projection, on pooled frames."""

    agent: PixelAgent = struct.field(pytree_node=False)

    @property
    def depth(self) -> int:
        """See `Encoder`."""
        return self.agent.config.frame_stack

    def __call__(self, params: tuple[Params, Params], stacks: jax.Array) -> jax.Array:
        """See `Encoder`."""
        return self.agent.project(params[1], self.agent.convolve(params[0], stacks))


class SensorEncoder(Encoder):
    """An `Affine` from the target's measured observations, whitened, to the source's, standardised.

    Commands, and whatever else comes from no sensor, pass by it. Without the whitening, updates
    would crawl where sensors nearly repeat each other, as a hopper's joints do.
    """

    whitening: Affine
    restoring: Affine
    """From latents to the source's own units."""
    frozen: AgentParams
    agent: StateAgent = struct.field(pytree_node=False)

    @property
    def history(self) -> int:
        """See `Encoder`."""
        return self.agent.config.history

    @property
    def measured(self) -> np.ndarray:
        """The indices of the observations that it corrects."""
        return np.flatnonzero(self.agent.task.measured)

    def __call__(self, params: Affine, stacks: jax.Array) -> jax.Array:
        """See `Encoder`."""
        return params(self.whitening(stacks[:, 0, self.measured]))

    def physics(self, params: Affine, observations: jax.Array, actions: jax.Array) -> jax.Array:
        """LDG's z. It explains heavier legs, so that the correction need not. It is not aligned."""
        pairs = jnp.concatenate([self.correction(params)(observations), actions], axis=-1)
        latent = self.agent.infer(self.frozen, self.agent.window_from_replay(pairs)).mean
        latent = jax.lax.stop_gradient(jax.nn.standardize(latent) if latent.size else latent)
        late = self.agent.task.latency[1]  # These earlier actions may be the ones that act now.
        return jnp.concatenate([latent, actions[:, ::-1][:, :late].reshape(len(latent), -1)], 1)

    def log_volume(self, params: Affine) -> jax.Array:
        """See `Encoder`."""
        return jnp.linalg.slogdet(self._raw(params).matrix)[1]

    def correction(self, params: Affine) -> Affine:
        """`params` as a map of whole, raw observations."""
        whole, own = Affine.identity(self.agent.task.observation_size), self.measured
        raw = self._raw(params)
        return Affine(
            whole.matrix.at[np.ix_(own, own)].set(raw.matrix), whole.offset.at[own].set(raw.offset)
        )

    def params_of(self, correction: Affine) -> Affine:
        """For a map of the raw measured observations."""
        return self.restoring.inverse().after(correction).after(self.whitening.inverse())

    def _raw(self, params: Affine) -> Affine:
        return self.restoring.after(params).after(self.whitening)
