"""The settings of an adaptation, and their presets."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from ldg_jax import settings
from ldg_jax.errors import InputError
from ldg_jax.settings import setting


@dataclasses.dataclass(frozen=True)
class AdaptConfig:
    """All that decides the outcome, besides the policy."""

    shift: str | None = setting(
        None, "A simulated target, such as background:1 or sensor_gain:0.3,mass:1.5."
    )
    data: str | None = setting(None, "Or a recording of the target, as .npz.")
    source_data: str | None = setting(None, "A recording of the source. none: simulate it.")
    method: str = setting("ila", "The method. pad needs a sac_inv policy.", choices=("ila", "pad"))
    preset: str = setting(
        "default",
        "The values of the fields that are not given.",
        choices=("default", "paper", "tiny"),
    )
    seed: int = setting(0, "Seeds the episodes and the training.", low=0, high=2**31 - 1)
    episodes: int = setting(128, "Episodes to simulate on each side.", low=8, high=10**5)
    episode_steps: int = setting(80, "The steps that are kept of each.", low=8, high=1000)
    match_statistics: bool = setting(True, "First fit a correction to the raw observations.")
    rehearsal_steps: int = setting(
        1500,
        "Updates against that correction's errors, after a camera has moved.",
        low=0,
        high=10**7,
    )
    pretrain_steps: int = setting(1000, "Updates of the dynamics models.", low=0, high=10**7)
    pretrain_rate: float = setting(1e-3, "Their learning rate.", above=0, high=1)
    steps: int = setting(400, "Updates of the encoder.", low=0, high=10**7)
    batch_size: int = setting(128, "Transitions in an update, over all devices.", low=8, high=8192)
    learning_rate: float = setting(1e-4, "The rate of encoder and discriminator.", above=0, high=1)
    optimizer: str = setting(
        "adam", "adam: with a cosine decay. rmsprop: at a fixed rate.", choices=("adam", "rmsprop")
    )
    width: int = setting(128, "Of the discriminator and the dynamics models.", low=8, high=8192)
    distance_weight: float = setting(1.0, "Of the energy distance between transitions.", low=0)
    adversarial_weight: float = setting(0.0, "Of the Wasserstein critic's loss.", low=0)
    forward_weight: float = setting(1.0, "Of the forward dynamics loss.", low=0)
    inverse_weight: float = setting(1.0, "Of the inverse dynamics loss.", low=0)
    dynamics_rate: float | None = setting(
        None, "Give those two a step of their own, at this rate. none: one summed step.", above=0
    )
    likelihood: bool = setting(False, "State policies: the forward loss is a likelihood, given z.")
    shift_pixels: int = setting(0, "Frames are moved by up to this many pixels.", low=0, high=16)
    safe: bool = setting(
        True,
        "Keep the encoder that is best on held-out data, and the old one if none is clearly so.",
    )
    max_action_gap: float = setting(
        0.1, "With safe: recordings whose actions are further apart are not aligned.", low=0
    )
    check_every: int = setting(100, "Updates between looks at the held-out data.", low=1)
    score_episodes: int = setting(
        16, "Episodes behind each return that is reported. No choice reads them.", low=0, high=4096
    )
    score_every: int = setting(0, "Also score after every this many updates. 0: never.", low=0)
    referee: str = setting(
        "batched", "Who plays those episodes.", choices=("batched", "gymnasium", "dm_control")
    )

    def __post_init__(self) -> None:
        if self.shift and self.data:
            raise InputError("give shift or data, not both")
        if self.method == "pad" and (self.data or self.source_data):
            raise InputError("pad adapts while it acts, so it takes a shift and no recording")


_STATE = {
    "episodes": 256,
    "episode_steps": 200,
    "pretrain_steps": 20_000,
    "pretrain_rate": 3e-3,
    "steps": 4000,
    "batch_size": 256,
    "learning_rate": 1e-2,
    "likelihood": True,
    "distance_weight": 5.0,
    "inverse_weight": 0.0,
    "check_every": 500,
}

# ILA, Tables IV and V, and the authors' code where the two differ.
_PAPER = {
    "episodes": 1000,
    "episode_steps": 1000,
    "match_statistics": False,
    "pretrain_steps": 100_000,
    "steps": 10_000,
    "batch_size": 256,
    "learning_rate": 1e-4,
    "optimizer": "rmsprop",
    "width": 600,
    "distance_weight": 0.0,
    "adversarial_weight": 1.0,
    "dynamics_rate": 2e-6,
    "shift_pixels": 4,
    "safe": False,
    "check_every": 1000,
    "score_episodes": 30,
}

_TINY = {
    "episodes": 16,
    "episode_steps": 32,
    "rehearsal_steps": 40,
    "pretrain_steps": 40,
    "steps": 40,
    "batch_size": 32,
    "width": 16,
    "check_every": 20,
    "score_episodes": 2,
}


def resolve(given: Mapping[str, Any], policy: Mapping[str, Any] | None) -> AdaptConfig:
    """The config with the `given` fields, for a policy with these fields, or a bare encoder."""
    given = settings.parse(AdaptConfig, given)
    fields: dict[str, Any] = dict(_STATE) if policy and not policy.get("pixels") else {}
    if given.get("preset") == "tiny":
        fields |= _TINY
    if given.get("preset") == "paper":
        fields = dict(_PAPER)
        if policy and policy["method"] in ("sac", "svea", "sac_inv"):
            fields["learning_rate"] = 1e-5
        if policy:  # The authors' four pixels are those of an unpooled frame.
            fields["shift_pixels"] = 4 // policy.get("image_pooling", 1)
    return settings.build(AdaptConfig, fields | given)
