"""ILA's discriminator and dynamics models, on latents. Its appendix A."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from ldg_jax.networks.gaussian import Gaussian

_NARROW = 100
_LEAST_LOG_SCALE = -4.0


def _linear(x: jax.Array, size: int) -> jax.Array:
    return nn.Dense(size)(x)


def _hidden(x: jax.Array, *widths: int) -> jax.Array:
    for width in widths:
        x = nn.relu(_linear(x, width))
    return x


class Discriminator(nn.Module):
    """D: higher for the source's latents."""

    width: int

    @nn.compact
    def __call__(self, latent: jax.Array) -> jax.Array:
        """[batch, latent] -> [batch]."""
        x = jnp.tanh(nn.LayerNorm()(_linear(latent, _NARROW)))
        return _linear(_hidden(x, self.width, self.width), 1)[:, 0]


class InverseDynamics(nn.Module):
    """C_inv: the action between two latents."""

    width: int
    action_size: int

    @nn.compact
    def __call__(self, latent: jax.Array, next_latent: jax.Array) -> jax.Array:
        """[batch, latent], [batch, latent] -> [batch, actions]."""
        x = _hidden(jnp.concatenate([latent, next_latent], axis=-1), self.width, self.width)
        return jnp.tanh(_linear(x, self.action_size))


class ForwardDynamics(nn.Module):
    """C_fwd: the next latent."""

    width: int

    @nn.compact
    def __call__(self, latent: jax.Array, action: jax.Array) -> jax.Array:
        """[batch, latent], [batch, actions] -> [batch, latent]."""
        x = _hidden(nn.LayerNorm()(_linear(latent, self.width)), self.width, self.width)
        moved = _hidden(nn.LayerNorm()(_linear(action, _NARROW)), _NARROW)
        x = _hidden(jnp.concatenate([x, moved], axis=-1), *[self.width] * 3)
        # The authors end in LayerNorm and tanh, which only an encoder that ends so could match.
        return _linear(x, latent.shape[-1])


class ChangeModel(nn.Module):
    """p(s' − s | s, a, z) in standardised units, as LDG's decoder: a centre and a log scale."""

    width: int

    @nn.compact
    def __call__(self, state: jax.Array, action: jax.Array, physics: jax.Array) -> Gaussian:
        """[batch, ...] -> [batch, state]."""
        inputs = x = jnp.concatenate([state, action, physics], axis=-1)
        for _ in range(2):
            x = nn.silu(_linear(x, self.width))
        # Much of a step is linear, as a position that follows its velocity.
        mean = _linear(jnp.concatenate([x, inputs], axis=-1), state.shape[-1])
        log_scale = _linear(x, state.shape[-1]) - _LEAST_LOG_SCALE
        return Gaussian(mean, _LEAST_LOG_SCALE + nn.softplus(log_scale))
