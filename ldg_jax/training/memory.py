"""Refuses a run that cannot fit, before anything is compiled."""

import pathlib

import jax
import psutil

from ldg_jax.errors import InputError
from ldg_jax.replay.buffer import Replay
from ldg_jax.training.config import TrainConfig

_USABLE_SHARE = 0.8


def replay_bytes(config: TrainConfig) -> int:
    """The size of the replay buffer."""
    task = config.world.task()
    slot = jax.eval_shape(lambda: Replay.create(1, 1, task.observation_size + task.action_size))
    slot_bytes = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(slot.slots))
    return slot_bytes * config.world.num_envs * config.replay_capacity


def _host_bytes() -> int:
    total = psutil.virtual_memory().total
    container = pathlib.Path("/sys/fs/cgroup/memory.max")
    limit = container.read_text().strip() if container.exists() else "max"
    return total if limit == "max" else min(total, int(limit))


def check_memory(config: TrainConfig) -> None:
    """Raises if the replay buffer is too big for the device, or its checkpoints for the host."""
    size, device = replay_bytes(config), jax.local_devices()[0]
    # Writing a checkpoint takes a copy of the buffer, and Orbax's encoding of that copy.
    needs = [("host", size * (3 if device.platform == "cpu" else 2), _host_bytes())]
    if limit := (device.memory_stats() or {}).get("bytes_limit"):
        needs.append((device.platform, size, limit))
    for place, needed, available in needs:
        if needed > _USABLE_SHARE * available:
            raise InputError(
                f"replay_size {config.replay_size:,} needs {needed / 1e9:.1f} GB of {place} "
                f"memory, and {_USABLE_SHARE * available / 1e9:.1f} GB is usable"
            )
