"""The networks that read z: actor, critics and decoder. LDG, appendix B.3."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from ldg_jax.networks.config import NetworkConfig
from ldg_jax.networks.gaussian import Gaussian, gaussian_head
from ldg_jax.networks.layers import Trunk, dense


class Actor(nn.Module):
    """π(a | s, z), before the tanh."""

    config: NetworkConfig
    action_size: int

    @nn.compact
    def __call__(self, observation: jax.Array, latent: jax.Array) -> Gaussian:
        """[batch, observation], [batch, latent] -> [batch, action]."""
        config = self.config
        trunk = Trunk(config.actor_layers, config.precision, config.latent_norm)
        return gaussian_head(trunk(observation, latent), self.action_size)


class TwinCritic(nn.Module):
    """Two independent estimates of Q(s, a, z)."""

    config: NetworkConfig

    @nn.compact
    def __call__(self, observation: jax.Array, action: jax.Array, latent: jax.Array) -> jax.Array:
        """[batch, ...] -> [2, batch]."""
        config = self.config
        inputs = jnp.concatenate([observation, config.action_gain * action], axis=-1)
        values = []
        for _ in range(2):
            trunk = Trunk(
                config.critic_layers, config.precision, config.latent_norm, config.critic_norm
            )
            values.append(dense(1)(trunk(inputs, latent))[:, 0])
        return jnp.stack(values)


class Decoder(nn.Module):
    """p(s' − s | s, a, z), in standardised units."""

    config: NetworkConfig

    @nn.compact
    def __call__(self, observation: jax.Array, action: jax.Array, latent: jax.Array) -> Gaussian:
        """[batch, ...] -> [batch, observation]."""
        config = self.config
        trunk = Trunk(config.decoder_layers, config.precision, config.latent_norm)
        hidden = trunk(jnp.concatenate([observation, action], axis=-1), latent)
        return gaussian_head(hidden, observation.shape[-1])
