"""The real `ldg train`, from process start to its first updates, and its peak memory."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable

from ldg_jax.bench.config import BenchConfig
from ldg_jax.bench.timing import Figure
from ldg_jax.runs.directory import RunDirectory
from ldg_jax.runs.metrics import read_metrics

_CACHED_REPEATS = 3


def seconds_to_first_step(flags: list[str], workdir: str, cache: str) -> float:
    """When a run's first chunk began. The run is stopped as soon as it has logged that chunk."""
    command = [sys.executable, "-m", "ldg_jax", "train", *flags, f"--workdir={workdir}"]
    run, began = RunDirectory(workdir), time.monotonic()
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": cache}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as child:
        while not run.metrics.exists() and child.poll() is None:
            time.sleep(0.02)
        logged = time.monotonic()
        child.terminate()
        messages = child.communicate()[1]
    if not run.metrics.exists():
        raise RuntimeError(messages)
    first = read_metrics(run)[0]
    return logged - began - first["step"] / first["steps_per_s"]


def peak_memory() -> int:
    """The most bytes that a child of this process has held."""
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    return peak * (1 if sys.platform == "darwin" else 1024)


def startup(config: BenchConfig) -> Iterable[Figure]:
    """Once with an empty compile cache, and then with the cache that this filled."""
    with tempfile.TemporaryDirectory() as folder:
        cold, *cached = [
            seconds_to_first_step(
                [f"--env={config.env}"], f"{folder}/run{index}", f"{folder}/cache"
            )
            for index in range(1 + min(config.repeats, _CACHED_REPEATS))
        ]
    yield Figure("startup", "first training step, cold", "s", [cold])
    yield Figure("startup", "first training step, cached", "s", cached)
    peak = peak_memory()
    yield Figure("memory", "ldg train, host peak", "MB", [peak / 1e6], note="with one checkpoint")
