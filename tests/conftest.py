"""Shared fixtures. Tests run on the CPU, so that they give the same answers everywhere."""

import os
import signal

os.environ["JAX_PLATFORMS"] = "cpu"
# Most of the tests' time is compiling, which this halves.
os.environ["XLA_FLAGS"] = os.environ.get("XLA_FLAGS", "") + " --xla_backend_optimization_level=0"

import pytest

import ldg_jax

# A shell starts background jobs with Ctrl-C ignored, and some tests send one.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def compile_cache(tmp_path_factory):
    """Commands that the tests start share one cache, which is not the user's."""
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(tmp_path_factory.mktemp("compile_cache"))


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    """A finished Hopper run. Tests that change it take a copy."""
    workdir = tmp_path_factory.mktemp("runs") / "tiny café run"
    ldg_jax.train("hopper", preset="tiny", workdir=workdir, progress=False)
    return workdir
