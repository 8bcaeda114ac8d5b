"""Many runs in one program, and one run on many devices. `on_eight_devices.py` has the checks."""

import json
import os
import pathlib
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest

import ldg_jax
from ldg_jax.errors import TrainingDiverged
from ldg_jax.training.config import program_key
from ldg_jax.training.presets import resolve
from ldg_jax.training.program import device_grid
from ldg_jax.training.run import train_many

TINY = {"env": "hopper", "preset": "tiny"}


def with_devices(count):
    return os.environ | {"JAX_NUM_CPU_DEVICES": str(count)}


def weights(run):
    arrays = dict(np.load(run / "policy" / "policy.npz"))
    del arrays["about"]
    return arrays


def logged(run):
    path = run / "metrics.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def test_eight_devices():
    script = pathlib.Path(__file__).with_name("on_eight_devices.py")
    done = subprocess.run(
        [sys.executable, script], env=with_devices(8), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.split() == ["gradients", "collectives", "tpu", "adaptation"]


def test_a_vmapped_run_matches_itself_alone_and_outlives_one_that_diverges(tmp_path):
    # Eigenvectors of nearly equal eigenvalues magnify rounding, so SOAP is compared on its own.
    short = TINY | {"method": "sac_dr", "steps": 768, "optimizer": "adam"}
    own = [{"seed": 1}, {"seed": 2, "learning_rate": 2e-3}, {"seed": 3, "reward_scale": 1e38}]
    assert len({program_key(resolve(short | each)) for each in own}) == 1
    assert program_key(resolve(short)) != program_key(resolve(short | {"n_step": 2}))
    with pytest.raises(TrainingDiverged, match="2 after step 0"):
        train_many(
            [(tmp_path / str(i), short | each) for i, each in enumerate(own)], progress=False
        )
    ldg_jax.train(workdir=tmp_path / "alone", progress=False, **short | own[1])
    alone, together, other = (weights(tmp_path / name) for name in ("alone", "1", "0"))
    for name, array in alone.items():
        np.testing.assert_allclose(together[name], array, atol=2e-4, rtol=1e-3, err_msg=name)
    assert any(np.abs(other[name] - array).max() > 0.01 for name, array in alone.items())
    assert [(tmp_path / name / "finished.json").exists() for name in "012"] == [True, True, False]


@pytest.mark.parametrize(
    ("runs", "devices", "num_envs", "grid"),
    [
        (1, 8, 128, (1, 8)),
        (8, 8, 128, (8, 1)),
        (6, 8, 128, (2, 4)),
        (1, 8, 6, (1, 2)),
        (3, 1, 8, (1, 1)),
    ],
)
def test_devices_are_shared_out(runs, devices, num_envs, grid):
    assert device_grid(resolve({"num_envs": num_envs}), runs, devices) == grid


def test_two_hosts_train_are_killed_and_resume_on_another_device_count(tmp_path):
    def start():
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            address = f"127.0.0.1:{probe.getsockname()[1]}"
        command = [sys.executable, "-m", "ldg_jax", "train", "--env=hopper", "--preset=tiny"]
        command += ["--steps=30720", "--checkpoint_seconds=0", f"--workdir={tmp_path}"]
        command += [f"--coordinator={address}", "--num_processes=2"]
        return [
            subprocess.Popen([*command, f"--process_id={i}"], stderr=subprocess.PIPE, text=True)
            for i in range(2)
        ]

    def saved():
        return max(
            (int(p.name) for p in tmp_path.glob("checkpoints/*") if p.name.isdigit()), default=0
        )

    def stopped(number, victims):
        before, hosts = saved(), start()
        try:
            while saved() <= before:
                assert all(host.poll() is None for host in hosts), [h.stderr.read() for h in hosts]
                time.sleep(0.01)
            for victim in victims:
                hosts[victim].send_signal(number)
            return [host.communicate(timeout=300)[1] for host in hosts]
        finally:
            for host in hosts:
                host.kill()

    stopped(signal.SIGKILL, (0, 1))
    lead, other = stopped(signal.SIGTERM, (1,))
    assert "Resuming" in lead
    assert "(2 of 2 devices)" in lead
    assert "Stopped at step" in lead
    assert "Resuming" not in other
    assert saved() == logged(tmp_path)[-1]["step"] < 30720

    ldg_jax.train(workdir=tmp_path, progress=False)
    assert [line["step"] for line in logged(tmp_path)] == list(range(1024, 30721, 1024))
