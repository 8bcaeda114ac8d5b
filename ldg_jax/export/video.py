"""Films policies, with no display and no OpenGL."""

import dataclasses
import functools
import math
import os
from typing import Any, NamedTuple

import numpy as np
from etils import epath

from ldg_jax import settings
from ldg_jax.errors import InputError
from ldg_jax.evaluation.suite import Shifts
from ldg_jax.export.encoding import encoder_for
from ldg_jax.export.episode import chosen_shifts, record
from ldg_jax.export.target import checked_output
from ldg_jax.files import write_whole
from ldg_jax.policy.policy import Policy
from ldg_jax.policy.storage import load_policy
from ldg_jax.settings import setting

_MOST_PANELS = 4
_LAST_LOOK = 1.0
"""Seconds for which the film goes on after every robot has fallen."""


@dataclasses.dataclass(frozen=True)
class RenderConfig:
    """How a film is shot."""

    seconds: float | None = setting(
        None,
        "The film's length, at most one episode. none: 15, or until 5 after a motor dies.",
        above=0,
    )
    fps: int = setting(20, "Frames a second. Films play in real time.", low=1, high=50)
    height: int = setting(288, "Of the robot's picture, in pixels.", low=64, high=1080)
    camera: str | None = setting(
        None,
        "A camera of the model, by name or number, or -1 to follow the robot. none: the first one "
        "for a task with pixels, and otherwise -1.",
    )
    seed: int = setting(0, "Seeds the physics and the reset.", low=0, high=2**31 - 1)


class Take(NamedTuple):
    """One episode of a film."""

    name: str
    shift: str
    steps: int
    total_reward: float
    has_stand_ins: bool
    """Whether primitives were drawn in place of meshes."""


class Film(NamedTuple):
    """A file that was written."""

    path: epath.Path
    frames: int
    takes: list[Take]


def render(
    *runs: epath.PathLike | Policy,
    output: epath.PathLike = "policy.mp4",
    shift: Shifts | None = None,
    **options: Any,
) -> Film:
    """Films one episode of each run under each shift, side by side.

    Args:
      *runs: policies, or anything that `load_policy` takes.
      output: an `.mp4` or `.gif` file.
      shift: as for `evaluate`. By default none, or the one that a policy was adapted to.
      **options: the fields of `RenderConfig`.
    """
    from ldg_jax.export.panel import Panel  # Matplotlib and MJX are slow to import.
    from ldg_jax.export.scenery import Scenery

    config, path = settings.build(RenderConfig, options), checked_output(output, (".mp4", ".gif"))
    encode = encoder_for(path.suffix)
    cast = [
        (name, policy, one)
        for name, policy in map(_named, runs)
        for one in chosen_shifts(policy, shift)
    ]
    if not 1 <= len(cast) <= _MOST_PANELS:
        raise InputError(f"a film shows 1 to {_MOST_PANELS} runs and shifts, not {len(cast)}")
    height, width = config.height // 2 * 2, config.height * 2 // 3 * 2  # H.264 needs even sizes.
    scenery_of = functools.cache(lambda task: Scenery(task, config.camera, (height, width)))
    sceneries = [scenery_of(policy.agent.task) for _, policy, _ in cast]

    periods = [policy.agent.task.control_period * policy.action_repeat for _, policy, _ in cast]
    failures = [one.scored_from * period for (*_, one), period in zip(cast, periods, strict=True)]
    seconds = config.seconds or max(15, max(failures) + 5)
    reels, lengths = [], []
    for (_, policy, one), period in zip(cast, periods, strict=True):
        steps = math.ceil(min(seconds / period, policy.agent.task.episode_steps))
        reels.append(played := record(policy, one, steps, config.seed))
        fell = played.terminated[-1] or played.diverged[-1]
        lengths.append(len(played.reward) * period + _LAST_LOOK * bool(fell))
    seconds = min(seconds, max(lengths))

    alone, panels, takes = len(cast) == 1, [], []
    side = width, height if alone else height // 3 * 2
    for (name, _, one), played, scenery, period in zip(
        cast, reels, sceneries, periods, strict=True
    ):
        panels.append(Panel(name, one, played, scenery, period, seconds, side))
        total = float(played.reward.sum())
        takes.append(Take(name, str(one), len(played.reward), total, scenery.has_stand_ins))

    def frame(index: int) -> np.ndarray:
        parts = (panel.pictures(index / config.fps) for panel in panels)
        return np.hstack([np.concatenate(pair, axis=int(alone)) for pair in parts])

    count = max(1, round(seconds * config.fps))
    write_whole(path, encode(frame, count, config.fps))
    return Film(path, count, takes)


def _named(run: epath.PathLike | Policy) -> tuple[str, Policy]:
    if isinstance(run, Policy):
        return f"{run.method} on {run.env}", run
    return os.fspath(run), load_policy(run)
