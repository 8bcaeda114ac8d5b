"""The layering of docs/architecture.md, and the docs' own examples."""

import ast
import pathlib
import re
import subprocess
import sys

import pytest

from ldg_jax import settings
from ldg_jax.training.config import TrainConfig

ROOT = pathlib.Path(__file__).parents[1]
LAYERS = [
    {"__init__", "__main__"},
    {"cli"},
    {"sweeps", "bench"},
    {"analysis", "export"},
    {"training", "adaptation", "evaluation"},
    {"policy"},
    {"runs"},
    {"methods"},
    {"losses", "networks", "replay"},
    {"envs"},
    {"vision"},
    {"physics"},
    {"settings", "errors", "files", "parallel", "plugins"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_imports_point_down():
    for path in (ROOT / "ldg_jax").rglob("*.py"):
        own = path.relative_to(ROOT / "ldg_jax").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("ldg_jax."):
                assert DEPTH[node.module.split(".")[1]] >= DEPTH[own], f"{path}: {node.module}"


def test_training_on_the_native_engine_does_not_import_mjx():
    check = "import sys, ldg_jax.cli.train; sys.exit('mujoco.mjx' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_config_fields_have_unique_names():
    def count(config):
        values = [v for v in vars(config).values() if not isinstance(v, dict)]
        return sum(count(v) if hasattr(v, "__dataclass_fields__") else 1 for v in values)

    assert count(TrainConfig()) == len(settings.declared(TrainConfig))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_python_examples_run(page, tmp_path, monkeypatch):
    text = page.read_text()
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    monkeypatch.chdir(tmp_path)
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(example, {})
