"""Real processes, killed and started again."""

import json
import signal
import subprocess
import sys
import time

import numpy as np

FLAGS = ["--env=hopper", "--preset=tiny", "--steps=16384", "--checkpoint_seconds=0"]


def start(workdir):
    command = [sys.executable, "-m", "ldg_jax", "train", *FLAGS, f"--workdir={workdir}"]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True)


def logged(workdir):
    path = workdir / "metrics.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def saved(workdir):
    return max((int(p.name) for p in workdir.glob("checkpoints/*") if p.name.isdigit()), default=0)


def stop_after_a_new_checkpoint(workdir, number):
    before, process = saved(workdir), start(workdir)
    while saved(workdir) <= before:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)
    process.send_signal(number)
    messages = process.communicate()[1]
    assert not (workdir / "finished.json").exists()
    return process.returncode, messages


def test_a_run_that_is_killed_and_resumed_ends_as_one_left_alone(tmp_path):
    alone, killed = tmp_path / "alone", tmp_path / "killed"
    process = start(alone)
    assert "Warning" not in process.communicate()[1]
    assert process.returncode == 0

    assert stop_after_a_new_checkpoint(killed, signal.SIGKILL)[0] == -signal.SIGKILL
    for number, status in ((signal.SIGTERM, -signal.SIGTERM), (signal.SIGINT, 130)):
        returned, messages = stop_after_a_new_checkpoint(killed, number)
        assert returned == status
        assert "Resuming" in messages
        assert "Traceback" not in messages
        assert saved(killed) == logged(killed)[-1]["step"]
    process = start(killed)
    assert "Finished" in process.communicate()[1]

    weights = [dict(np.load(run / "policy" / "policy.npz")) for run in (alone, killed)]
    np.testing.assert_equal(*weights)
    for line, other in zip(logged(alone), logged(killed), strict=True):
        timed = {"wall_s": 0, "steps_per_s": 0}
        assert line | timed == other | timed
    assert np.all(np.diff([line["wall_s"] for line in logged(killed)]) > 0)
    assert not list(killed.glob("claims/*.json"))
