"""Calls a function in a process of its own, so that a crash ends nothing else."""

import contextlib
import multiprocessing.connection
import os
import signal
import threading
import traceback
from collections.abc import Callable
from typing import Any, TypeVar

import jax

from ldg_jax.errors import InputError, TrainingDiverged

Result = TypeVar("Result")

FAILURES = (InputError, TrainingDiverged, OSError)
"""What `call` raises when the function fails. A crash is a `ChildProcessError`."""

_CONTEXT: Any = multiprocessing.get_context("spawn")  # A fork loses JAX's and gcsfs's threads.
_REAPING = threading.Lock()  # Starting a process also reaps others, and may take their status.


class Stopped(Exception):
    """A signal has come, and the process has saved and ended."""


def call(
    function: Callable[..., Result], *arguments: Any, signals: list[int], on_cpu: bool = False
) -> Result:
    """`function(*arguments)`. Once there is something in `signals`, it gets SIGTERM."""
    if signals:
        raise Stopped
    receiver, sender = _CONTEXT.Pipe(duplex=False)
    child = _CONTEXT.Process(target=_serve, args=(sender, function, arguments, on_cpu))
    with _REAPING, sender:
        child.start()
    result, error = None, None
    with receiver:
        while not receiver.poll(0.1):
            if signals:
                child.terminate()
                break
        try:
            result, error = receiver.recv()
        except EOFError:
            error = EOFError()
    multiprocessing.connection.wait([child.sentinel])
    with _REAPING:
        child.join()
    if child.exitcode == -signal.SIGTERM:  # A preemption may reach the child first, or only it.
        signals.append(signal.SIGTERM)
    if signals:
        raise Stopped
    if isinstance(error, EOFError):
        code = child.exitcode
        raise ChildProcessError(f"exit status {code}" if code >= 0 else signal.strsignal(-code))
    if error:
        raise error
    return result  # type: ignore[return-value]


def _serve(sender: Any, function: Callable[..., Any], arguments: tuple, on_cpu: bool) -> None:
    os.dup2(2, 1)  # Standard output is for the sweep's summary.
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    if on_cpu:
        jax.config.update("jax_platforms", "cpu")
    with contextlib.suppress(KeyboardInterrupt, BrokenPipeError):
        try:
            outcome = function(*arguments), None
        except Exception as error:
            kind = next((kind for kind in FAILURES if isinstance(error, kind)), None)
            if kind is None:
                traceback.print_exc()
            sender.send((None, kind(str(error)) if kind else ChildProcessError(repr(error))))
        else:
            sender.send(outcome)


def _stop_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
