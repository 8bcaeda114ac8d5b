"""The host's side of training: it calls the chunk, and logs and saves between calls."""

import contextlib
import math
import signal
import time
from collections.abc import Callable, Sequence

import jax
import numpy as np
from jax.experimental import multihost_utils

from ldg_jax import settings
from ldg_jax.errors import TrainingDiverged
from ldg_jax.methods.distill import Teacher
from ldg_jax.methods.soap import one_blas_thread
from ldg_jax.policy.storage import save_policy
from ldg_jax.runs.checkpoints import Checkpoints
from ldg_jax.runs.directory import RunDirectory
from ldg_jax.runs.metrics import Line, MetricsLog
from ldg_jax.runs.progress import Progress
from ldg_jax.training import hosts
from ldg_jax.training.chunk import TrainState
from ldg_jax.training.config import TrainConfig
from ldg_jax.training.program import Program

_LOG_LINES = 1000
"""A run logs at most about this many chunks, besides those after which it saves."""


class Member:
    """One run in a loop, whose directory is held."""

    def __init__(
        self,
        config: TrainConfig,
        directory: RunDirectory,
        teacher: Teacher | None,
        check_claim: Callable[[], None],
    ) -> None:
        self.config = config
        self.directory = directory
        self.teacher = teacher
        self.checkpoints = Checkpoints(directory.checkpoints)
        self.step = self.checkpoints.latest_step() or 0
        self.diverged = False
        self._check_claim = check_claim
        self._log: MetricsLog | None = None
        self._began, self._earlier_seconds = time.monotonic(), 0.0

    def open_log(self) -> None:
        """Drops what was logged past the checkpoint, so call it once that has proved whole."""
        if hosts.leads() and not self._log:
            self._log = MetricsLog(self.directory, self.step)
            self._earlier_seconds = self._log.lines[-1]["wall_s"] if self._log.lines else 0.0

    def log(self, line: Line) -> None:
        """Adds the time to `line`, and writes it."""
        if self._log:
            self._check_claim()
            seconds = self._earlier_seconds + time.monotonic() - self._began
            self._log.add(line | {"wall_s": seconds}, may_wait=True)

    def save(self, state: TrainState) -> None:
        """The policy first: once the last checkpoint stands, there is nothing left to do."""
        if self._log:
            self._log.flush()
            fields = settings.flatten(self.config)
            save_policy(self.directory.policy, fields, self.step, state.learner.agent)
        self.checkpoints.save(self.step, state)

    def close(self) -> None:
        """Waits until all is written, and then marks a run that is at its end as finished."""
        with contextlib.closing(self.checkpoints):
            if self._log:
                self._log.close()
        if self._log and self.checkpoints.latest_step() == self.config.total_steps:
            self.directory.mark_finished(self._log.lines[-1] if self._log.lines else {})


def run_loop(members: Sequence[Member], progress: Progress, signals: list[int]) -> None:
    """Trains runs of one program until they are finished, or there is something in `signals`."""
    total = members[0].config.total_steps
    with one_blas_thread(), contextlib.ExitStack() as stack:
        for member in members:
            stack.callback(member.close)
        # A kill between two saves leaves runs at different steps. Those behind catch up first.
        while steps := sorted({m.step for m in members if not m.diverged and m.step < total}):
            if hosts.on_any_host(bool(signals))[0]:
                break
            behind = [m for m in members if m.step == steps[0] and not m.diverged]
            _advance(behind, [*steps, total][1], progress, signals)
        for member in members:
            if member.step == total:
                member.open_log()
    # A host that had no signal must not go on to other work, nor report success.
    if hosts.on_any_host(bool(signals))[0] and not signals:
        signals.append(signal.SIGTERM)
    for member in members:
        if member.step == total:
            progress.say(f"Finished {total:,} steps. The policy is in {member.directory.path}.")
        elif not member.diverged:
            progress.say(f"Stopped at step {member.step:,}. The same command resumes the run.")
    failed = [f"{m.directory.path} after step {m.step:,}" for m in members if m.diverged]
    if failed and not signals:  # Callers go on after this error, and the signal would be lost.
        raise TrainingDiverged(
            f"training diverged in {', '.join(failed)}; the last checkpoint is kept. "
            "Try a lower learning_rate or reward_scale in another workdir"
        )


def _advance(members: Sequence[Member], until: int, progress: Progress, signals: list[int]) -> None:
    """Takes runs that are at one step on to `until`."""
    config, step = members[0].config, members[0].step
    program = Program([m.config for m in members], [m.teacher for m in members])
    if step:
        states = program.joined([m.checkpoints.restore(program.one_run()) for m in members])
    else:
        states = program.first_state()
    devices = f" ({program.mesh.size} of {jax.device_count()} devices)" * (jax.device_count() > 1)
    for member in members:
        member.open_log()
        progress.say(
            f"{'Resuming' if step else 'Training'} {config.method} on {config.world.env} in "
            f"{member.directory.path}: {config.world.num_envs:,} {config.world.engine} envs on "
            f"{jax.default_backend()}{devices}, from step {step:,}. Compiling."
        )
    chunk = program.chunk.lower(*program.arguments, states).compile()
    log_every = max(1, config.cycles // config.chunk_cycles // _LOG_LINES)
    saved_at = ended_at = time.monotonic()
    stop = hosts.on_any_host(bool(signals))[0]
    while not stop:
        states, metrics = chunk(*program.arguments, states)
        cycles, metrics = _on_host((states.cycle, metrics))
        cycles, now = int(cycles[0]), time.monotonic()
        shared: Line = {
            "step": cycles * config.steps_per_cycle,
            "updates": config.updates_after(cycles),
            "batch_size": config.learner.batch_size,
            "steps_per_s": (cycles * config.steps_per_cycle - step) / (now - ended_at),
        }
        step, ended_at = cycles * config.steps_per_cycle, now
        stop, due = hosts.on_any_host(
            step >= until or bool(signals), now - saved_at >= config.checkpoint_seconds
        )
        for index, member in enumerate(members):
            line = shared | {name: values[index].item() for name, values in metrics.items()}
            member.diverged |= not all(map(math.isfinite, line.values()))
            if member.diverged:
                continue
            member.step = step
            if stop or due or cycles // config.chunk_cycles % log_every == 0:
                member.log(line)
            if stop or due:
                member.save(program.take(states, index))
                saved_at = time.monotonic()
        if not (sound := [not member.diverged for member in members]).count(True):
            return
        mean_return = float(np.mean(metrics["episode_return"][sound]))
        progress.show(step, config.total_steps, shared["steps_per_s"], f"return {mean_return:,.0f}")


def _on_host(arrays: tuple) -> tuple:
    if jax.process_count() > 1:
        return multihost_utils.process_allgather(arrays, tiled=True)
    return jax.device_get(arrays)
