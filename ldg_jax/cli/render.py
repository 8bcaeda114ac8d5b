"""`ldg render`."""

import dataclasses
from typing import Any

from ldg_jax.cli.command import Command
from ldg_jax.export.video import RenderConfig, render
from ldg_jax.settings import setting


@dataclasses.dataclass(frozen=True)
class _What:
    output: str = setting("policy.mp4", "The file to write: .mp4 or .gif.")
    shift: str | None = setting(
        None,
        "A shift as for `ldg eval`, such as dead_motor:0, or several to stand side by side. "
        "none: nominal, or the shift that a policy was adapted to.",
    )


def _render(*runs: str, shift: str | None = None, **flags: Any) -> None:
    film = render(*runs, shift=shift or None, **flags)
    for take in film.takes:
        note = " (meshes are drawn as primitives)" * take.has_stand_ins
        print(f"{take.name}, {take.shift}: {take.total_reward:z,.0f} in {take.steps} steps{note}")
    print(f"Saved {film.path} ({film.frames} frames)")


COMMAND = Command(
    "render",
    "Films the policy of each RUN, a run directory or pretrained:ENV, side by side.",
    _render,
    (_What, RenderConfig),
    ("RUN...",),
)
