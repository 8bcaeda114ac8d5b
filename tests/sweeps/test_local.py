"""Sweeps on this machine. All train the same two programs, which the compile cache then holds."""

import json
import os
import pathlib
import random
import shutil
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
from etils import epath

from ldg_jax import load_policy
from ldg_jax.cli.main import run
from ldg_jax.errors import TrainingDiverged
from ldg_jax.runs.claim import claim
from ldg_jax.sweeps import processes, steps
from ldg_jax.sweeps.trial import Trial

SWEEP = """
env: hopper
preset: tiny
method: sac_dr
steps: 8192
checkpoint_seconds: 0
grid: {seed: [0, 1]}
eval: {episodes: 2, shift: nominal}
report: {seeds: 0}
"""
WORKDIR = pathlib.Path("runs/my sweep")
TRIALS = [WORKDIR / "seed=0", WORKDIR / "seed=1"]


def logged(trial):
    path = trial / "metrics.jsonl"
    lines = path.read_text().splitlines() if path.exists() else []
    return [json.loads(line)["step"] for line in lines]


def saved(trial):
    return max((int(p.name) for p in trial.glob("checkpoints/*") if p.name.isdigit()), default=0)


def written():
    return {path: path.stat().st_mtime_ns for path in WORKDIR.rglob("*") if path.is_file()}


def test_a_sweep_killed_twenty_times_finishes_with_every_trial_whole(write, forks):
    file, rng = write(SWEEP), random.Random(0)
    points = [("claims", 2, 0), ("config.yaml", 2, 0), ("config.yaml", 3, 0)]
    for text in rng.sample(["checkpoints"] * 9 + ["metrics.jsonl", "policy.npz"] * 2, 13):
        count = rng.randint(1, 30 if text == "checkpoints" else 4)
        points.append((text, count, rng.uniform(0, 0.02)))
    points += [("finished.json", 2, 0), ("/eval", 3, 0), ("/eval", 5, 0), ("/report/", 3, 0)]
    assert len(points) == 20

    before, half_written = [0, 0], 0
    for point in points:
        assert forks(file, kill_at=point)[0] == -signal.SIGKILL, point
        now = list(map(saved, TRIALS))
        assert np.all(np.greater_equal(now, before))
        for trial, step in zip(TRIALS, now, strict=True):
            assert logged(trial) == list(range(1024, 1 + max([step, *logged(trial)]), 1024))
        before = now
        half_written += any(WORKDIR.glob("*/checkpoints/*tmp*"))
    assert half_written >= 3

    assert forks(file) == (0, ["done", "done"])
    for trial in TRIALS:
        assert (logged(trial), saved(trial)) == (list(range(1024, 8193, 1024)), 8192)
        assert json.loads(np.load(trial / "policy/policy.npz")["about"].tobytes())["step"] == 8192
        (result,) = trial.glob("eval/*.json")
        assert len(json.loads(result.read_text())["cells"][0]["returns"]) == 2
        assert not list(trial.glob("claims/*.json"))
    assert "2 runs." in (WORKDIR / "report/report.html").read_text()
    files = written()
    assert forks(file) == (0, ["done", "done"])
    assert written() == files


def test_a_failed_trial_stops_no_other_and_the_last_shard_reports(write, forks):
    file = write(SWEEP.replace("[0, 1]", "[0, 1, 2, 3]"))
    assert forks(file, "--status") == (0, ["waiting"] * 4)
    (WORKDIR / "seed=0").mkdir(parents=True)
    (WORKDIR / "seed=0/tensorboard").touch()

    code, states = forks(file, "--shard=0/2")
    assert (code, states[1]) == (1, "done")
    assert "seed=0/tensorboard" in states[0]
    assert forks(file, "--status") == (1, [states[0], "waiting", "done", "waiting"])
    assert not (WORKDIR / "report").exists()
    assert forks(file, "--shard=1/2", "--jobs=2") == (0, ["done", "done"])
    assert "4 runs, with 1 incomplete" in (WORKDIR / "report/report.html").read_text()

    (WORKDIR / "seed=0/tensorboard").unlink()
    write(SWEEP.replace("[0, 1]", "[0, 2]").replace("{seeds: 0}", "false"))
    assert forks(file) == (0, ["done", "done"])


@pytest.mark.parametrize(
    ("error", "cause", "most_calls"),
    [
        (TrainingDiverged("in {}/seed=1 after step 8"), "training diverged", 2),
        (TrainingDiverged("in {}/seed=1/teacher after step 8"), "training diverged", 2),
        (ChildProcessError("Killed"), "Killed", 9),
    ],
)
def test_a_failure_is_traced_to_its_trial(tmp_path, error, cause, most_calls):
    trials, calls, through = [Trial(f"seed={seed}", {}) for seed in range(12)], [], []

    def step(pack, workdir):
        calls.append(pack)
        if trials[1] in pack:
            raise type(error)(str(error).format(workdir))
        through.extend(pack)

    failures = steps.isolating(step, trials, epath.Path(tmp_path), ["waiting"], processes.FAILURES)
    assert failures == {"seed=1": cause}
    assert through == trials[:1] + trials[2:]
    assert len(calls) <= most_calls


