"""The host's side of training: it calls the chunk, and logs and saves between calls."""

import contextlib
import math
import time
from collections.abc import Callable

import jax

from ldg_jax import settings
from ldg_jax.envs.make import build_env
from ldg_jax.errors import TrainingDiverged
from ldg_jax.policy.storage import save_policy
from ldg_jax.runs.checkpoints import Checkpoints
from ldg_jax.runs.directory import RunDirectory
from ldg_jax.runs.metrics import Line, MetricsLog
from ldg_jax.training.chunk import Trainer, TrainState
from ldg_jax.training.config import TrainConfig
from ldg_jax.training.progress import Progress

_LOG_LINES = 1000
"""A run logs at most about this many chunks, besides those after which it saves."""


class Loop:
    """One process's share of a run, whose directory it holds."""

    def __init__(
        self,
        config: TrainConfig,
        directory: RunDirectory,
        progress: Progress,
        check_claim: Callable[[], None],
    ) -> None:
        self._began = time.monotonic()
        self._config = config
        self._directory = directory
        self._progress = progress
        self._check_claim = check_claim
        self._env = build_env(config.world, config.seed)
        self._trainer = Trainer(config, self._env)
        self._total_steps = config.cycles * config.steps_per_cycle

    def run(self, signals: list[int]) -> None:
        """Trains until the run is finished, or until there is something in `signals`."""
        config, directory = self._config, self._directory
        if not directory.config.exists():
            directory.store_fields(settings.flatten(config))
        with contextlib.closing(Checkpoints(directory.checkpoints)) as checkpoints:
            state = self._first_state(checkpoints)
            step = int(state.cycle) * config.steps_per_cycle
            self._progress.say(
                f"{'Resuming' if step else 'Training'} {config.method} on {config.world.env} in "
                f"{directory.path}: {config.world.num_envs:,} {config.world.engine} envs on "
                f"{jax.default_backend()}, from step {step:,}. Compiling."
            )
            with contextlib.closing(MetricsLog(directory, step)) as log:
                step = self._advance(state, step, log, checkpoints, signals)
        if step < self._total_steps:
            self._progress.say(f"Stopped at step {step:,}. The same command resumes the run.")
            return
        last = log.lines[-1] if log.lines else {}
        directory.mark_finished(last)
        self._progress.say(f"Finished {step:,} steps. The policy is in {directory.path}.")

    def _first_state(self, checkpoints: Checkpoints) -> TrainState:
        init = jax.jit(self._trainer.init)
        arguments = self._env, jax.random.PRNGKey(self._config.seed)
        return checkpoints.restore(init.eval_shape(*arguments)) or init(*arguments)

    def _advance(
        self,
        state: TrainState,
        step: int,
        log: MetricsLog,
        checkpoints: Checkpoints,
        signals: list[int],
    ) -> int:
        config = self._config
        chunk = jax.jit(self._trainer.chunk, donate_argnums=1).lower(self._env, state).compile()
        earlier_seconds = log.lines[-1]["wall_s"] if log.lines else 0.0
        log_every = max(1, config.cycles // config.chunk_cycles // _LOG_LINES)
        saved_at = ended_at = time.monotonic()
        stop = step == self._total_steps or bool(signals)
        while not stop:
            state, metrics = chunk(self._env, state)
            values = {name: value.item() for name, value in jax.device_get(metrics).items()}
            if not all(map(math.isfinite, values.values())):
                raise TrainingDiverged(
                    f"training diverged after step {step:,}; the last checkpoint is kept. "
                    "Try a lower learning_rate or reward_scale in another workdir"
                )
            cycles, now = int(state.cycle), time.monotonic()
            line: Line = {
                "step": cycles * config.steps_per_cycle,
                "updates": config.updates_after(cycles),
                "batch_size": config.sac.batch_size,
                "wall_s": earlier_seconds + now - self._began,
                "steps_per_s": (cycles * config.steps_per_cycle - step) / (now - ended_at),
                **values,
            }
            step, ended_at = cycles * config.steps_per_cycle, now
            self._progress.show(line, self._total_steps)
            stop = step == self._total_steps or bool(signals)
            due = stop or now - saved_at >= config.checkpoint_seconds
            if due or cycles // config.chunk_cycles % log_every == 0:
                self._check_claim()
                log.add(line)
            if due:
                # The policy first: once the last checkpoint stands, there is nothing left to do.
                save_policy(
                    self._directory.policy, settings.flatten(config), step, state.learner.agent
                )
                checkpoints.save(step, state)
                saved_at = time.monotonic()
        return step
