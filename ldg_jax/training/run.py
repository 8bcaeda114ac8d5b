"""Starts or resumes a run: settles its config and claims its directory."""

from collections.abc import Mapping
from typing import Any

from etils import epath

from ldg_jax import settings
from ldg_jax.errors import InputError
from ldg_jax.policy.policy import Policy
from ldg_jax.policy.storage import load_policy
from ldg_jax.runs.claim import claim
from ldg_jax.runs.directory import RunDirectory, read_fields
from ldg_jax.training.config import TrainConfig
from ldg_jax.training.interrupts import deferred_signals
from ldg_jax.training.loop import Loop
from ldg_jax.training.memory import check_memory
from ldg_jax.training.presets import resolve
from ldg_jax.training.progress import Progress

_FREE_ON_RESUME = ("checkpoint_seconds",)


def train(
    env: str | None = None,
    *,
    workdir: epath.PathLike | None = None,
    config: epath.PathLike | None = None,
    progress: bool = True,
    **fields: Any,
) -> Policy:
    """Trains a policy in `workdir`, or goes on with the run that is there.

    Args:
      env: the task.
      workdir: the run directory. By default it is under `runs/`, named after the task and any
        method, preset or seed that is not the default.
      config: a YAML file of fields. Keyword arguments win over it.
      progress: whether to write progress to standard error.
      **fields: config fields, as `ldg train --help` lists them.

    Raises:
      InputError: a field is wrong or contradicts the stored run, or the run is in use.
      TrainingDiverged: the weights stopped being finite. The last checkpoint is kept.
    """
    given = (read_fields(config) if config else {}) | ({"env": env} if env else {}) | fields
    given = settings.parse(TrainConfig, given)
    run = RunDirectory(workdir or default_workdir(given))
    report = Progress(enabled=progress)
    settled = _settle(run, given)
    if not run.finished.exists():
        check_memory(settled)
        with deferred_signals() as signals, claim(run.claims) as check_claim:
            # Another process may have begun, or finished, this run before the claim stood.
            settled = _settle(run, given)
            if not run.finished.exists():
                Loop(settled, run, report, check_claim).run(signals)
        return load_policy(run.path)
    report.say(f"{run.path} is already finished. For a new run, give another workdir.")
    return load_policy(run.path)


def default_workdir(given: Mapping[str, Any]) -> str:
    """`runs/ant`, or for instance `runs/ant-vae-paper-seed1`."""
    fields = settings.declared(TrainConfig)
    parts = [given.get("env", fields["env"].default)]
    for name, prefix in (("method", ""), ("preset", ""), ("seed", "seed")):
        if given.get(name, fields[name].default) != fields[name].default:
            parts.append(f"{prefix}{given[name]}")
    return f"runs/{'-'.join(parts)}"


def check_resumable(run: RunDirectory, given: Mapping[str, Any]) -> dict[str, Any] | None:
    """The stored fields of `run`, or None if it is new. Raises if `given` contradicts them."""
    stored = run.stored_fields()
    if stored is None:
        return None
    stored = settings.parse(TrainConfig, stored)
    stored |= {name: given[name] for name in _FREE_ON_RESUME if name in given}
    differing = [
        f"{name} is {settings.as_text(stored.get(name))}, not {settings.as_text(value)}"
        for name, value in given.items()
        if value != stored.get(name) and (name, value) != ("engine", "auto")
    ]
    if differing:
        raise InputError(
            f"{run.path} holds a run whose {'; '.join(differing)}: "
            "leave those out to resume it, or give another workdir"
        )
    return stored


def _settle(run: RunDirectory, given: Mapping[str, Any]) -> TrainConfig:
    """The stored config if there is one, whatever the hardware is now; else a new one."""
    stored = check_resumable(run, given)
    return resolve(given) if stored is None else settings.build(TrainConfig, stored)
