"""The values of the fields that a user does not give, by preset, task and hardware."""

import pathlib
from collections.abc import Mapping
from typing import Any

import jax

from ldg_jax import settings
from ldg_jax.physics.selection import resolve_engine
from ldg_jax.training.config import TrainConfig

Fields = dict[str, Any]

# Where the fast recipe departs from the dataclasses' defaults.
# Hopper and Walker2d act six times as often as the others, so they look more steps ahead.
_FAST: dict[str, Fields] = {
    "hopper": {
        "steps": 8_000_000,
        "actor_layers": (128, 128),
        "critic_layers": (128, 128),
        "learning_rate": 1e-3,
        "discount": 0.995,
        "n_step": 8,
        "reward_scale": 0.05,
        "pessimism": 0.5,
        "target_entropy": 0.0,  # With less, it settles for standing still.
        "latent_dropout": 0.1,
    },
    "walker2d": {
        "steps": 9_000_000,
        "actor_layers": (128, 128),
        "discount": 0.995,
        "n_step": 10,
        "reward_scale": 0.05,
        "pessimism": 0.5,
    },
    "halfcheetah": {
        "steps": 6_000_000,
        "actor_delay": 2,
        "learning_rate": 7e-4,
        "n_step": 4,
        "target_rate": 0.04,
    },
    "ant": {
        "steps": 8_000_000,
        "action_gain": 3.0,
        "learning_rate": 4e-4,
        "discount": 0.98,
        "reward_scale": 0.2,
        "initial_temperature": 0.01,
        "target_entropy": -1.0,
    },
}

_ON_ACCELERATORS: Fields = {
    "num_envs": 4096,
    "batch_size": 2048,
    "update_ratio": 1 / 256,
    "steps": 40_000_000,
    "warmup_steps": 250_000,
    "replay_size": 4_096_000,
}

_ROBUST: Fields = {"failure_rate": 0.3, "change_every": 400}

_TINY: Fields = {
    "num_envs": 8,
    "steps": 4096,
    "warmup_steps": 512,
    "replay_size": 4096,
    "table_rows": 64,
    "batch_size": 32,
    "update_ratio": 1 / 16,
    "channels": 8,
    "actor_layers": (32,),
    "critic_layers": (32,),
    "decoder_layers": (32,),
    "precision": "float32",
}

# LDG, appendix B, and the authors' code where the two differ.
_PAPER: Fields = {
    "num_envs": 16,
    "profile": "exact",
    "redraw_steps": 2000,
    "anchor_share": 0.0,
    "start_nominal": True,
    "steps": 1_500_000,
    "update_ratio": 1.0,
    "cycle_steps": 2048,
    "warmup_steps": 0,
    "replay_size": 1_000_000,
    "history": 50,
    "latent_size": 3,
    "latent_norm": True,
    "embedding_size": 32,
    "channels": 32,
    "kernels": (8, 5, 5),
    "strides": (4, 1, 1),
    "actor_layers": (256, 256),
    "critic_layers": (256, 256),
    "decoder_layers": (256, 256),
    "critic_norm": False,
    "action_gain": 1.0,
    "normalize_observations": False,
    "precision": "float32",
    "elbo_weight": 5.0,
    "contrastive_weight": 1.0,
    "contrastive_temperature": 1.0,
    "batch_size": 256,
    "actor_delay": 1,
    "group_size": 1,
    "latent_reuse": 1,
    "learning_rate": 3e-4,
    "decay_share": 0.0,
    "discount": 0.99,
    "n_step": 1,
    "target_rate": 0.005,
    "pessimism": 1.0,
    "initial_temperature": 1.0,
    "target_entropy": -1.0,
    "latent_dropout": 0.1,
    "sample_latent": True,
}
_PAPER_BY_TASK: dict[str, Fields] = {
    "hopper": {"reward_scale": 0.008, "kl_weight": 0.1},
    "walker2d": {"reward_scale": 0.004, "kl_weight": 0.07},
    "halfcheetah": {"reward_scale": 0.004, "kl_weight": 0.07, "redraw_steps": 5000},
    "ant": {
        "reward_scale": 0.006,
        "kl_weight": 0.04,
        "latent_size": 5,
        "decoder_layers": (512, 512),
        "learning_rate": 1e-4,
    },
}

_LEAST_REPLAY_PER_ENV = 500


def _has_fast_bfloat16(backend: str) -> bool:
    """Whether matrix products are faster in bfloat16 on this hardware, under this JAX."""
    if backend != "cpu":
        device = jax.local_devices()[0]
        return float(getattr(device, "compute_capability", 8)) >= 8
    cpuinfo = pathlib.Path("/proc/cpuinfo")
    has_instructions = cpuinfo.exists() and "avx512_bf16" in cpuinfo.read_text()
    return has_instructions and jax.__version_info__ >= (0, 12)


def resolve(given: Mapping[str, object], backend: str | None = None) -> TrainConfig:
    """The config with the `given` fields, and the preset's values for the others.

    `backend` is JAX's default one. Naming "cpu" keeps this from opening an accelerator.
    """
    backend = backend or jax.default_backend()
    given = settings.parse(TrainConfig, given)
    defaults = {name: field.default for name, field in settings.declared(TrainConfig).items()}
    chosen = defaults | given
    env, preset = chosen["env"], chosen["preset"]
    if preset == "paper":
        fields = _PAPER | _PAPER_BY_TASK[env]
    else:
        fields = {"precision": "bfloat16" if _has_fast_bfloat16(backend) else "float32"}
        fields |= _FAST[env]
        fields |= _ON_ACCELERATORS if backend != "cpu" else {}
        fields |= {"robust": _ROBUST, "tiny": _TINY}.get(preset, {})
    fields = defaults | fields
    # Sizes that the user left alone follow those that they gave.
    num_envs, steps = (fields | given)["num_envs"], (fields | given)["steps"]
    fields["replay_size"] = max(fields["replay_size"], _LEAST_REPLAY_PER_ENV * num_envs)
    fields["warmup_steps"] = min(fields["warmup_steps"], steps // 2)
    return settings.build(
        TrainConfig, fields | given | {"engine": resolve_engine(chosen["engine"], backend)}
    )
