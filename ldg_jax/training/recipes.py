"""Our recipes: the fields that depart from the dataclasses' defaults."""

from typing import Any

Fields = dict[str, Any]

_CONTROL: Fields = {
    "num_envs": 64,
    "actor_layers": (128, 128),
    "critic_layers": (128, 128),
    "learning_rate": 1e-3,
    "discount": 0.98,
    "reward_scale": 0.05,
    "pessimism": 0.5,
    "target_entropy": -0.5,
    "redraw_steps": 250,
    "noise_hold": 3,
}

# Under SOAP these small networks learn more in a minute than wide ones do under Adam.
_SOAP: Fields = {
    "optimizer": "soap",
    "learning_rate": 1e-3,
    "decay_share": 0.8,
    "actor_layers": (128, 128),
    "critic_layers": (128, 128),
    "decoder_layers": (64, 64),
}

# Hopper and Walker2d act six times as often as the others, so they look more steps ahead, and
# noise that is fresh in every step would average out before it moved them.
_QUICK_GAIT: Fields = _SOAP | {"update_ratio": 1 / 24, "reward_scale": 0.05}

BY_TASK: dict[str, Fields] = {
    "hopper": _QUICK_GAIT
    | {
        "steps": 3_500_000,
        "learning_rate": 1.5e-3,
        "discount": 0.992,
        "n_step": 6,
        "noise_hold": 4,
        "pessimism": 0.2,
        "fall_cost": 600.0,
    },
    "walker2d": _QUICK_GAIT
    | {
        "steps": 6_000_000,
        "replay_size": 400_000,
        "discount": 0.993,
        "n_step": 8,
        "noise_hold": 8,
        "pessimism": 0.5,
        "target_rate": 0.2,
        # With these two on, it falls more often, and earns less than SAC with no z.
        "latent_norm": False,
        "latent_dropout": 0.0,
    },
    "halfcheetah": {
        "steps": 6_000_000,
        "actor_delay": 2,
        "learning_rate": 7e-4,
        "n_step": 4,
        "target_rate": 0.04,
    },
    "ant": _SOAP
    | {
        "steps": 5_000_000,
        "anchor_share": 0.15,
        "action_gain": 3.0,
        "discount": 0.98,
        "pessimism": 0.2,
        "reward_scale": 0.2,
        "initial_temperature": 0.01,
        "target_entropy": -1.0,
    },
    "ball_in_cup-catch": _CONTROL | {"steps": 400_000},
    "cartpole-balance": _CONTROL | {"steps": 200_000},
    "cartpole-swingup": _CONTROL | {"steps": 300_000, "discount": 0.97, "reward_scale": 0.025},
    "cheetah-run": _CONTROL | {"steps": 2_500_000, "critic_layers": (256, 256), "n_step": 2},
    # With the others' many envs and few updates, it settles for one slow flick after another.
    "finger-spin": {
        "steps": 240_000,
        "num_envs": 16,
        "warmup_steps": 5000,
        "update_ratio": 0.5,
        "batch_size": 128,
        "actor_delay": 2,
        "latent_reuse": 2,
        "learning_rate": 1e-3,
        "n_step": 1,
        "reward_scale": 0.5,
        "target_rate": 0.01,
        "pessimism": 1.0,
        "target_entropy": -1.0,
        "redraw_steps": 250,
    },
    "finger-turn_easy": _CONTROL | {"steps": 1_000_000},
    "reacher-easy": _CONTROL | {"steps": 400_000, "discount": 0.95},
    "walker-stand": _CONTROL | {"steps": 700_000},
    "walker-walk": _CONTROL | {"steps": 1_200_000},
    "reach": _CONTROL | {"steps": 100_000, "discount": 0.8, "n_step": 1, "reward_scale": 5.0},
}

ON_ACCELERATORS: Fields = {
    "num_envs": 4096,
    "batch_size": 2048,
    "update_ratio": 1 / 256,
    "steps": 40_000_000,
    "warmup_steps": 250_000,
    "replay_size": 4_096_000,
}

ROBUST: Fields = {"failure_rate": 0.3, "change_every": 400}

TINY: Fields = {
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


PIXELS: Fields = {
    "anchor_share": 1.0,
    "table_rows": 2,
    "pixels": True,
    "num_envs": 32,
    "steps": 800_000,
    "warmup_steps": 4000,
    "replay_size": 128_000,
    "checkpoint_seconds": 300.0,
    "update_ratio": 1 / 8,
    "batch_size": 64,
    "group_size": 1,
    "actor_delay": 2,
    "actor_layers": (256, 256),
    "critic_layers": (256, 256),
    "learning_rate": 5e-4,
    "target_rate": 0.03,
    "shift_pixels": 1,
    "noise_hold": 1,
}
DISTILL: Fields = {
    "steps": 200_000,
    "update_ratio": 1 / 10,
    "learning_rate": 1e-3,
    "shift_pixels": 0,
}
DISTILL_STEPS = {
    "cartpole-balance": 100_000,
    "cartpole-swingup": 100_000,
    "cheetah-run": 400_000,
    "finger-turn_easy": 300_000,
    "reach": 100_000,
}
PIXELS_ON_ACCELERATORS: Fields = {
    "num_envs": 512,
    "batch_size": 512,
    "update_ratio": 1 / 32,
    "steps": 2_000_000,
    "warmup_steps": 20_000,
    "replay_size": 256_000,
}
TINY_PIXELS: Fields = {
    "image_size": 24,
    "image_channels": (8, 8),
    "feature_size": 16,
    "steps": 1024,
    "warmup_steps": 256,
    "batch_size": 16,
}
