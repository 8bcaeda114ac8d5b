"""A run on several hosts: joining them, and the few things that they must agree on."""

import contextlib
import dataclasses
from collections.abc import Iterator

import jax
import numpy as np
from jax.experimental import multihost_utils

from ldg_jax.errors import InputError
from ldg_jax.settings import setting


@dataclasses.dataclass(frozen=True)
class HostsConfig:
    """How this process finds the others. It is no part of the run's config."""

    distributed: bool = setting(
        False, "One run on several hosts, which JAX finds by itself on a TPU pod or under Slurm."
    )
    coordinator: str | None = setting(None, "Or name them: the HOST:PORT of process 0.")
    num_processes: int | None = setting(None, "With coordinator: how many there are.", low=1)
    process_id: int | None = setting(None, "With coordinator: which one this is, from 0.", low=0)

    def __post_init__(self) -> None:
        named = (self.coordinator, self.num_processes, self.process_id)
        if named != (None, None, None):
            if None in named:
                raise InputError("coordinator, num_processes and process_id go together")
            if (self.process_id or 0) >= (self.num_processes or 0):
                raise InputError(f"process_id must be under num_processes, {self.num_processes}")

    def join(self) -> None:
        """Waits for the other hosts, if there are any. It must come before any use of a device."""
        if (self.distributed or self.coordinator) and not jax.distributed.is_initialized():
            jax.distributed.initialize(
                self.coordinator,
                self.num_processes,
                self.process_id,
                cluster_detection_method="deactivate" if self.coordinator else None,
            )
            if jax.default_backend() == "cpu":
                # Only process 0 fills the cache. Its cached program and another's fresh one then
                # wait for each other in different collectives.
                jax.config.update("jax_enable_compilation_cache", False)


def leads() -> bool:
    """Whether this is the one process that holds the claim, and writes logs and policies."""
    return jax.process_index() == 0


def on_any_host(*flags: bool) -> list[bool]:
    """Whether each flag is set anywhere. Every host must call this at the same point."""
    if jax.process_count() == 1:
        return list(flags)
    return list(multihost_utils.process_allgather(np.array(flags)).any(axis=0))


@contextlib.contextmanager
def in_step() -> Iterator[None]:
    """Waits for all hosts on leaving. If the block fails on one of them, it fails on all."""
    try:
        yield
    except Exception:
        on_any_host(True)
        raise
    if on_any_host(False)[0]:
        raise InputError("another host has stopped the run: see its output")
