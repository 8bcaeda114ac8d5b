"""The cloud launcher, with stand-ins for `sky`, `uv` and the bucket."""

import importlib.resources
import io
import json
import os
import pathlib
import shlex
import shutil
import subprocess
import sys
import tomllib

import pytest
import yaml

from ldg_jax.cli.main import run

FLAGS = ["--backend=skypilot", "--workdir=gs://stand-in/sweep"]
GRID = "grid: {env: [hopper, ant], seed: [0, 1, 2]}"
MACHINES = {
    "tpu-v4-8": ("tpu-v4-8", "tpu-ubuntu2204-base", 4, False),
    "tpu-v4-16": ("tpu-v4-16", "tpu-ubuntu2204-base", 8, True),
    "tpu-v5e-4": ("tpu-v5litepod-4", "v2-alpha-tpuv5-lite", 4, False),
    "tpu-v5p-32": ("tpu-v5p-32", "v2-alpha-tpuv5", 16, True),
    "tpu-v6e-8": ("tpu-v6e-8", "v2-alpha-tpuv6e", 8, False),
    "tpu-v6e-64": ("tpu-v6e-64", "v2-alpha-tpuv6e", 64, True),
    "H100:8": ("H100:8", None, 8, False),
    "L4": ("L4:1", None, 1, False),
}
PLUGIN = """
from ldg_jax.methods.registry import METHODS
import neighbour

class Mine(METHODS["sac_dr"]):
    pass
"""
SCHEMA_CHECK = """
import socket, sys, yaml

def refuse(*_):
    raise OSError("no network")

socket.socket.connect = socket.socket.connect_ex = socket.getaddrinfo = refuse
import sky

for path in sys.argv[1:]:
    config = yaml.safe_load(open(path))
    task = sky.Task.from_yaml_config(dict(config))
    task.validate_name(), task.validate_run(), task.expand_and_validate_workdir()
    (resources,) = task.resources
    assert (resources.region, resources.zone) == ("us-east5", "us-east5-b")
    assert resources.job_recovery["recover_on_exit_codes"] == [143]
try:
    sky.Task.from_yaml_config(config | {"resources": {"use_spots": True}})
except ValueError:
    print("checked", len(sys.argv) - 1)
"""


@pytest.fixture(autouse=True)
def no_real_sky(cloud, monkeypatch):
    """Hides the real `sky` and the buckets' client, and gives the PATH as it was."""
    monkeypatch.setitem(sys.modules, "gcsfs", None)
    before = os.environ["PATH"]
    monkeypatch.setenv("PATH", cloud["PATH"])
    return before


def dry_run(capsys, file, *flags):
    assert run(["sweep", file, *FLAGS, "--dry-run", *flags]) == 0
    *commands, summary = capsys.readouterr().out.splitlines()
    paths = [pathlib.Path(shlex.split(command)[-1]) for command in commands]
    return paths, [yaml.safe_load(path.read_text()) for path in paths], summary


@pytest.mark.parametrize("accelerator", MACHINES)
def test_each_machine_gets_its_runtime_and_its_jax(write, capsys, accelerator):
    name, runtime, chips, is_pod = MACHINES[accelerator]
    _, tasks, summary = dry_run(capsys, write(GRID), f"--accelerator={accelerator}")
    assert summary == f"6 trials on 2 machines: {name}, spot, {2 * chips} chips in all"
    resources = tasks[1]["resources"]
    assert (resources["accelerators"], resources["use_spot"]) == (name, True)
    assert resources.get("accelerator_args", {}).get("runtime_version") == runtime
    assert ("--distributed" in tasks[1]["run"], "--shard=1/2" in tasks[1]["run"]) == (is_pod, True)
    wanted = pathlib.Path(tasks[1]["workdir"], "ldg_requirements.txt").read_text().splitlines()
    assert ("jax[tpu]" in wanted, "jax[cuda12]" in wanted) == (bool(runtime), not runtime)
    project = tomllib.loads((pathlib.Path(__file__).parents[2] / "pyproject.toml").read_text())
    assert wanted[:-1] == project["project"]["dependencies"]


def test_zone_on_demand_and_the_cap_pass_through(write, capsys):
    flags = ["--accelerator=L4", "--pack=1", "--zone=us-east5-b", "--nospot"]
    assert len(dry_run(capsys, write(GRID), *flags)[1]) == 6
    _, tasks, summary = dry_run(capsys, write(GRID), *flags, "--max-machines=4")
    assert "4 machines: L4:1, on demand" in summary
    resources = tasks[3]["resources"]
    assert (resources["infra"], resources["use_spot"]) == ("gcp/us-east5/us-east5-b", False)


