"""Runs a sweep's trials on this machine, each step of each pack in a process of its own."""

import concurrent.futures
import contextlib
import dataclasses
import functools
import json
import math
import os
from collections.abc import Callable, Sequence

from etils import epath

from ldg_jax.errors import InputError
from ldg_jax.files import write_whole
from ldg_jax.runs.claim import claim, wait_for_expiry
from ldg_jax.runs.interrupts import deferred_signals
from ldg_jax.settings import setting
from ldg_jax.sweeps import processes, steps
from ldg_jax.sweeps.file import Sweep
from ldg_jax.sweeps.packing import RUNS_PER_DEVICE, packs
from ldg_jax.sweeps.trial import Status, Trial, status
from ldg_jax.training.hosts import HostsConfig


@dataclasses.dataclass(frozen=True)
class LocalConfig:
    """How a machine works through its trials."""

    pack: int | None = setting(
        None,
        f"The most trials in one compiled program. none: {RUNS_PER_DEVICE} for each device.",
        low=1,
    )
    jobs: int = setting(
        1, "On a CPU: processes side by side, each on its own share of the cores.", low=1, high=1024
    )
    hosts: HostsConfig = dataclasses.field(default_factory=HostsConfig)

    def __post_init__(self) -> None:
        if self.several_hosts and self.jobs > 1:
            raise InputError("jobs is for one host")

    @property
    def several_hosts(self) -> bool:
        """Whether other hosts run the same command, and train each pack together with this one."""
        return self.hosts != HostsConfig()


def check_hosts(trials: Sequence[Trial]) -> None:
    """Refuses what cannot run on several hosts."""
    if any(trial.adapts for trial in trials):
        raise InputError("adaptation runs on one host: use a smaller machine for `adapt:`")


def run_trials(
    trials: list[Trial], workdir: epath.Path, config: LocalConfig
) -> list[Status] | None:
    """Does what is left of each trial. Of several hosts, all but the one that leads get None."""
    with deferred_signals() as signals, contextlib.suppress(processes.Stopped):
        return _Machine(workdir, config, signals).run(trials)
    return None


class _Machine:
    def __init__(self, workdir: epath.Path, config: LocalConfig, signals: list[int]) -> None:
        self._workdir, self._config = workdir, config
        # One host of a pod cannot open its chips without the others.
        self._call = functools.partial(processes.call, signals=signals, on_cpu=config.several_hosts)
        self._failures: steps.Failures = {}

    def run(self, trials: list[Trial]) -> list[Status] | None:
        workdir, config = self._workdir, self._config
        if config.several_hosts:
            check_hosts(trials)
            failures = self._call(
                steps.train_on_hosts, trials, workdir, config.pack, config.hosts, on_cpu=False
            )
            if failures is None:
                return None
            self._note(failures, trials)
        else:
            steps.forget_failures(trials, workdir)
        left = [trial for trial in trials if self._status(trial).state != "done"]
        training = [trial for trial in left if not trial.adapts]
        self._side_by_side(self._train, packs(training, self._pack_size(len(training))))
        names = {trial.name: trial for trial in trials}
        for trial in left:
            if trial.parent and self._status(names[trial.parent]).failed:
                self._note({trial.name: "the trial that it adapts has failed"}, [trial])
        self._side_by_side(self._adapt, [[trial] for trial in left if trial.adapts])
        return list(map(self._status, trials))

    def _status(self, trial: Trial) -> Status:
        now, cause = status(trial, self._workdir), self._failures.get(trial.name)
        return now._replace(state=f"failed: {cause}") if cause else now

    def _note(self, failures: steps.Failures, trials: Sequence[Trial]) -> None:
        self._failures.update(failures)
        steps.note_failures(failures, trials, self._workdir)

    def _pack_size(self, trials: int) -> int:
        size, jobs = self._config.pack or RUNS_PER_DEVICE, self._config.jobs
        if trials and (jobs > 1 or (trials > size and not self._config.pack)):
            backend, count = self._call(steps.devices)
            if jobs > 1 and backend != "cpu":
                raise InputError(f"jobs is for a CPU: on a {backend}, one process uses every chip")
            size = self._config.pack or size * count
        return max(1, min(size, math.ceil(trials / jobs)))

    def _step(self, step: Callable[..., None], trials: list[Trial], *states: str) -> None:
        sound = [trial for trial in trials if trial.name not in self._failures]
        apart = functools.partial(self._call, step)
        self._note(steps.isolating(apart, sound, self._workdir, states, processes.FAILURES), sound)

    def _train(self, pack: list[Trial]) -> None:
        self._step(steps.train, pack, *steps.UNFINISHED)
        self._step(steps.evaluate, pack, "trained")

    def _adapt(self, trials: list[Trial]) -> None:
        self._step(steps.adapt, trials, *steps.UNFINISHED)

    def _side_by_side(self, work: Callable[[list[Trial]], None], units: list[list[Trial]]) -> None:
        jobs = max(1, min(self._config.jobs, len(units)))
        shares = list(range(jobs))

        def pin() -> None:  # It pins this thread, and so the processes that it starts.
            if hasattr(os, "sched_setaffinity"):
                cores, share = sorted(os.sched_getaffinity(0)), shares.pop()
                first = share * len(cores) // jobs
                os.sched_setaffinity(
                    0, cores[first : max(first + 1, (share + 1) * len(cores) // jobs)]
                )

        with concurrent.futures.ThreadPoolExecutor(jobs, initializer=pin) as pool:
            list(pool.map(work, units))


def write_report(sweep: Sweep, workdir: epath.Path, config: LocalConfig) -> None:
    """Writes the report if no shard has a trial left, and it does not yet show what there is."""
    if sweep.report is None:
        return
    ended = []
    for trial in sweep.trials:
        ended.append(now := status(trial, workdir))
        if not (now.failed or now.state == "done"):
            return
    if all(now.failed for now in ended):
        return
    contents = json.dumps([sweep.report, ended, [t.evaluations for t in sweep.trials]]).encode()
    record = workdir / "report" / "trials.json"
    wait_for_expiry(workdir / "claims")
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(claim(workdir / "claims"))
        except InputError:  # Another shard ended at the same time.
            return
        if not record.exists() or record.read_bytes() != contents:
            signals = stack.enter_context(deferred_signals())
            with contextlib.suppress(processes.Stopped):
                on_cpu = config.several_hosts
                processes.call(steps.report, workdir, sweep.report, signals=signals, on_cpu=on_cpu)
                write_whole(record, contents)
