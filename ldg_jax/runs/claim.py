"""Keeps a second process from writing to a run, with no file locks.

A writer puts a file of its own in `claims/`, and then looks for others. Of two writers, at least
one therefore sees the other.
"""

import contextlib
import json
import os
import socket
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator

import psutil
from etils import epath

from ldg_jax.errors import InputError
from ldg_jax.files import is_local, write_whole

EXPIRY_SECONDS = 120.0
"""How long after its last renewal the claim of another machine stands."""
_RENEWAL_SECONDS = 20.0
_RACE_SECONDS = 2.0
_POLL_SECONDS = 1.0


def _machine() -> str:
    """Names the set of processes that this one can see. Containers may share a host name."""
    namespace = "/proc/self/ns/pid"
    return f"{socket.gethostname()} {os.readlink(namespace) if os.path.exists(namespace) else ''}"


def _is_live(holder: dict) -> bool:
    if holder["machine"] != _machine():
        return time.time() - holder["renewed"] < EXPIRY_SECONDS
    try:
        process = psutil.Process(holder["pid"])
        # A process that began after the claim was made has only inherited the number.
        return process.status() != psutil.STATUS_ZOMBIE and (
            process.create_time() < holder["since"] + _RACE_SECONDS
        )
    except psutil.NoSuchProcess:
        return False


def _rivals(folder: epath.Path, own: str = "") -> list[dict]:
    """The live claims, other than the one named `own`. Dead ones are removed."""
    rivals = []
    for path in folder.glob("*.json"):
        if path.name != own:
            with contextlib.suppress(FileNotFoundError):
                holder = json.loads(path.read_bytes())
                if _is_live(holder):
                    rivals.append(holder)
                else:
                    path.unlink(missing_ok=True)
    return rivals


def wait_for_expiry(folder: epath.Path) -> None:
    """Waits out the claims that a preempted machine left. A renewal shows that it is alive."""

    def renewals() -> set[float]:
        return {rival["renewed"] for rival in _rivals(folder) if rival["machine"] != _machine()}

    if first := renewals():
        print(f"Waiting for another machine's claim on {folder.parent} to end", file=sys.stderr)
        while (now := renewals()) and now <= first:
            time.sleep(_POLL_SECONDS)


@contextlib.contextmanager
def claim(folder: epath.Path) -> Iterator[Callable[[], None]]:
    """Holds the run whose claims are in `folder`. Yields a check that it is still held."""
    own = folder / f"{uuid.uuid4().hex}.json"
    holder = {"machine": _machine(), "pid": os.getpid(), "since": time.time()}
    released = threading.Event()
    renewed = 0.0

    def write() -> None:
        nonlocal renewed
        now = time.time()
        write_whole(own, json.dumps(holder | {"renewed": now}).encode())
        renewed = now

    def renew() -> None:
        while not released.wait(_RENEWAL_SECONDS):
            with contextlib.suppress(Exception):  # The next renewal comes long before expiry.
                if own.exists():
                    write()

    def check() -> None:
        # Asking a bucket takes time, and nobody takes over a claim that is far from expiry.
        fresh = not is_local(own) and time.time() - renewed < EXPIRY_SECONDS / 2
        if not fresh and not own.exists():
            raise InputError(f"another process has taken over {folder.parent}")

    write()
    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        # If two start together, the later one leaves at once, and the earlier waits for that.
        deadline = time.monotonic() + _RACE_SECONDS
        while rivals := _rivals(folder, own.name):
            first = min(rivals, key=lambda rival: rival["since"])
            if first["since"] <= holder["since"] or time.monotonic() > deadline:
                host = first["machine"].split()[0]
                raise InputError(f"{folder.parent} is in use by process {first['pid']} on {host}")
            time.sleep(0.05)
        yield check
    finally:
        released.set()
        renewer.join()
        own.unlink(missing_ok=True)
