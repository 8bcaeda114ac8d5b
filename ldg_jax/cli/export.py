"""`ldg export`."""

import dataclasses
from typing import Any

from ldg_jax.cli.command import Command
from ldg_jax.export.onnx_file import CHECKED_STEPS, export_onnx
from ldg_jax.settings import setting


@dataclasses.dataclass(frozen=True)
class _Where:
    output: str = setting("policy.onnx", "The file to write.")


def _export(run: str, **flags: Any) -> None:
    path, size, error = export_onnx(run, **flags)
    print(f"Within {error:.1e} of JAX over {CHECKED_STEPS} steps in closed loop")
    print(f"Saved {path} ({size / 1e3:,.0f} kB)")


COMMAND = Command(
    "export",
    "Writes the policy of RUN, a run directory or pretrained:ENV, as one ONNX file.",
    _export,
    (_Where,),
    ("RUN",),
)
