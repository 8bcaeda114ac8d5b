"""Photographs for the sky: from a user's folder, or those that come with scikit-image."""

import importlib.resources
import pathlib

import numpy as np
from PIL import Image, ImageOps

from ldg_jax.errors import InputError

SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
# The wheel holds these. scikit-image downloads most of its other samples.
_BUNDLED = (
    "astronaut.png",
    "brick.png",
    "camera.png",
    "chelsea.png",
    "coffee.png",
    "coins.png",
    "grass.png",
    "gravel.png",
    "ihc.png",
    "motorcycle_left.png",
    "rocket.jpg",
)


def list_images(folder: str | None) -> list[pathlib.Path]:
    """The images in `folder` and below it, in order. Hidden files and folders are left out."""
    if folder is None:
        data = pathlib.Path(str(importlib.resources.files("skimage"))) / "data"
        return [data / name for name in _BUNDLED]
    root = pathlib.Path(folder).expanduser()
    if not folder or not root.is_dir():
        raise InputError(f"backgrounds must be a folder of images, and {folder!r} is not a folder")
    images = [
        path
        for path in sorted(root.rglob("*"))
        if path.suffix.lower() in SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(root).parts)
        and path.is_file()
    ]
    if not images:
        raise InputError(f"the folder {folder!r} holds no image ({', '.join(SUFFIXES)})")
    return images


def read_image(path: pathlib.Path, side: int) -> np.ndarray:
    """The image, upright and stretched to a square: uint8 RGBA [side, side, 4]."""
    try:
        with Image.open(path) as file:
            image = ImageOps.exif_transpose(file)
            if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it.
                image = Image.fromarray((np.asarray(image) / 257).clip(0, 255).astype(np.uint8))
            return np.asarray(image.convert("RGBA").resize((side, side), Image.Resampling.BILINEAR))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read the background {str(path)!r}: {error}") from error
