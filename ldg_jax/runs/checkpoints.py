"""Asynchronous, atomic checkpoints of the whole training state."""

import contextlib
from collections.abc import Iterator
from typing import TypeVar

import jax
import orbax.checkpoint as ocp
from etils import epath

from ldg_jax.errors import InputError
from ldg_jax.files import is_local
from ldg_jax.runs.arrays import by_name, from_arrays, to_arrays

State = TypeVar("State")


@contextlib.contextmanager
def _reported(kind: type[Exception], what: str) -> Iterator[None]:
    """Orbax and TensorStore raise errors of many kinds, and pages long. This gives one line."""
    try:
        yield
    except Exception as error:
        raise kind(f"{what}: {' '.join(str(error).split())[:300]}") from error


class Checkpoints:
    """The latest checkpoint of a run. The one before it goes only once a new one is whole."""

    def __init__(self, folder: epath.Path) -> None:
        self._folder = folder
        options = ocp.CheckpointManagerOptions(max_to_keep=1, cleanup_tmp_directories=True)
        self._manager = ocp.CheckpointManager(
            folder.resolve() if is_local(folder) else folder, options=options
        )

    def latest_step(self) -> int | None:
        """The step of the latest checkpoint, or None if there is none."""
        return self._manager.latest_step()

    def save(self, step: int, state: object) -> None:
        """Copies `state` to the host, and writes it in the background. All hosts call this."""
        with _reported(OSError, f"cannot write a checkpoint in {self._folder}"):
            self._manager.wait_until_finished()  # So that there is one copy at a time.
            arrays = to_arrays(state) if jax.process_count() == 1 else by_name(state)
            self._manager.save(step, args=ocp.args.StandardSave(arrays))

    def restore(self, shapes: State) -> State:
        """The latest state, placed as `shapes` says, whatever the devices that saved it."""
        step = self.latest_step()
        source = self._folder / str(step)
        with _reported(InputError, f"the checkpoint {source} is damaged"):
            arrays = self._manager.restore(step, args=ocp.args.StandardRestore(by_name(shapes)))
        return from_arrays(shapes, arrays, source)

    def close(self) -> None:
        """Waits until all is written, and raises if it could not be."""
        with _reported(OSError, f"cannot write a checkpoint in {self._folder}"):
            self._manager.close()
