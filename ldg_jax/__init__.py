"""Robot policies that keep working when the world changes."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ldg_jax.adaptation.run import adapt
    from ldg_jax.envs.make import make_env
    from ldg_jax.envs.shifts import Shift
    from ldg_jax.errors import InputError
    from ldg_jax.evaluation.suite import evaluate
    from ldg_jax.export.onnx_file import export_onnx
    from ldg_jax.export.video import render
    from ldg_jax.policy.storage import load_policy
    from ldg_jax.training.run import train

__all__ = [
    "InputError",
    "Shift",
    "adapt",
    "evaluate",
    "export_onnx",
    "load_policy",
    "make_env",
    "render",
    "train",
]

# Names load on first use, so that importing the package, and `ldg --help`, do not import JAX.
_HOMES = {
    "InputError": "errors",
    "Shift": "envs.shifts",
    "adapt": "adaptation.run",
    "evaluate": "evaluation.suite",
    "export_onnx": "export.onnx_file",
    "render": "export.video",
    "load_policy": "policy.storage",
    "make_env": "envs.make",
    "train": "training.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ldg_jax' has no attribute {name!r}")
    return getattr(importlib.import_module(f"ldg_jax.{_HOMES[name]}"), name)
