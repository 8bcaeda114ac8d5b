"""The methods, by name. Each is a context encoder and auxiliary objectives over one learner."""

import dataclasses
from collections.abc import Callable

import flax.linen as nn

from ldg_jax.envs.task import Task
from ldg_jax.errors import unknown_name
from ldg_jax.methods.agent import Agent
from ldg_jax.methods.objectives import Elbo, InfoNce, Objective
from ldg_jax.networks.config import NetworkConfig
from ldg_jax.networks.encoder import NoEncoder, TemporalConvEncoder


@dataclasses.dataclass(frozen=True)
class Method:
    """What sets one method apart from the others."""

    encoder: Callable[[NetworkConfig], nn.Module]
    objectives: tuple[type[Objective], ...] = ()

    def agent(self, task: Task, networks: NetworkConfig) -> Agent:
        """This method's agent for `task`."""
        return Agent(task, networks, self.encoder(networks))


METHODS = {
    "ldg": Method(TemporalConvEncoder, (Elbo, InfoNce)),
    "vae": Method(TemporalConvEncoder, (Elbo,)),
    "sac_dr": Method(NoEncoder),
}


def get_method(name: str) -> Method:
    """The method called `name`."""
    if name not in METHODS:
        raise unknown_name("method", name, METHODS)
    return METHODS[name]
