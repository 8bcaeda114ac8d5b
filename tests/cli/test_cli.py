import json
import pathlib
import shutil
import subprocess
import sys

import pytest

from ldg_jax import settings
from ldg_jax.cli.main import run
from ldg_jax.runs.directory import read_fields
from ldg_jax.training.config import TrainConfig
from ldg_jax.training.hosts import HostsConfig

ROOT = pathlib.Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("trian", "did you mean 'train'"),
        ("train --env=antt", "unknown env 'antt': did you mean 'ant'"),
        ("train --method=lgd", "unknown method 'lgd'"),
        ("train --batchsize=8", "unknown field 'batchsize': did you mean 'batch_size'"),
        ("train --steps=-5", "steps must be at least 1"),
        ("train --steps=1.5", "steps must be a whole number"),
        ("train --steps", "Missing value"),
        ("train --learning_rate=nan", "learning_rate must be a number"),
        ("train --discount=1.5", "discount must be at most 1"),
        ("train --mass_range=2,1", "mass_range must be one value or LOW,HIGH"),
        ("train --batch_size=255", "not a multiple of group_size"),
        ("train --kernels=5,5", "differ in length"),
        ("train --ankle_limit", "ankle_limit is for walker2d"),
        ("train --replay_size=100", "too small"),
        ("train --steps=100 --warmup_steps=1000", "before any update"),
        ("train --num_envs=1e9", "num_envs must be at most"),
        ("train --replay_size=2e9 --steps=1e10", "GB of host memory"),
        ("train --config=absent.yaml", "cannot read absent.yaml"),
        ("train ant", "but got ant"),
        ("eval", "usage: ldg eval RUN"),
        ("eval nowhere", "there is no run at nowhere"),
        ("eval .", "holds no policy"),
        ("eval pretrained:aunt", "did you mean 'ant'"),
        ("eval pretrained:ant --shift=mas:2", "did you mean 'mass'"),
        ("eval pretrained:ant --shift=mass", "a shift is NAME:VALUE"),
        ("eval pretrained:ant --shift=mass:0", "mass must be more than 0"),
        ("eval pretrained:ant --shift=dead_motor:8", "motors 0 to 7"),
        ("eval pretrained:ant --referee=gymnasium --profile=fast", "its own simulator"),
        ("bench --only=steping", "did you mean 'stepping'"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(
    arguments, message, capsys, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    assert run(arguments.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_config_files_read_as_people_save_them(tmp_path, encoding):
    text = "# réglages\r\nenv: HalfCheetah\r\nsteps: 1e6\r\nreplay_size: 1_000_000\r\n"
    text += "learning_rate: 3e-4\r\nkernels: [8, 5, 5]\r\nlatent_norm: no\r\nmass_range: 1\r\n"
    (tmp_path / "my config.yaml").write_bytes(text.encode(encoding))
    assert settings.parse(TrainConfig, read_fields(tmp_path / "my config.yaml")) == {
        "env": "halfcheetah",
        "steps": 10**6,
        "replay_size": 10**6,
        "learning_rate": 0.0003,
        "kernels": (8, 5, 5),
        "latent_norm": False,
        "mass_range": (1.0,),
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nseed: 2", "'seed' is given twice, on line 2"),
        ("sead: 1", "did you mean 'seed'"),
        ("- seed", "must hold `name: value` lines"),
        ("seed: [", "not valid YAML"),
        ("seed: !!python/name:os.getpid", "not valid YAML"),
    ],
)
def test_a_bad_config_file_names_its_fault(tmp_path, text, message, capsys):
    (tmp_path / "bad.yaml").write_text(text)
    assert run(["train", f"--config={tmp_path / 'bad.yaml'}", f"--workdir={tmp_path / 'run'}"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_help_lists_every_field_and_no_librarys_flags(capsys):
    assert run(["train", "--help"]) == 0
    listed = {
        line[4:].split("=")[0]
        for line in capsys.readouterr().out.splitlines()
        if line[:4] == "  --"
    }
    assert listed == {
        "workdir",
        "config",
        "seeds",
        *settings.declared(TrainConfig),
        *settings.declared(HostsConfig),
    }


def test_importing_is_silent_and_help_does_not_load_jax():
    code = "import sys, ldg_jax.cli.main; assert 'jax' not in sys.modules"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    assert done.stdout == done.stderr == b""


def test_eval_prints_a_table_and_keeps_each_result(tiny_run, tmp_path, capsys):
    workdir = shutil.copytree(tiny_run, tmp_path / "run")
    assert run(["eval", str(workdir), "--episodes=3"]) == 0
    assert "3,239" in capsys.readouterr().out
    assert (
        run(["eval", str(workdir), "--episodes=3", "--shift=dead_motor:each;mass:1/2,delay:1"]) == 0
    )
    saved = [json.loads(path.read_text()) for path in workdir.glob("eval/*.json")]
    assert sorted([cell["name"] for cell in result["cells"]] for result in saved) == [
        ["ID", "low", "1.0x", "high", "varying", "failure"],
        ["dead_motor:0", "dead_motor:1", "dead_motor:2", "delay:1", "mass:2,delay:1"],
    ]


def test_a_flags_path_may_start_at_home_and_its_name_may_have_hyphens(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    flags = ["--shift=mass:30", "--episodes=2", "--output=~/scores.json"]
    assert run(["eval", "pretrained:hopper", *flags]) == 0
    assert [path.name for path in tmp_path.iterdir()] == ["scores.json"]
    assert run(["train", "--num-envs=0"]) == 2
    assert "num_envs must be at least 1" in capsys.readouterr().err


def test_make_passes_its_variables_as_text_and_ignores_the_environments():
    def command(*variables, **environment):
        arguments = ["make", "--dry-run", "--old-file=.venv/installed", "train", *variables]
        path = {"PATH": "/usr/bin:/bin:/usr/local/bin"}
        done = subprocess.run(
            arguments, cwd=ROOT, env=path | environment, capture_output=True, text=True, check=True
        )
        echo = done.stdout.replace(".venv/bin/ldg", "printf '%s\\n'")
        return subprocess.run(
            ["sh", "-c", echo], capture_output=True, text=True
        ).stdout.splitlines()

    assert command("ENV=hopper", "SEED=2", "WORKDIR=it's my $run", "ARGS=--steps=5") == [
        "train", "--env=hopper", "--seed=2", "--workdir=it's my $run", "--steps=5",
    ]  # fmt: skip
    assert command(ENV="/etc/profile", SEED="7") == ["train"]
