"""`metrics.jsonl` and TensorBoard."""

import json
import math
import struct
import time
from typing import Any

from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.proto.summary_pb2 import Summary
from tensorboardX.record_writer import masked_crc32c

from ldg_jax.errors import InputError
from ldg_jax.files import is_local, write_whole
from ldg_jax.runs.directory import RunDirectory

Line = dict[str, float]

_UPLOAD_SECONDS = 30.0
"""The chips wait during an upload, and a bucket takes about one write a second to one name."""


def read_metrics(run: RunDirectory) -> list[Line]:
    """The lines of a run's `metrics.jsonl`."""
    if not run.metrics.exists():
        return []
    try:
        return [json.loads(line) for line in run.metrics.read_bytes().splitlines() if line.strip()]
    except ValueError as error:
        raise InputError(f"{run.metrics} is damaged: {error}") from error


def _record(**event: Any) -> bytes:
    """An event in TensorBoard's framing.

    tensorboardX's own writer has a thread that dies on a full disk or a failed upload, after which
    the next few events block for ever.
    """
    data = Event(wall_time=time.time(), **event).SerializeToString()
    parts = struct.pack("<Q", len(data)), data
    return b"".join(part + struct.pack("<I", masked_crc32c(part)) for part in parts)


class MetricsLog:
    """A run's logs, from `step` on. What an earlier process logged past that step is dropped."""

    def __init__(self, run: RunDirectory, step: int) -> None:
        self._path = run.metrics
        self.lines = [line for line in read_metrics(run) if line["step"] <= step]
        self._text = "".join(json.dumps(line) + "\n" for line in self.lines)
        self._events_path = run.tensorboard / f"events.out.tfevents.{time.time():.6f}"
        self._events = _record(file_version="brain.Event:2")
        self._events += _record(step=step + 1, session_log=SessionLog(status=SessionLog.START))
        self._written_lines, self._written_at = len(self.lines), -math.inf

    def add(self, line: Line, may_wait: bool = False) -> None:
        """Logs one line. One that `may_wait` can reach a bucket as late as the next `flush`."""
        self.lines.append(line)
        self._text += json.dumps(line) + "\n"
        values = [Summary.Value(tag=n, simple_value=v) for n, v in line.items() if n != "step"]
        self._events += _record(step=int(line["step"]), summary=Summary(value=values))
        due = time.monotonic() - self._written_at >= _UPLOAD_SECONDS
        if due or not may_wait or is_local(self._path):
            self.flush()

    def flush(self) -> None:
        """Writes what was added. Call it before a checkpoint, so that no line is missing later."""
        if self._written_lines == len(self.lines):
            return
        write_whole(self._path, self._text.encode())
        if is_local(self._path):  # TensorBoard keeps the file open, and would miss a replacement.
            self._events_path.parent.mkdir(exist_ok=True)
            with self._events_path.open("ab") as file:
                file.write(self._events)
            self._events = b""
        else:
            write_whole(self._events_path, self._events)
        self._written_lines, self._written_at = len(self.lines), time.monotonic()

    def close(self) -> None:
        """Writes what is left."""
        self.flush()
