"""`metrics.jsonl` and TensorBoard."""

import json
import os

from tensorboardX import SummaryWriter

from ldg_jax.errors import InputError
from ldg_jax.runs.directory import RunDirectory
from ldg_jax.runs.files import write_whole

Line = dict[str, float]


def read_metrics(run: RunDirectory) -> list[Line]:
    """The lines of a run's `metrics.jsonl`."""
    if not run.metrics.exists():
        return []
    try:
        return [json.loads(line) for line in run.metrics.read_bytes().splitlines() if line.strip()]
    except ValueError as error:
        raise InputError(f"{run.metrics} is damaged: {error}") from error


class MetricsLog:
    """A run's logs, from `step` on. What an earlier process logged past that step is dropped."""

    def __init__(self, run: RunDirectory, step: int) -> None:
        self._path = run.metrics
        self.lines = [line for line in read_metrics(run) if line["step"] <= step]
        self._text = "".join(json.dumps(line) + "\n" for line in self.lines)
        self._events = SummaryWriter(
            os.fspath(run.tensorboard),
            purge_step=step + 1,
            flush_secs=10,
            filename_suffix=f".{os.getpid()}",
        )

    def add(self, line: Line) -> None:
        """Logs one line. The file is written whole, as an object store cannot append."""
        self.lines.append(line)
        self._text += json.dumps(line) + "\n"
        write_whole(self._path, self._text.encode())
        for name, value in line.items():
            if name != "step":
                self._events.add_scalar(name, value, line["step"])

    def close(self) -> None:
        """Flushes the TensorBoard events."""
        self._events.close()
