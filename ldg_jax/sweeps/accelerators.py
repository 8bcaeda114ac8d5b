"""The machines of Google Cloud, by the names that SkyPilot gives them."""

import re
from typing import NamedTuple

from ldg_jax.errors import InputError, unknown_name


class _Generation(NamedTuple):
    runtime: str
    """Google's choice. SkyPilot's defaults differ for v4 and v5e."""
    units_per_chip: int
    """The number in a name counts cores on some generations, and chips on others."""


_LARGEST_HOST = 8
_TPUS = {
    "v4": _Generation("tpu-ubuntu2204-base", 2),
    "v5litepod": _Generation("v2-alpha-tpuv5-lite", 1),
    "v5p": _Generation("v2-alpha-tpuv5", 2),
    "v6e": _Generation("v2-alpha-tpuv6e", 1),
}


class Accelerator(NamedTuple):
    """What one job runs on."""

    name: str
    platform: str
    """`tpu` or `cuda`: JAX's name, and that of our extra."""
    chips: int
    runtime: str | None = None
    is_pod: bool = False


def parse_accelerator(text: str) -> Accelerator:
    """A TPU such as `tpu-v6e-8`, or a GPU with any count, such as `H100:8`."""
    if tpu := re.fullmatch(r"(?:tpu-)?(v\d[a-z]*)-([1-9]\d*)", text.lower()):
        version, size = tpu[1].replace("v5e", "v5litepod"), int(tpu[2])
        if version not in _TPUS:
            raise unknown_name("TPU", version, ["v5e", *_TPUS])
        generation = _TPUS[version]
        if generation.units_per_chip == 1:
            exists = size in (1, 4, 8, 16, 32, 64, 128, 256)
        else:
            exists = size in (8, 16, 32, 64) or size % 128 == 0
        if not exists:
            raise InputError(f"there is no TPU {tpu[1]} of size {size}")
        chips, is_pod = size // generation.units_per_chip, size > _LARGEST_HOST
        return Accelerator(f"tpu-{version}-{size}", "tpu", chips, generation.runtime, is_pod)
    gpu = re.fullmatch(r"([A-Za-z][\w-]*)(?::([1-9]\d*))?", text, re.ASCII)
    if not gpu or "tpu" in text.lower():
        raise InputError(f"accelerator must be like tpu-v6e-8, L4 or H100:8, not {text!r}")
    return Accelerator(f"{gpu[1]}:{gpu[2] or 1}", "cuda", int(gpu[2] or 1))
