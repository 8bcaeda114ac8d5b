"""A method of your own. In this folder:

ldg train --env=hopper --method=my_method:Smooth --gru_size=32 --smoothness_weight=0.3
ldg train --env=hopper --encoder=my_method:GruEncoder
"""

import flax.linen as nn
import jax
import jax.numpy as jnp

from ldg_jax.losses.masking import masked_mean
from ldg_jax.methods.objectives import Elbo, Evidence, Objective
from ldg_jax.methods.registry import Method
from ldg_jax.networks.config import NetworkConfig
from ldg_jax.networks.gaussian import Gaussian, gaussian_head
from ldg_jax.settings import setting


class GruEncoder(nn.Module):
    """From a window, [batch, history, observation + action], to a Gaussian over z."""

    config: NetworkConfig
    gru_size: int = setting(64, "Width of the GRU.", low=1)

    @nn.compact
    def __call__(self, window: jax.Array) -> Gaussian:
        outputs = nn.RNN(nn.GRUCell(self.gru_size))(window)
        return gaussian_head(outputs[:, -1], self.config.latent_size)


class Smoothness(Objective):
    """Neighbouring rows of a batch come from one env, so their z should be near."""

    smoothness_weight: float = setting(1.0, "Weight of that loss.", low=0, traced=True)

    def __call__(self, evidence: Evidence) -> tuple[jax.Array, dict[str, jax.Array]]:
        z, ids = evidence.posterior.mean, evidence.dynamics_id
        loss = masked_mean(jnp.sum((z[::2] - z[1::2]) ** 2, axis=-1), ids[::2] == ids[1::2])
        return self.smoothness_weight * loss, {"smoothness": loss}


class Smooth(Method):
    """The VAE's objective and ours, on the GRU."""

    encoder = GruEncoder
    objectives = (Elbo, Smoothness)
