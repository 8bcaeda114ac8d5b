"""The sizes of the networks."""

import dataclasses

from ldg_jax.errors import InputError
from ldg_jax.settings import setting

_MAX_WIDTH = 8192


@dataclasses.dataclass(frozen=True)
class NetworkConfig:
    """The architecture. A stored policy is rebuilt from it."""

    history: int = setting(50, "H: (observation, action) pairs in a window.", low=1, high=500)
    latent_size: int = setting(8, "Dimensions of z.", low=1, high=1024)
    latent_norm: bool = setting(True, "LayerNorm on z, in every network that reads it.")
    embedding_size: int = setting(
        0, "Width of the MLP on each pair before the convolutions. 0: none.", low=0, high=_MAX_WIDTH
    )
    channels: int = setting(32, "Channels of the encoder's convolutions.", low=1, high=_MAX_WIDTH)
    kernels: tuple[int, ...] = setting((5, 2, 5), "Kernel size of each convolution.", low=1)
    strides: tuple[int, ...] = setting((5, 2, 1), "Stride of each convolution.", low=1)
    actor_layers: tuple[int, ...] = setting(
        (256, 256), "Hidden widths of the actor.", low=1, high=_MAX_WIDTH
    )
    critic_layers: tuple[int, ...] = setting(
        (256, 256), "Hidden widths of each critic.", low=1, high=_MAX_WIDTH
    )
    decoder_layers: tuple[int, ...] = setting(
        (128, 128), "Hidden widths of the decoder.", low=1, high=_MAX_WIDTH
    )
    critic_norm: bool = setting(True, "RMS normalisation in the critics' hidden layers.")
    action_gain: float = setting(
        1.0,
        "Multiplies the critics' action input, for tasks whose good actions are small.",
        above=0,
    )
    normalize_observations: bool = setting(True, "Standardise observations by running statistics.")
    frame_stack: int = setting(3, "Frames that a pixel agent acts on.", low=1, high=16)
    image_pooling: int = setting(
        2, "Frames are averaged over squares of this size, before replay too.", low=1, high=16
    )
    image_channels: tuple[int, ...] = setting(
        (32, 64), "Channels of each convolution on frames.", low=1, high=1024
    )
    image_kernels: tuple[int, ...] = setting((3, 2), "Their kernel sizes.", low=1, high=16)
    image_strides: tuple[int, ...] = setting((3, 2), "Their strides.", low=1, high=16)
    feature_size: int = setting(
        100, "The features that a pixel agent's heads read.", low=2, high=_MAX_WIDTH
    )
    precision: str = setting(
        "float32",
        "Type of the networks' matrix products in training. Weights are always float32.",
        choices=("float32", "bfloat16"),
    )

    def __post_init__(self) -> None:
        if len(self.kernels) != len(self.strides):
            raise InputError(f"kernels {self.kernels} and strides {self.strides} differ in length")
        if any(stride > kernel for kernel, stride in zip(self.kernels, self.strides, strict=True)):
            raise InputError(
                f"strides {self.strides} exceed kernels {self.kernels}, skipping steps"
            )
        if not len(self.image_channels) == len(self.image_kernels) == len(self.image_strides):
            raise InputError("image_channels, image_kernels and image_strides differ in length")
        if self.latent_norm and self.latent_size == 1:
            raise InputError("latent_norm makes a z of latent_size 1 constant: turn it off")

    @property
    def least_image_size(self) -> int:
        """The frame that the convolutions reduce to one pixel."""
        size = 1
        for kernel, stride in zip(self.image_kernels[::-1], self.image_strides[::-1], strict=True):
            size = (size - 1) * stride + kernel
        return size * self.image_pooling
