"""Runs an adaptation in a directory of its own, and scores what came of it."""

import contextlib
import io
import json
import pathlib
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
from etils import epath

from ldg_jax import settings
from ldg_jax.adaptation.job import Job, plan
from ldg_jax.adaptation.journal import Journal
from ldg_jax.adaptation.loop import Loop, Outcome
from ldg_jax.adaptation.pad import play_with_pad
from ldg_jax.envs.shifts import Shift
from ldg_jax.errors import InputError
from ldg_jax.evaluation.results import CellResult
from ldg_jax.evaluation.suite import evaluate
from ldg_jax.policy.policy import Policy
from ldg_jax.policy.storage import load_policy, save_policy
from ldg_jax.runs.arrays import from_arrays, to_arrays, write_arrays
from ldg_jax.runs.claim import claim
from ldg_jax.runs.directory import RunDirectory, is_adaptation
from ldg_jax.runs.interrupts import deferred_signals
from ldg_jax.runs.progress import Progress

_PARAMS = "params.npz"


class Adaptation(NamedTuple):
    """What `adapt` gives."""

    policy: Policy | None
    """None for an encoder function."""
    params: Any
    verdict: dict[str, Any]
    """The contents of `finished.json`."""
    workdir: epath.Path


def adapt(
    source: Any,
    params: Any = None,
    *,
    workdir: epath.PathLike | None = None,
    progress: bool = True,
    **fields: Any,
) -> Adaptation:
    """Adapts a policy's perception to a target, or goes on with the adaptation in `workdir`.

    Args:
      source: a policy, anything that `load_policy` takes, or a JAX function
        `encoder(params, observations) -> latents` on batches. It is left as it is.
      params: that function's parameters.
      workdir: the new run directory. By default it is under `runs/`, named after the target.
      progress: whether to write progress to standard error.
      **fields: as `ldg adapt --help` lists them. `data` and `source_data` may be dicts of arrays.
    """
    job = plan(source, fields, params)
    run, report = RunDirectory(workdir or _default_workdir(job)), Progress(enabled=progress)
    check_resumable(run, job.fields)
    if not run.finished.exists():
        with claim(run.claims):
            if not check_resumable(run, job.fields):
                run.store_fields(job.fields)
            if not run.finished.exists():
                _adapt(job, run, report)
    if not run.finished.exists():  # The program has its own use for the signal that stopped it.
        raise InterruptedError(f"the adaptation in {run.path} was stopped")
    verdict = json.loads(run.finished.read_bytes())
    if job.policy:
        policy = load_policy(run.path)
        return Adaptation(policy, policy.params, verdict, run.path)
    arrays = np.load(io.BytesIO((run.path / _PARAMS).read_bytes()), allow_pickle=False)
    shapes = jax.eval_shape(lambda: {"params": job.params})
    return Adaptation(None, from_arrays(shapes, arrays, run.path)["params"], verdict, run.path)


def _default_workdir(job: Job) -> str:
    config = job.config
    parts = [job.policy.env if job.policy else job.name, config.method]
    parts.append(config.shift or pathlib.PurePath(config.data or "").stem)
    parts += [config.preset] * (config.preset != "default") + [f"seed{config.seed}"] * bool(
        config.seed
    )
    return "runs/" + re.sub(r"[^\w.]+", "-", "-".join(parts))


def check_resumable(run: RunDirectory, fields: Mapping[str, Any]) -> bool:
    """Whether `run` holds an adaptation with these fields. Raises if it holds anything else."""
    stored = run.stored_fields()
    if stored is None:
        return False
    if not is_adaptation(stored):
        raise InputError(f"{run.path} holds a training run: adapt into another workdir")
    # Files may move, where a digest tells whether they are the same.
    movable = ("source", "data", "source_data") if "digest" in fields else ()
    for name, value in fields.items():
        if stored.get(name, value) != value and name not in movable:
            what = f"{name} {settings.as_text(stored[name])}"
            what = "another policy or other data" if name == "digest" else what
            raise InputError(f"{run.path} holds an adaptation with {what}: give another workdir")
    return True


def _adapt(job: Job, run: RunDirectory, report: Progress) -> None:
    config, policy = job.config, job.policy
    report.say(f"Adapting {job.name} to {config.shift or config.data} in {run.path}.")
    if config.method == "pad":
        assert policy and job.shift
        earned, params = play_with_pad(
            policy, job.shift, max(config.score_episodes, 1), config.seed
        )
        outcome: Outcome | None = Outcome((params, None), {"adapted_return": earned}, {})
    else:
        outcome = _align(job, run, report)
    if outcome is None:
        return
    params, correction = outcome.result or (job.params, None)
    verdict = {"adapted": outcome.result is not None, **outcome.facts}
    if outcome.latents:
        write_arrays(run.path / "latents.npz", outcome.latents)
    if policy is None:
        write_arrays(run.path / _PARAMS, to_arrays({"params": params}))
    else:
        adapted_to = str(job.shift) if job.shift else None
        fields = {**policy.fields, "adapted_from": job.name, "adapted_to": adapted_to}
        save_policy(run.policy, fields, None, params, correction)
        if job.shift and config.score_episodes:
            report.say("Scoring.")
            verdict = _returns(job, Policy(fields, params, correction), outcome) | verdict
    run.mark_finished(verdict)


def _align(job: Job, run: RunDirectory, report: Progress) -> Outcome | None:
    config = job.config
    source, target, gap = job.recordings()
    facts = {"action_gap": gap, "actions_alike": gap <= config.max_action_gap}
    if config.safe and not facts["actions_alike"]:
        return Outcome(None, facts, {})
    subject = job.subject(source, target)

    def score(params: Any, correction: Any) -> float:
        assert job.policy and job.shift
        policy = Policy(job.policy.fields, *subject.adapted(params, correction))
        return _score(job, policy, job.shift).mean

    with (
        deferred_signals() as signals,
        contextlib.closing(Journal(run, report, signals, config.pretrain_steps)) as journal,
    ):
        scored = score if job.shift and config.score_episodes else None
        outcome = Loop(config, subject, source, target, journal, scored).run()
        if outcome is None:
            report.say("Stopped. The same command resumes the adaptation.")
    return outcome._replace(facts=outcome.facts | facts) if outcome else None


def _score(job: Job, policy: Policy, shift: Shift) -> CellResult:
    config = job.config
    options = {"episodes": config.score_episodes, "seed": config.seed, "referee": config.referee}
    return evaluate(policy, shift, **options).cells[0]


def _returns(job: Job, adapted: Policy, outcome: Outcome) -> dict[str, float]:
    """Clean means the same physics, with the senses of training."""
    assert job.policy and job.shift
    cells = {"zero_shot": _score(job, job.policy, job.shift)}
    cells["clean"] = cells["adapted"] = cells["zero_shot"]
    if job.shift != job.shift.physics:
        cells["clean"] = _score(job, job.policy, job.shift.physics)
    if outcome.result and job.config.method != "pad":
        cells["adapted"] = _score(job, adapted, job.shift)
    returns = {f"{name}_return": cell.mean for name, cell in cells.items()}
    if job.policy.agent.task.success_reward is not None and job.config.method != "pad":
        returns |= {f"{name}_success": cell.survival for name, cell in cells.items()}
    return returns
