import json
import os
import pathlib
import shutil
import subprocess
import sys
from subprocess import PIPE

import pytest

STAND_INS = pathlib.Path(__file__).parent / "standins"


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a sweep file in an empty working directory."""
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")

    def written(text):
        pathlib.Path("my sweep.yaml").write_text(text)
        return "my sweep.yaml"

    return written


@pytest.fixture(scope="session")
def offline():
    """What to put before a command so that it has no network, where the system allows that."""
    prefix = ["unshare", "-rn"]
    works = shutil.which("unshare") and not subprocess.run([*prefix, "true"]).returncode
    return prefix if works else []


@pytest.fixture
def cloud(tmp_path):
    """The environment of a process whose `sky` and `uv` are stand-ins."""
    (tmp_path / "buckets").mkdir()
    path = [STAND_INS, pathlib.Path(sys.executable).parent, "/usr/bin", "/bin"]
    return os.environ | {
        "PATH": os.pathsep.join(map(str, path)),
        "STAND_INS": str(STAND_INS),
        "STAND_IN_BUCKETS": str(tmp_path / "buckets"),
    }


@pytest.fixture(scope="session")
def forks(compile_cache, tmp_path_factory):
    """Runs `ldg sweep`, and gives its exit status and the state of each trial."""
    output = tmp_path_factory.mktemp("forks") / "stdout"
    env = os.environ | {"JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    command = [sys.executable, STAND_INS / "forks.py"]
    with subprocess.Popen(command, env=env, stdin=PIPE, stdout=PIPE, text=True) as server:

        def sweep(*arguments, kill_at=None):
            request = [os.getcwd(), ["sweep", *arguments], kill_at, str(output)]
            print(json.dumps(request), file=server.stdin, flush=True)
            code = int(server.stdout.readline())
            return code, [row.split("|")[2].strip() for row in output.read_text().splitlines()[2:]]

        yield sweep