def test_the_users_files_travel_and_nothing_else(write, capsys, monkeypatch):
    kept = ["travelling.py", "neighbour.py", "requirements.txt", "ignored/skies/a.png"]
    kept += ["robots/mine.xml", "ignored/body.xml"]
    left = [".env", "ignored/key.json", "venv/pyvenv.cfg", "runs/old/metrics.jsonl"]
    for path in map(pathlib.Path, kept + left):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(PLUGIN * (path.name == "travelling.py"))
    pathlib.Path(".gitignore").write_text("ignored")
    subprocess.run(["git", "init", "--quiet"], check=True)
    monkeypatch.syspath_prepend(os.getcwd())

    def travelling(text):
        files = dry_run(capsys, write(text), "--accelerator=L4")[1][0]["workdir"]
        return [name for name in kept + left if os.path.exists(f"{files}/{name}")]

    assert travelling(GRID) == []
    assert travelling(f"{GRID}\nmethod: travelling:Mine") == [*kept[:3], kept[4]]
    shift = "eval: {shift: 'background:1,backgrounds:ignored/skies'}"
    assert travelling(f"grid: {{method: [svea]}}\nenv: reach\n{shift}") == kept[2:4]
    pathlib.Path(kept[4]).write_text("<mujoco><include file='../ignored/body.xml'/></mujoco>")
    hopper = importlib.resources.files("gymnasium") / "envs/mujoco/assets/hopper.xml"
    shutil.copy(hopper, kept[5])
    assert travelling("grid: {env: [robots/mine.xml]}") == [kept[2], *kept[4:]]
    outside = write(f"grid: {{env: ['{hopper}']}}")
    assert run(["sweep", outside, *FLAGS, "--accelerator=L4", "--dry-run"]) == 2
    assert "cannot travel" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (GRID, [], "needs an accelerator"),
        (GRID, ["--accelerator=tpu-v3-8"], "unknown TPU"),
        (GRID, ["--accelerator=tpu-v6e-6"], "no TPU v6e of size 6"),
        (GRID, ["--accelerator=L4; ls"], "must be like"),
        (GRID, ["--accelerator=L4", "--zone=$(ls)"], "zone must be like"),
        (GRID, ["--accelerator=L4", "--workdir=here"], "needs a bucket"),
        (GRID, ["--accelerator=L4", "--jobs=2"], "jobs is not for the skypilot"),
        (GRID, ["--accelerator=L4", "--backend=local"], "accelerator is not for the local"),
        (f"{GRID}\nnum_envs: 100", ["--accelerator=tpu-v6e-8"], "4 of 8 chips"),
        (f"{GRID}\nadapt: {{shift: 'mass:2'}}", ["--accelerator=tpu-v6e-16"], "one host"),
        (f"{GRID}\nenv2: 1", ["--accelerator=L4"], "unknown field"),
        (GRID, ["--accelerator=L4"], "nothing was launched"),
    ],
)
def test_nothing_is_rented_on_bad_input_or_without_a_yes(
    write, capsys, monkeypatch, text, flags, message
):
    monkeypatch.setattr("sys.stdin", io.StringIO(""))
    monkeypatch.setattr("ldg_jax.sweeps.skypilot.start", pytest.fail)
    assert run(["sweep", write(text), *FLAGS, *flags]) == 2
    assert message in capsys.readouterr().err


def test_tasks_pass_skypilots_own_schema_check(write, capsys, offline, no_real_sky, tmp_path):
    python = os.environ.get("SKYPILOT_PYTHON")
    if not python and (sky := shutil.which("sky", path=no_real_sky)):
        python = shutil.which("python", path=pathlib.Path(sky).resolve().parent)
    if not python:
        pytest.skip("needs SkyPilot: `make test-skypilot`, or set SKYPILOT_PYTHON")
    for index, accelerator in enumerate(MACHINES):
        flags = [f"--accelerator={accelerator}", "--zone=us-east5-b"]
        shutil.copy(dry_run(capsys, write(GRID), *flags)[0][0], tmp_path / f"{index}.yaml")
    env = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin", "SKYPILOT_DISABLE_USAGE_COLLECTION": "1"}
    command = [*offline, python, "-c", SCHEMA_CHECK, *tmp_path.glob("*.yaml")]
    result = subprocess.run(command, env=env, capture_output=True, text=True)
    assert result.stdout.endswith(f"checked {len(MACHINES)}\n"), result.stderr


def test_a_job_sets_itself_up_and_survives_a_preemption(write, cloud, offline, tmp_path):
    file = write(
        "{env: hopper, preset: tiny, method: 'mine:Mine', checkpoint_seconds: 0, steps: 8192,"
        " grid: {seed: [0, 1]}, eval: {episodes: 2, shift: nominal}, report: {seeds: 0}}"
    )
    pathlib.Path("mine.py").write_text(PLUGIN)
    pathlib.Path("neighbour.py").touch()
    folder = "it's $(touch oops) `touch oops`"
    flags = ["--backend=skypilot", "--accelerator=tpu-v6e-8", f"--workdir=gs://stand-in/{folder}"]
    command = [*offline, sys.executable, "-m", "ldg_jax", "sweep", file, *flags]
    result = subprocess.run(command, env=cloud, input="y\n", capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert len(list(tmp_path.glob("machine*"))) == 2
    assert "Resuming" in result.stderr
    assert not list(tmp_path.rglob("oops"))

    workdir = tmp_path / "buckets" / "stand-in" / folder
    for trial in (workdir / "seed=0", workdir / "seed=1"):
        lines = map(json.loads, (trial / "metrics.jsonl").read_text().splitlines())
        assert [line["step"] for line in lines] == list(range(1024, 8193, 1024))
        assert [path.name for path in trial.glob("checkpoints/*")] == ["8192"]
        assert "ldg-jax" in (trial / "config.yaml").read_text()
        assert all(any(trial.glob(part)) for part in ("finished.json", "eval/*", "tensorboard/*"))
        assert not any(trial.glob("claims/*"))
    assert "mine:Mine" in (workdir / "report" / "report.html").read_text()
