"""Starts or resumes runs: settles their configs and claims their directories."""

import collections
import contextlib
import pathlib
import signal
from collections.abc import Mapping, Sequence
from typing import Any

from etils import epath

from ldg_jax import settings
from ldg_jax.errors import InputError, TrainingDiverged
from ldg_jax.methods.agent import StateAgent
from ldg_jax.methods.distill import Teacher
from ldg_jax.policy.policy import Policy
from ldg_jax.policy.storage import load_policy, save_policy
from ldg_jax.runs.claim import claim
from ldg_jax.runs.directory import RunDirectory, is_adaptation, read_fields
from ldg_jax.runs.interrupts import deferred_signals
from ldg_jax.runs.progress import Progress
from ldg_jax.training import hosts, robot_copy
from ldg_jax.training.config import TrainConfig, build_config, parse_fields, program_key
from ldg_jax.training.hosts import HostsConfig
from ldg_jax.training.loop import Member, run_loop
from ldg_jax.training.memory import check_memory
from ldg_jax.training.presets import resolve, teacher_fields

_FREE_ON_RESUME = ("checkpoint_seconds",)

Run = tuple[epath.PathLike, Mapping[str, Any]]
"""A run directory, and the config fields that are given for it."""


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
    placement = {name: given.pop(name) for name in settings.pick(HostsConfig, given)}
    workdir = workdir or default_workdir(parse_fields(given))
    train_many([(workdir, given)], progress=progress, **placement)
    return load_policy(workdir)


def train_many(runs: Sequence[Run], *, progress: bool = True, **placement: Any) -> None:
    """Trains or resumes several runs. Those of equal `program_key` share one compiled program.

    A run that diverges does not stop the others. `placement` holds the fields of `HostsConfig`.
    """
    directories = [RunDirectory(workdir) for workdir, _ in runs]
    if len({directory.path for directory in directories}) < len(runs):
        raise InputError("two of the runs have the same workdir")
    settings.build(HostsConfig, placement).join()
    report = Progress(enabled=progress and hosts.leads())
    groups = collections.defaultdict(list)
    with hosts.in_step():
        for directory, (_, given) in zip(directories, runs, strict=True):
            settled = _settle(directory, given)
            if directory.finished.exists():
                report.say(
                    f"{directory.path} is already finished. For a new run, give another workdir."
                )
            else:
                groups[program_key(settled)].append((directory, given, settled))
        for group in groups.values():
            check_memory(group[0][2], len(group))
            robot_copy.check_engine(group[0][2].world)
    failures = []
    for group in groups.values():
        try:
            _train_group([(directory, given) for directory, given, _ in group], report)
        except TrainingDiverged as error:
            failures.append(str(error))
    if failures:
        raise TrainingDiverged(". ".join(failures))


def _train_group(runs: Sequence[tuple[RunDirectory, Mapping[str, Any]]], report: Progress) -> None:
    with deferred_signals() as signals, contextlib.ExitStack() as claims:
        checks = [lambda: None for _ in runs]
        with hosts.in_step():
            if hosts.leads():
                checks = [claims.enter_context(claim(run.claims)) for run, _ in runs]
                for run, given in runs:
                    _begin(run, _settle(run, given))
        # Another process may have begun, or finished, a run before the claim stood.
        left = [
            (_settle(run, given), run, check)
            for (run, given), check in zip(runs, checks, strict=True)
            if not run.finished.exists()
        ]
        first_stages = [
            (run.teacher, teacher_fields(config))
            for config, run, _ in left
            if config.method == "distill" and not config.pixel.teacher
        ]
        train_many(first_stages, progress=report.enabled)
        if hosts.on_any_host(bool(signals))[0]:
            signals.append(signal.SIGTERM)  # A host that had none must not report success.
        elif left:
            members = [Member(c, run, _teacher(c, run.teacher), check) for c, run, check in left]
            run_loop(members, report, signals)
        hosts.on_any_host(False)  # The policy is whole before any host goes on to read it.


def _begin(run: RunDirectory, config: TrainConfig) -> None:
    """Stores the config of a new run, and a copy of the teacher or the robot that it names."""
    if run.config.exists():
        return
    if config.pixel.teacher:
        _teacher(config, config.pixel.teacher)
        teacher = load_policy(config.pixel.teacher)
        save_policy(RunDirectory(run.teacher).policy, teacher.fields, None, teacher.params)
    robot_copy.store(run, config.world)
    run.store_fields(settings.flatten(config))


def _teacher(config: TrainConfig, run: epath.PathLike) -> Teacher | None:
    if config.method != "distill":
        return None
    policy, task = load_policy(run), config.world.task()
    agent = policy.agent
    if not isinstance(agent, StateAgent) or agent.latent_size:
        raise InputError(f"a teacher must be a sac_dr run, and {run} is {policy.method}")
    if (policy.env, policy.action_repeat) != (task.name, task.action_repeat):
        raise InputError(
            f"the teacher {run} plays {policy.env} at action_repeat {policy.action_repeat}, "
            f"not {task.name} at {task.action_repeat}"
        )
    return Teacher(policy.params, agent)


def default_workdir(given: Mapping[str, Any]) -> str:
    """`runs/ant`, or for instance `runs/ant-vae-paper-seed1`."""
    fields = settings.declared(TrainConfig)
    parts = [pathlib.PurePath(given.get("env", fields["env"].default).rpartition(":")[2]).stem]
    for name, prefix in (("method", ""), ("encoder", ""), ("preset", ""), ("seed", "seed")):
        if given.get(name, fields[name].default) != fields[name].default:
            parts.append(f"{prefix}{given[name]}")
    return f"runs/{'-'.join(part.rpartition(':')[2] for part in parts)}"


def check_resumable(run: RunDirectory, given: Mapping[str, Any]) -> dict[str, Any] | None:
    """The stored fields of `run`, or None if it is new. Raises if `given` contradicts them."""
    stored = run.stored_fields()
    if stored is None:
        return None
    if is_adaptation(stored):
        raise InputError(f"{run.path} holds an adapted policy, not a training run")
    robot_copy.restore(run, stored)
    stored = settings.flatten(build_config(stored))
    plugins = {name: stored[name] for name in ("method", "encoder")}
    given = robot_copy.matched(run, stored, parse_fields(plugins | dict(given)))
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
    return resolve(given) if stored is None else build_config(stored)
