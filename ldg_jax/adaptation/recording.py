"""Recordings: all that an adaptation ever learns of a world. They hold no reward and no state."""

import io
import zipfile
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from etils import epath
from PIL import Image

from ldg_jax.errors import InputError
from ldg_jax.files import as_path

LEAST_TRANSITIONS = 256
MAX_BYTES = 16 * 10**9
_ACTION_SLACK = 1.5
"""Logs may overshoot ±1 before the robot clips them. Past this they are in other units."""


class Recording(NamedTuple):
    """Episodes laid end to end: [steps, ...]."""

    observations: np.ndarray
    actions: np.ndarray
    """Each was taken after the observation beside it."""
    episode_starts: np.ndarray

    @property
    def ages(self) -> np.ndarray:
        """Each step's distance from the start of its episode."""
        steps = np.arange(len(self.actions))
        return steps - np.maximum.accumulate(steps * self.episode_starts)

    @property
    def transitions(self) -> np.ndarray:
        """The steps whose next observation is there too."""
        return np.flatnonzero(~self.episode_starts[1:])


def joined(*recordings: Recording) -> Recording:
    """One after the other."""
    return Recording(*map(np.concatenate, zip(*recordings, strict=True)))


def read_recording(
    data: epath.PathLike | Mapping[str, Any],
    observation_shape: tuple[int, ...] | None = None,
    action_size: int | None = None,
) -> Recording:
    """A checked recording, from a file or from arrays. Frames are resized to the shape given."""
    name = "the recording" if isinstance(data, Mapping) else str(data)
    arrays = data if isinstance(data, Mapping) else _load(data)
    if missing := [key for key in Recording._fields if key not in arrays]:
        raise InputError(f"{name} has no {missing[0]}; it holds {', '.join(arrays) or 'nothing'}")
    observations, actions, starts = (np.asarray(arrays[key]) for key in Recording._fields)
    for key, array in zip(Recording._fields, (observations, actions, starts), strict=True):
        if array.dtype.kind not in "biuf" or not array.ndim:
            raise InputError(f"{key} in {name} must be an array of numbers, not {array.dtype}")
        if len(array) != len(observations):
            raise InputError(f"{name} has {len(observations)} observations but {len(array)} {key}")
        if array.dtype.kind == "f" and not (finite := np.isfinite(array)).all():
            raise InputError(
                f"{key} in {name} has a NaN or infinity at step {np.argwhere(~finite)[0, 0]}"
            )
    actions = actions[:, None] if actions.ndim == 1 else actions
    if actions.shape[1:] != (action_size or actions.shape[1],):
        raise InputError(
            f"actions in {name} must be [steps, {action_size or 'size'}], not {actions.shape}"
        )
    if starts.size != len(starts) or not np.isin(starts, (0, 1)).all():
        raise InputError(f"episode_starts in {name} must hold one true or false for each step")
    starts = starts.reshape(-1).astype(bool)
    starts[:1] = True
    if (count := int(np.sum(~starts))) < LEAST_TRANSITIONS:
        raise InputError(
            f"{name} has {count} transitions, and at least {LEAST_TRANSITIONS} are needed"
        )
    if action_size:
        if (most := np.abs(actions).max()) > _ACTION_SLACK:
            raise InputError(f"actions in {name} reach {most:g}: scale them to the policy's ±1")
        actions = np.clip(actions, -1, 1)
    if observation_shape and len(observation_shape) == 3:
        observations = _frames(observations, observation_shape, name)
    elif observation_shape and observations.shape[1:] != observation_shape:
        raise InputError(
            f"observations in {name} must be [steps, {observation_shape[0]}], "
            f"not {observations.shape}"
        )
    elif observation_shape or observations.dtype.kind == "f":
        observations = observations.astype(np.float32)
    return Recording(observations, actions.astype(np.float32), starts)


def _load(path: epath.PathLike) -> dict[str, np.ndarray]:
    path = as_path(path)
    try:
        with zipfile.ZipFile(file := io.BytesIO(path.read_bytes())) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size <= MAX_BYTES:
            file.seek(0)
            archive = np.load(file, allow_pickle=False)
            # Other arrays, rewards among them, are never read.
            return {key: archive[key] if key in Recording._fields else None for key in archive}
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not an .npz of plain arrays: {error}") from error
    raise InputError(
        f"{path} unpacks to {size / 1e9:.0f} GB, and the limit is {MAX_BYTES / 1e9:.0f}"
    )


def _frames(frames: np.ndarray, shape: tuple[int, ...], name: str) -> np.ndarray:
    if frames.ndim != 4 or frames.shape[-1] not in (3, 4):
        raise InputError(
            f"observations in {name} must be RGB frames, [steps, height, width, 3], "
            f"not {frames.shape}"
        )
    if frames.dtype != np.uint8:
        raise InputError(f"frames in {name} must be uint8, from 0 to 255, not {frames.dtype}")
    frames = frames[..., :3]
    if frames.shape[1:] == shape:
        return frames
    size, box = shape[1::-1], Image.Resampling.BOX
    return np.stack([np.asarray(Image.fromarray(frame).resize(size, box)) for frame in frames])
