"""The methods, by name. Each is a small variation on a learner that it shares with the others."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import flax.linen as nn

from ldg_jax import settings
from ldg_jax.envs.make import EnvConfig
from ldg_jax.errors import InputError, unknown_name
from ldg_jax.methods.agent import Agent, StateAgent
from ldg_jax.methods.distill import Distill, Teacher
from ldg_jax.methods.learner import Learner, LearnerConfig
from ldg_jax.methods.objectives import (
    Elbo,
    ForwardBackward,
    InfoNce,
    InfoNceOfMeans,
    Objective,
    ObjectiveConfig,
)
from ldg_jax.methods.pixel_agent import PixelAgent, PixelConfig
from ldg_jax.methods.pixel_rl import DrqV2, PixelSac
from ldg_jax.methods.rma import Rma
from ldg_jax.methods.sac import Sac
from ldg_jax.networks.config import NetworkConfig
from ldg_jax.networks.encoder import NoEncoder, TemporalConvEncoder
from ldg_jax.physics.dynamics import factor_count
from ldg_jax.plugins import load_plugin


class Method:
    """A context encoder and auxiliary objectives over SAC. Subclass it to add a method.

    The fields that the encoder and the objectives declare with `setting` become config fields.
    """

    encoder: type[nn.Module] = TemporalConvEncoder
    objectives: tuple[type[Objective], ...] = ()
    learner_type: Any = Sac
    spectral_norm = False
    privileged = False
    """Whether its agent has an oracle, an encoder of the true physics."""
    pixels = False
    defaults: Mapping[str, Any] = {}
    """Config fields that make the method what it is. They win over the preset's."""

    def __init__(self, fields: Mapping[str, Any]) -> None:
        """`fields` is a run's flat config."""
        self.fields = fields
        if fields.get("encoder"):
            if self.pixels:
                raise InputError(
                    "encoder replaces the history encoder, and pixel methods have none"
                )
            self.encoder = load_plugin(fields["encoder"], nn.Module)

    def own_fields(self) -> dict[str, settings.Setting]:
        """The config fields that its modules declare."""
        modules = (self.encoder, *self.objectives)
        return {name: one for kind in modules for name, one in settings.declared(kind).items()}

    def config(self, kind: Any) -> Any:
        """The part of the run's config that is of this class."""
        return settings.assemble(kind, self.fields)

    def agent(self) -> Agent:
        """What acts."""
        task, networks = self.config(EnvConfig).task(), self.config(NetworkConfig)
        if "config" not in {field.name for field in dataclasses.fields(self.encoder)}:
            raise InputError(f"{self.encoder.__name__} needs a field `config: NetworkConfig`")
        encoder = settings.assemble(self.encoder, self.fields, config=networks)
        factors = factor_count(task.load_model("exact")) if self.privileged else 0
        return StateAgent(task, networks, encoder, self.spectral_norm, factors)

    def learner(self, teacher: Teacher | None = None) -> Learner:
        """What trains it."""
        shared = {"config": self.config(ObjectiveConfig), "networks": self.config(NetworkConfig)}
        objectives = tuple(settings.assemble(o, self.fields, **shared) for o in self.objectives)
        return self.learner_type(self.config(LearnerConfig), self.agent(), objectives)


class Ldg(Method):
    """LDG, Eq. 13."""

    objectives: tuple[type[Objective], ...] = (Elbo, InfoNce)


class _Vae(Method):
    objectives = (Elbo,)


class _Sn(_Vae):
    spectral_norm = True


class _SacDr(Method):
    encoder = NoEncoder


class _Rma(Method):
    learner_type = Rma
    privileged = True
    defaults: Mapping[str, Any] = {"latent_norm": False, "latent_dropout": 0.0}


class _Cadm(Method):
    objectives: tuple[type[Objective], ...] = (ForwardBackward,)
    defaults: Mapping[str, Any] = {"sample_latent": False}


class _CadmInfoNce(_Cadm):
    objectives = (ForwardBackward, InfoNceOfMeans)


class _PixelSac(Method):
    learner_type: Any = PixelSac
    pixels = True
    defaults: Mapping[str, Any] = {"shift_pixels": 0}

    def agent(self) -> Agent:
        world, has_inverse = self.config(EnvConfig), self.config(PixelConfig).inverse_weight > 0
        return PixelAgent(world.task(), self.config(NetworkConfig), world.image_size, has_inverse)

    def learner(self, teacher: Teacher | None = None) -> Learner:
        configs = self.config(LearnerConfig), self.agent(), self.config(PixelConfig)
        return self.learner_type(*configs, *([teacher] if teacher else []))


class _Svea(_PixelSac):
    defaults: Mapping[str, Any] = {"random_convolution": True}


class _SacInv(_PixelSac):
    defaults: Mapping[str, Any] = {"inverse_weight": 1.0, "n_step": 1}


class _DrqV2(_PixelSac):
    learner_type = DrqV2
    defaults: Mapping[str, Any] = {
        "actor_delay": 1,
        "encoder_target_rate": 1.0,
        "target_entropy": 0.0,
    }


class _Distill(_PixelSac):
    learner_type = Distill
    defaults: Mapping[str, Any] = {"actor_delay": 1}


METHODS: dict[str, type[Method]] = {
    "ldg": Ldg,
    "vae": _Vae,
    "sn": _Sn,
    "sac_dr": _SacDr,
    "rma": _Rma,
    "cadm": _Cadm,
    "cadm_infonce": _CadmInfoNce,
    "drqv2": _DrqV2,
    "svea": _Svea,
    "sac": _PixelSac,
    "sac_inv": _SacInv,
    "distill": _Distill,
}


def get_method(fields: Mapping[str, Any]) -> Method:
    """The method of a run with these flat `fields`."""
    name = fields.get("method", "ldg")
    if ":" in name:
        return load_plugin(name, Method)(fields)
    if name not in METHODS:
        raise unknown_name("method", name, METHODS)
    return METHODS[name](fields)
