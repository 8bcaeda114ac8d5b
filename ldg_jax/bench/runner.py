"""Runs each case, ours and the peers', in a process of its own, one after another.

This process never opens the device, so each case has all its memory and no other's threads.
"""

import dataclasses
import datetime
import json
import os
import pathlib
import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator

import psutil

from ldg_jax import settings
from ldg_jax.bench.config import BenchConfig
from ldg_jax.bench.timing import MARK, Figure, as_argument
from ldg_jax.errors import InputError
from ldg_jax.physics.native import usable_cores
from ldg_jax.runs.directory import package_versions

_OURS = ["-m", "ldg_jax.bench.cases"]
_PEER_PACKAGES = ("brax", "envpool", "sbx-rl", "stable-baselines3", "mujoco-mjx", "warp-lang")


def _run(program: list[str], case: str, config: BenchConfig) -> Iterator[Figure]:
    """The figures of one program. If it fails, that is a figure too, and the rest go on."""
    peer = program != _OURS
    # Compile time is part of some figures, and must not depend on what ran before.
    environment = os.environ | {
        "JAX_ENABLE_COMPILATION_CACHE": str(case in ("startup", "stepping"))
    }
    command = [sys.executable, *program, case, as_argument(config)]
    with tempfile.TemporaryFile("w+") as errors:
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=errors, text=True, env=environment
        ) as child:
            for line in child.stdout or ():
                if line.startswith(MARK):
                    yield Figure(**json.loads(line.removeprefix(MARK)) | {"peer": peer})
        if child.returncode:
            errors.seek(0)
            causes = re.findall(r"^[\w.]+(?:Error|Exception)\b.*", errors.read(), re.MULTILINE)
            cause = causes[-1][:160] if causes else f"exit status {child.returncode}"
            subject = pathlib.Path(program[-1]).stem if peer else "ldg"
            yield Figure(case, subject, "", [], note=f"failed: {cause}", peer=peer)


def measure(config: BenchConfig) -> Iterator[Figure]:
    """Every figure that `config` asks for, as it comes."""
    peers = sorted(pathlib.Path(config.peers).glob("peer_*.py")) if config.peers else []
    if config.peers and not peers:
        raise InputError(f"there is no peer_*.py in {config.peers}")
    for case in config.only:
        yield from _run(_OURS, case, config)
        for path in peers:
            # A peer's program names its cases, so that one with nothing to do is not started.
            if f'"{case}"' in path.read_text():
                yield from _run([os.fspath(path)], case, config)


def record(config: BenchConfig, figures: list[Figure]) -> str:
    """The JSON of a benchmark, with its hardware and versions."""
    (device,) = _run(_OURS, "device", config)
    cpuinfo = pathlib.Path("/proc/cpuinfo")
    models = re.findall(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else []
    contents = {
        "date": datetime.date.today().isoformat(),
        "hardware": {
            "device": device.subject,
            "devices": sum(device.samples),
            "cpu": models[0] if models else platform.processor(),
            "cores": usable_cores(),
            "memory_gb": round(psutil.virtual_memory().total / 1e9),
        },
        "versions": {"python": platform.python_version(), **package_versions(*_PEER_PACKAGES)},
        "config": settings.flatten(config),
        "figures": [dataclasses.asdict(figure) for figure in figures],
    }
    return json.dumps(contents, indent=1, ensure_ascii=False)
