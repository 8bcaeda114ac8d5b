"""Turns a sweep into SkyPilot's managed jobs. Each runs one shard, and resumes it if preempted."""

import dataclasses
import hashlib
import pathlib
import re
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import yaml
from etils import epath

from ldg_jax.errors import InputError
from ldg_jax.settings import setting
from ldg_jax.sweeps import bundle
from ldg_jax.sweeps.accelerators import Accelerator, parse_accelerator
from ldg_jax.sweeps.local import check_hosts
from ldg_jax.sweeps.packing import RUNS_PER_DEVICE, packs
from ldg_jax.sweeps.trial import Trial
from ldg_jax.training.presets import resolve
from ldg_jax.training.program import device_grid

_PYTHON = '"$HOME/ldg-venv/bin/python"'
_SETUP = f"""set -e
export PATH="$PATH:$HOME/.local/bin"  # Where SkyPilot puts uv.
uv venv --no-project --allow-existing --python {sys.version_info[0]}.{sys.version_info[1]} \\
  "$HOME/ldg-venv"
uv pip install --python {_PYTHON} -r {bundle.REQUIREMENTS} -c {bundle.CONSTRAINTS}
"""


@dataclasses.dataclass(frozen=True)
class CloudConfig:
    """The machines to rent."""

    accelerator: str | None = setting(
        None, "For skypilot: a TPU such as tpu-v6e-8 or tpu-v5p-32, or a GPU such as L4 or H100:8."
    )
    zone: str | None = setting(None, "A zone or region of Google Cloud. none: the cheapest.")
    spot: bool = setting(True, "Rent spot machines. --nospot rents on demand.")
    max_machines: int = setting(8, "The most machines to rent. A pod counts as one.", low=1)

    def __post_init__(self) -> None:
        if self.zone and not re.fullmatch(r"[a-z]+-[a-z]+\d+(-[a-z0-9]+)?", self.zone):
            raise InputError(f"zone must be like us-east5-b or us-east5, not {self.zone!r}")


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        """Writes scripts as blocks, which can be read."""
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


class Launch(NamedTuple):
    """Jobs that are written down, and not yet started."""

    summary: str
    commands: list[list[str]]


def prepare(
    file: str, trials: Sequence[Trial], workdir: epath.Path, config: CloudConfig, pack: int | None
) -> Launch:
    """Writes the task files, and what travels with them. It does not open the bucket."""
    if not config.accelerator:
        raise InputError("the skypilot backend needs an accelerator, such as tpu-v6e-8")
    if not re.match(r"gs://[a-z0-9][-\w.]+(/|$)", str(workdir)):
        raise InputError("the skypilot backend needs a bucket: --workdir=gs://BUCKET/FOLDER")
    accelerator = parse_accelerator(config.accelerator)
    if accelerator.is_pod:
        check_hosts(trials)
    size = pack or RUNS_PER_DEVICE * accelerator.chips
    units = packs([trial for trial in trials if not trial.parent], size)
    for unit in units:
        _check_chips(unit, accelerator)
    machines = min(len(units), config.max_machines)

    stem = "-".join(re.findall("[a-z0-9]+", pathlib.Path(file).stem.lower()[:20])) or "sweep"
    name = f"ldg-{stem}-{hashlib.sha256(str(workdir).encode()).hexdigest()[:6]}"
    folder = pathlib.Path("runs", "skypilot", name).resolve()
    shutil.rmtree(folder, ignore_errors=True)
    bundle.write_bundle(folder / "files", file, trials, accelerator.platform)
    commands = []
    for index in range(machines):
        flags = [f"--workdir={workdir}", f"--shard={index}/{machines}", f"--pack={size}"]
        flags += ["--distributed"] * accelerator.is_pod
        task = {
            "name": f"{name}-{index}",
            "workdir": str(folder / "files"),
            "resources": _resources(accelerator, config),
            # Named, a platform that fails to start is an error, and no fall back to the CPU.
            "envs": {"JAX_PLATFORMS": f"{accelerator.platform},cpu"},
            "setup": _SETUP,
            "run": f"{_PYTHON} -m ldg_jax sweep {shlex.join([bundle.SWEEP, *flags])}\n",
        }
        path = folder / f"task-{index}.yaml"
        path.write_text(yaml.dump(task, Dumper=_Dumper, sort_keys=False))
        commands.append(["sky", "jobs", "launch", "--yes", "--detach-run", str(path)])
    summary = (
        f"{_counted(len(trials), 'trial')} on {_counted(machines, 'machine')}: {accelerator.name}, "
        f"{'spot' if config.spot else 'on demand'}, "
        f"{_counted(machines * accelerator.chips, 'chip')} in all"
    )
    return Launch(summary, commands)


def start(launch: Launch) -> None:
    """Submits the jobs, and returns while they run."""
    for done, command in enumerate(launch.commands):
        if code := subprocess.run(command).returncode:
            raise ChildProcessError(
                f"sky ended with status {code} after {done} of {len(launch.commands)} jobs were "
                "submitted: `sky jobs queue` lists them, and the commands above submit the rest"
            )


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _check_chips(pack: Sequence[Trial], accelerator: Accelerator) -> None:
    """Checks a pack under the accelerator's recipe, which differs from the CPU's."""
    if pack[0].adapts:
        return
    try:
        config = resolve(pack[0].fields, backend="tpu" if accelerator.runtime else "gpu")
        across, within = device_grid(config, len(pack), accelerator.chips)
        if across * within < accelerator.chips:
            raise InputError(
                f"it would use {across * within} of {accelerator.chips} chips: num_envs and "
                f"batch_size / group_size must be multiples of {accelerator.chips // across}"
            )
    except InputError as error:
        raise InputError(f"trial {pack[0].name} on {accelerator.name}: {error}") from error


def _resources(accelerator: Accelerator, config: CloudConfig) -> dict[str, Any]:
    parts = config.zone.split("-") if config.zone else []
    place = ["-".join(parts[:length]) for length in range(2, len(parts) + 1)]
    resources = {
        "infra": "/".join(["gcp", *place]),
        "accelerators": accelerator.name,
        "use_spot": config.spot,
        # A warning of preemption ends the sweep before SkyPilot sees the machine go.
        "job_recovery": {"recover_on_exit_codes": [128 + signal.SIGTERM]},
    }
    if accelerator.runtime:
        resources["accelerator_args"] = {"runtime_version": accelerator.runtime}
    return resources
