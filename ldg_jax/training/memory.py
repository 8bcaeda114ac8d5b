"""Refuses a run that cannot fit, before anything is compiled."""

import math
import pathlib

import jax
import psutil

from ldg_jax.errors import InputError
from ldg_jax.training.chunk import empty_replay
from ldg_jax.training.config import TrainConfig
from ldg_jax.training.program import device_grid

_USABLE_SHARE = 0.8


def replay_bytes(config: TrainConfig) -> int:
    """The size of the replay buffer."""
    slot = jax.eval_shape(lambda: empty_replay(config, 1, 1))
    slot_bytes = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(slot.slots))
    return slot_bytes * config.world.num_envs * config.replay_capacity


def _host_bytes() -> int:
    total = psutil.virtual_memory().total
    container = pathlib.Path("/sys/fs/cgroup/memory.max")
    limit = container.read_text().strip() if container.exists() else "max"
    return total if limit == "max" else min(total, int(limit))


def check_memory(config: TrainConfig, runs: int = 1) -> None:
    """Raises if replay buffers are too big for a device, or their checkpoints for a host."""
    size, device = runs * replay_bytes(config), jax.local_devices()[0]
    # Writing a checkpoint takes a copy of the buffer, and Orbax's encoding of that copy.
    copies = 3 if device.platform == "cpu" else 2
    needs = [("host", size * copies // jax.process_count(), _host_bytes())]
    if limit := (device.memory_stats() or {}).get("bytes_limit"):
        devices = math.prod(device_grid(config, runs, jax.device_count()))
        needs.append((device.platform, size // devices, limit))
    for place, needed, available in needs:
        if needed > _USABLE_SHARE * available:
            raise InputError(
                f"replay_size {config.replay_size:,}{f' in {runs} runs' * (runs > 1)} needs "
                f"{needed / 1e9:.1f} GB of {place} memory, "
                f"and {_USABLE_SHARE * available / 1e9:.1f} GB is usable"
            )
