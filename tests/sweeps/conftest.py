import os
import pathlib
import shutil
import subprocess
import sys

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
