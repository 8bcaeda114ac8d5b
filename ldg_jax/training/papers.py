"""The settings behind the papers' numbers."""

from ldg_jax.training.recipes import Fields

# LDG, appendix B, and the authors' code where the two differ.
_LDG: Fields = {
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
_LDG_BY_TASK: dict[str, Fields] = {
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

# The authors' baselines, where they differ from LDG.
_BASELINE: Fields = {"reward_scale": 1.0, "warmup_steps": 10_000, "start_nominal": False}
_LDG_BY_METHOD: dict[str, Fields] = {
    "sac_dr": _BASELINE,
    "rma": _BASELINE | {"steps": 1_900_000, "student_share": 0.4 / 1.9},
}

# ILA, appendices A and B, and the agents' own code.
_ILA: Fields = {
    "pixels": True,
    "anchor_share": 1.0,
    "table_rows": 2,
    "num_envs": 1,
    "profile": "exact",
    "steps": 500_000,
    "warmup_steps": 1000,
    "replay_size": 500_000,
    "update_ratio": 1.0,
    "image_pooling": 1,
    "image_channels": (32,) * 11,
    "image_kernels": (3,) * 11,
    "image_strides": (2,) + (1,) * 10,
    "feature_size": 100,
    "actor_layers": (1024, 1024),
    "critic_layers": (1024, 1024),
    "critic_norm": False,
    "precision": "float32",
    "batch_size": 128,
    "group_size": 1,
    "actor_delay": 2,
    "learning_rate": 1e-3,
    "decay_share": 0.0,
    "discount": 0.99,
    "n_step": 1,
    "reward_scale": 1.0,
    "target_rate": 0.01,
    "pessimism": 1.0,
    "initial_temperature": 0.1,
    "target_entropy": -1.0,
}
_DRQ_V2: Fields = {
    "action_repeat": 2,
    "warmup_steps": 2000,
    "update_ratio": 0.5,
    "batch_size": 256,
    "learning_rate": 1e-4,
    "n_step": 3,
    "noise_share": 1.0,
}
_ILA_BY_TASK: dict[str, Fields] = {
    "cheetah-run": {"learning_rate": 3e-4},
    "walker-stand": {"action_repeat": 4},
    "walker-walk": {"action_repeat": 4},
}


def paper_fields(env: str, method: str, pixels: bool) -> Fields:
    """The fields of `--preset=paper`."""
    if pixels:
        return _ILA | _ILA_BY_TASK.get(env, {}) | (_DRQ_V2 if method == "drqv2" else {})
    return _LDG | _LDG_BY_TASK.get(env, {}) | _LDG_BY_METHOD.get(method, {})
