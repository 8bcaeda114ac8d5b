"""The auxiliary objectives that shape z. Each is a Flax module, so it may own parameters."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct

from ldg_jax.losses.contrastive import info_nce
from ldg_jax.losses.elbo import annealed_kl_weight, gaussian_nll, kl_to_unit_gaussian
from ldg_jax.losses.masking import masked_mean
from ldg_jax.methods.learner import Metrics
from ldg_jax.networks.config import NetworkConfig
from ldg_jax.networks.gaussian import Gaussian
from ldg_jax.networks.heads import Decoder
from ldg_jax.settings import setting

_BACKWARD_WEIGHT = 0.5


@dataclasses.dataclass(frozen=True)
class ObjectiveConfig:
    """The weights of LDG's Eq. 13."""

    elbo_weight: float = setting(
        5.0, "Weight of the decoder's loss and the KL term.", low=0, traced=True
    )
    kl_weight: float = setting(0.01, "β, reached half-way through training.", low=0, traced=True)
    contrastive_weight: float = setting(1.0, "Weight of InfoNCE.", low=0, traced=True)
    contrastive_temperature: float = setting(0.2, "Temperature of InfoNCE.", above=0, traced=True)


class Step(struct.PyTreeNode):
    """One step of each row: [batch, ...]. Observations are normalised."""

    observation: jax.Array
    action: jax.Array
    next_observation: jax.Array
    change: jax.Array
    """The change of the observation, standardised."""
    valid: jax.Array


class Evidence(struct.PyTreeNode):
    """One batch as the objectives see it: [batch, ...]."""

    posterior: Gaussian
    latent: jax.Array
    """A sample of the posterior."""
    now: Step
    """The step after the window."""
    later: Step
    """A random one of the ten steps after the window."""
    dynamics_id: jax.Array
    separate: jax.Array
    """[batch, batch]: the pairs whose windows share no step."""
    progress: jax.Array
    """The share of training that is done: []."""


class Objective(nn.Module):
    """A loss on the encoder, beside the RL loss."""

    config: ObjectiveConfig
    networks: NetworkConfig

    def __call__(self, evidence: Evidence) -> tuple[jax.Array, Metrics]:
        """The weighted loss, and scalars to log."""
        raise NotImplementedError


class Elbo(Objective):
    """z must predict what the next step does to the state. LDG, Eq. 10."""

    @nn.compact
    def __call__(self, evidence: Evidence) -> tuple[jax.Array, Metrics]:
        """See `Objective`."""
        now = evidence.now
        predicted = Decoder(self.networks)(now.observation, now.action, evidence.latent)
        nll = masked_mean(gaussian_nll(*predicted, now.change), now.valid)
        kl = masked_mean(kl_to_unit_gaussian(*evidence.posterior), now.valid)
        beta = annealed_kl_weight(self.config.kl_weight, evidence.progress)
        return self.config.elbo_weight * (nll + beta * kl), {"decoder_nll": nll, "kl": kl}


class InfoNce(Objective):
    """Windows under the same physics must have similar z. LDG, Eq. 12."""

    sampled = True

    def __call__(self, evidence: Evidence) -> tuple[jax.Array, Metrics]:
        """See `Objective`."""
        valid = evidence.now.valid
        comparable = evidence.separate & jnp.outer(valid, valid)
        latent = evidence.latent if self.sampled else evidence.posterior.mean
        ids = jnp.where(valid, evidence.dynamics_id, -1)
        rows = info_nce(latent, ids, comparable, self.config.contrastive_temperature)
        loss = masked_mean(rows, valid)
        return self.config.contrastive_weight * loss, {"info_nce": loss}


class InfoNceOfMeans(InfoNce):
    """For an encoder that is trained as a deterministic one."""

    sampled = False


class ForwardBackward(Objective):
    """z must predict later steps, forwards and backwards. CaDM (Lee et al., 2020), Eq. 1."""

    @nn.compact
    def __call__(self, evidence: Evidence) -> tuple[jax.Array, Metrics]:
        """See `Objective`."""
        step, latent = evidence.later, evidence.posterior.mean

        def nll(observation: jax.Array) -> jax.Array:
            predicted = Decoder(self.networks)(observation, step.action, latent)
            return masked_mean(gaussian_nll(*predicted, step.change), step.valid)

        forward, backward = nll(step.observation), nll(step.next_observation)
        loss = self.config.elbo_weight * (forward + _BACKWARD_WEIGHT * backward)
        return loss, {"decoder_nll": forward, "backward_nll": backward}
