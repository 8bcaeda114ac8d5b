"""Frames to the bytes of a video file. `frame(index)` gives uint8 [height, width, 3]."""

import io
import pathlib
import subprocess
import tempfile
from collections.abc import Callable

import numpy as np
from PIL import Image

from ldg_jax.errors import missing_extra

Frames = Callable[[int], np.ndarray]
Encoder = Callable[[Frames, int, int], bytes]

_GIF_COLORS = 96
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
    """imageio's own writer forks, which is not safe beside JAX's threads."""
    import imageio_ffmpeg

    height, width, _ = frame(0).shape
    source = f"-v error -f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {fps} -i -"
    codec = "-c:v libx264 -crf 20 -pix_fmt yuv420p -movflags +faststart"
    with tempfile.TemporaryDirectory() as folder:
        path = pathlib.Path(folder) / "film.mp4"
        command = [imageio_ffmpeg.get_ffmpeg_exe(), *source.split(), *codec.split(), str(path)]
        with subprocess.Popen(command, stdin=subprocess.PIPE) as ffmpeg:
            assert ffmpeg.stdin
            for index in range(count):
                ffmpeg.stdin.write(frame(index).tobytes())
        if ffmpeg.returncode:
            raise OSError(f"ffmpeg failed with status {ffmpeg.returncode}")
        return path.read_bytes()
