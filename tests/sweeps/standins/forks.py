"""Runs each `ldg` command on standard input in a fork, which saves importing everything anew.

A command may come with a point at which SIGKILL ends all its processes: a delay after the Nth
change to a file whose path holds some text.
"""

import json
import multiprocessing
import os
import signal
import sys
import threading

import ldg_jax.analysis.report
import ldg_jax.cli.sweep  # noqa: F401
from ldg_jax.cli.main import run
from ldg_jax.sweeps import processes

processes._CONTEXT = multiprocessing.get_context("fork")


def kill_at(text, count, delay):
    def hook(event, arguments):
        nonlocal count
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        changes = writes or event in ("os.rename", "os.mkdir", "os.remove", "shutil.rmtree")
        if changes and text in str(arguments[0]) and (count := count - 1) == 0:
            timer = threading.Timer(delay, os.killpg, (0, signal.SIGKILL))
            timer.start() if delay else timer.run()

    sys.addaudithook(hook)


for line in sys.stdin:
    folder, arguments, point, output = json.loads(line)
    if not (child := os.fork()):
        os.setpgid(0, 0)
        os.chdir(folder)
        if point:
            kill_at(*point)
        with open(output, "w") as sys.stdout:
            code = run(arguments)
        os._exit(code)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
