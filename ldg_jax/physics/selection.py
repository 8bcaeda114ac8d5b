"""Picks and builds an engine."""

import importlib.util

import jax
import mujoco

from ldg_jax.errors import missing_extra
from ldg_jax.physics.engine import Engine
from ldg_jax.physics.native import NativeEngine

ENGINES = ("native", "mjx", "warp")


def resolve_engine(name: str, backend: str) -> str:
    """The engine that `auto` stands for on a JAX backend; any other name as it is."""
    if name != "auto":
        return name
    return "native" if backend == "cpu" else "mjx"


def make_engine(
    name: str, model: mujoco.MjModel, substeps: int, derived: tuple[str, ...]
) -> Engine:
    """An engine that takes `substeps` physics steps a call and returns the `derived` fields."""
    name = resolve_engine(name, jax.default_backend())
    if name == "native":
        return NativeEngine(model, substeps, derived)
    if name == "warp" and importlib.util.find_spec("warp") is None:
        raise missing_extra("the warp engine", "warp")
    from ldg_jax.physics.mjx import MjxEngine  # Slow to import, and not needed on a CPU.

    return MjxEngine(model, substeps, derived, impl="warp" if name == "warp" else "jax")