def test_a_crash_is_an_error_and_sigterm_stops_the_sweep():
    with pytest.raises(ChildProcessError, match="Killed"):
        processes.call(signal.raise_signal, signal.SIGKILL, signals=[])
    signals = []
    with pytest.raises(processes.Stopped):
        processes.call(signal.raise_signal, signal.SIGTERM, signals=signals)
    assert signals == [signal.SIGTERM]


def test_an_adaptation_is_a_run_beside_its_source(write, tiny_run, monkeypatch, capsys):
    def in_this_process(function, *arguments, **_):
        return function(*arguments)

    monkeypatch.setattr(processes, "call", in_this_process)
    trained = shutil.copytree(tiny_run, WORKDIR / "seed=0")
    (WORKDIR / "seed=1").write_text("in the way")
    text = """{preset: tiny, env: hopper, grid: {seed: [0, 1]}, eval: false, report: false,
        adapt: {preset: tiny, max_action_gap: 0, episodes: 8, shift: 'sensor_gain:0.3'}}"""
    assert run(["sweep", write(text)]) == 1
    rows = [row.split("|")[1:-1] for row in capsys.readouterr().out.splitlines()[2:]]
    verdict = json.loads((WORKDIR / "seed=0,adapt/finished.json").read_text())
    assert (rows[2][1].strip(), rows[2][4].strip()) == ("done", f"{verdict['adapted_return']:,.0f}")
    assert "the trial that it adapts has failed" in rows[3][1]
    assert load_policy(WORKDIR / "seed=0,adapt").fields["adapted_from"] == str(trained)
    assert run(["sweep", write(text.replace("0.3", "0.2")), "--status"]) == 1
    assert "an adaptation with shift sensor_gain:0.3" in capsys.readouterr().out


def test_of_two_hosts_only_the_leader_answers_for_failures(write, tiny_run):
    file = write("{preset: tiny, grid: {seed: [0, 1]}, eval: false, report: false}")
    shutil.copytree(tiny_run, TRIALS[0])
    shutil.copytree(tiny_run, TRIALS[1], ignore=shutil.ignore_patterns("finished.json"))
    config = TRIALS[1] / "config.yaml"
    config.write_text(config.read_text().replace("seed: 0", "seed: 1"))
    with socket.create_server(("127.0.0.1", 0)) as free:
        flags = [f"--coordinator=127.0.0.1:{free.getsockname()[1]}", "--num_processes=2"]
    command = [sys.executable, "-m", "ldg_jax", "sweep", file, *flags]
    with claim(epath.Path(TRIALS[1], "claims")):
        hosts = [
            subprocess.Popen([*command, f"--process_id={i}"], stdout=subprocess.PIPE, text=True)
            for i in range(2)
        ]
        tables = [host.communicate(timeout=280)[0] for host in hosts]
    assert [host.returncode for host in hosts] == [1, 0]
    assert f"in use by process {os.getpid()}" in tables[0]
    assert tables[1] == ""


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGTERM])
def test_the_slurm_script_waits_for_the_save_and_requeues_at_its_time_limit(tmp_path, number):
    scripts = {
        "ldg": "trap 'sleep 0.2; touch saved; exit 143' TERM\nprintf '%s\\n' \"$@\" >arguments\n"
        "for _ in $(seq 600); do sleep 0.05; done",
        "scontrol": 'test -e saved && echo "$@" >requeued',
    }
    for name, text in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{text}\n")
        (tmp_path / name).chmod(0o755)
    array = {"JOB_ID": "70", "TASK_ID": "3", "TASK_MIN": "1", "TASK_COUNT": "4"}
    env = {f"SLURM_ARRAY_{name}": value for name, value in array.items()}
    env |= {"PATH": f"{tmp_path}:/usr/bin:/bin", "LDG": "ldg"}
    script = pathlib.Path(__file__).parents[2] / "experiments/slurm.sbatch"
    with subprocess.Popen(["bash", script, "my sweep.yaml"], cwd=tmp_path, env=env) as job:
        while not (tmp_path / "arguments").exists():
            assert job.poll() is None
            time.sleep(0.05)
        job.send_signal(number)
    assert (job.returncode, (tmp_path / "saved").exists()) == (143, True)
    assert (tmp_path / "arguments").read_text() == "sweep\nmy sweep.yaml\n--shard=2/4\n"
    requeued = [path.read_text() for path in tmp_path.glob("requeued")]
    assert requeued == ["requeue 70_3\n"] * (number == signal.SIGUSR1)
