"""What an adaptation writes while it runs."""

import math
import time
from typing import Any

from ldg_jax.errors import TrainingDiverged
from ldg_jax.runs.checkpoints import Checkpoints
from ldg_jax.runs.directory import RunDirectory
from ldg_jax.runs.metrics import MetricsLog
from ldg_jax.runs.progress import Progress

_CHECKPOINT_SECONDS = 60.0


class Journal:
    """The log, the checkpoints and the progress of one adaptation, whose directory is held."""

    def __init__(
        self, directory: RunDirectory, progress: Progress, signals: list[int], pretrain_steps: int
    ) -> None:
        self.progress = progress
        self.stopping = False
        """Whether a signal has come, and the state has been saved for it."""
        self._signals = signals
        self._checkpoints = Checkpoints(directory.checkpoints)
        aligned = (self._checkpoints.latest_step() or 0) - pretrain_steps
        self._log = MetricsLog(directory, aligned if aligned > 0 else -1)
        self._saved_at = time.monotonic()
        self._origin = self._saved_at - (self._log.lines[-1]["wall_s"] if self._log.lines else 0)

    def restore(self, shapes: Any) -> Any:
        """The saved state, or None."""
        return self._checkpoints.restore(shapes) if self._checkpoints.latest_step() else None

    def log(self, step: int, metrics: dict[str, float]) -> None:
        """Writes one line, for the encoder as it is after `step` updates."""
        if not all(map(math.isfinite, metrics.values())):
            raise TrainingDiverged(
                f"adaptation diverged by step {step:,}: try a lower learning_rate"
            )
        self._log.add({"step": step, "wall_s": time.monotonic() - self._origin, **metrics})

    def signalled(self) -> bool:
        """Whether a signal has come. Ask only where all that is worth keeping gets saved."""
        self.stopping = bool(self._signals)
        return self.stopping

    def save(self, step: int, state: Any) -> None:
        """Saves if it is time to, or if a signal has come."""
        if self.signalled() or time.monotonic() - self._saved_at > _CHECKPOINT_SECONDS:
            self._checkpoints.save(step, state)
            self._saved_at = time.monotonic()

    def close(self) -> None:
        """Waits until all is written."""
        self._log.close()
        self._checkpoints.close()
