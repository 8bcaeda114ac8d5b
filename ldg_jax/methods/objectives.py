"""The auxiliary objectives that shape z. Each is a Flax module, so it may own parameters."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct

from ldg_jax.losses.contrastive import info_nce
from ldg_jax.losses.elbo import annealed_kl_weight, gaussian_nll, kl_to_unit_gaussian
from ldg_jax.losses.masking import masked_mean
from ldg_jax.networks.config import NetworkConfig
from ldg_jax.networks.gaussian import Gaussian
from ldg_jax.networks.heads import Decoder
from ldg_jax.settings import setting

Metrics = dict[str, jax.Array]


@dataclasses.dataclass(frozen=True)
class ObjectiveConfig:
    """The weights of LDG's Eq. 13."""

    elbo_weight: float = setting(5.0, "Weight of the decoder's loss and the KL term.", low=0)
    kl_weight: float = setting(0.01, "β, reached half-way through training.", low=0)
    contrastive_weight: float = setting(1.0, "Weight of InfoNCE.", low=0)
    contrastive_temperature: float = setting(0.2, "Temperature of InfoNCE.", above=0)


class Evidence(struct.PyTreeNode):
    """One batch as the objectives see it: [batch, ...]."""

    posterior: Gaussian
    latent: jax.Array
    """A sample of the posterior."""
    observation: jax.Array
    """Normalised, at the step after the window."""
    action: jax.Array
    change: jax.Array
    """The standardised change of the observation over that step."""
    dynamics_id: jax.Array
    valid: jax.Array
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
        predicted = Decoder(self.networks)(evidence.observation, evidence.action, evidence.latent)
        nll = masked_mean(gaussian_nll(*predicted, evidence.change), evidence.valid)
        kl = masked_mean(kl_to_unit_gaussian(*evidence.posterior), evidence.valid)
        beta = annealed_kl_weight(self.config.kl_weight, evidence.progress)
        return self.config.elbo_weight * (nll + beta * kl), {"decoder_nll": nll, "kl": kl}


class InfoNce(Objective):
    """Windows under the same physics must have similar z. LDG, Eq. 12."""

    def __call__(self, evidence: Evidence) -> tuple[jax.Array, Metrics]:
        """See `Objective`."""
        comparable = evidence.separate & jnp.outer(evidence.valid, evidence.valid)
        rows = info_nce(
            evidence.latent, evidence.dynamics_id, comparable, self.config.contrastive_temperature
        )
        loss = masked_mean(rows, evidence.valid)
        return self.config.contrastive_weight * loss, {"info_nce": loss}
