"""Draws every pixel task under each distraction.

python experiments/gallery.py docs/media/distractions.png
"""

import sys

import jax
import numpy as np
from PIL import Image

from ldg_jax.envs.perception import Camera, Perception, make_sensor
from ldg_jax.envs.tasks import VISUAL, get_task

KINDS = ("color", "camera", "background", "lighting")


def column(name: str, seed: int) -> np.ndarray:
    task, key = get_task(name), jax.random.key(seed)
    qpos = task.reset(task.model, task.starts(task.model, np.random.default_rng(seed)), key).qpos
    frames = []
    for kinds in [(), *[(kind,) for kind in KINDS], KINDS]:
        camera = make_sensor(task, 84, Perception(**dict.fromkeys(kinds, 1), distraction_seed=seed))
        frames.append(jax.jit(Camera.__call__)(camera, qpos[None], task.draw_goal(key)[None])[0])
    return np.concatenate(frames)


if __name__ == "__main__":
    columns = [column(name, seed) for seed, name in enumerate(VISUAL)]
    Image.fromarray(np.concatenate(columns, axis=1)).save(sys.argv[1], optimize=True)
