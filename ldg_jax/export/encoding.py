"""Frames to the bytes of a video file. `frame(index)` gives uint8 [height, width, 3]."""

import io
import os
import tempfile
from collections.abc import Callable

import numpy as np
from PIL import Image

from ldg_jax.errors import missing_extra

Frames = Callable[[int], np.ndarray]
Encoder = Callable[[Frames, int, int], bytes]

_GIF_COLORS = 128
_PALETTE_FRAMES = 4


def encoder_for(suffix: str) -> Encoder:
    """Raises now if the format's extra is missing."""
    if suffix.lower() == ".gif":
        return _gif
    try:
        import imageio_ffmpeg  # noqa: F401
    except ImportError as error:
        raise missing_extra("MP4 (unlike GIF)", "video") from error
    return _mp4


def _gif(frame: Frames, count: int, fps: int) -> bytes:
    """One palette and no dithering, so that what stands still is stored once."""
    sample = np.vstack([frame(int(i)) for i in np.linspace(0, count - 1, _PALETTE_FRAMES)])
    palette = Image.fromarray(sample).quantize(_GIF_COLORS, Image.Quantize.MAXCOVERAGE, kmeans=1)
    images = (
        Image.fromarray(frame(index)).quantize(palette=palette, dither=Image.Dither.NONE)
        for index in range(count)
    )
    # GIF counts in hundredths of a second. Rounding the times, not the gaps, keeps the speed true.
    gaps = 10 * np.diff(np.round(100 * np.arange(count + 1) / fps).astype(int))
    file = io.BytesIO()
    duration = gaps.tolist() if count > 1 else int(gaps[0])
    next(images).save(file, "GIF", save_all=True, append_images=images, duration=duration, loop=0)
    return file.getvalue()


def _mp4(frame: Frames, count: int, fps: int) -> bytes:
    import imageio.v2 as imageio

    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "film.mp4")
        with imageio.get_writer(path, fps=fps, quality=7, macro_block_size=2) as writer:
            for index in range(count):
                writer.append_data(frame(index))
        with open(path, "rb") as file:
            return file.read()
