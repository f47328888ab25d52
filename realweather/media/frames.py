"""Frames for training and scoring: 8-bit RGB, as quickly as possible. Users' photos go through `photo`."""

from pathlib import Path

import cv2
import numpy as np

from realweather.errors import RealWeatherError
from realweather.media.files import atomic_output


def read_rgb(source: Path | str | bytes, name: str | Path | None = None) -> np.ndarray:
    """Decode a file, or its bytes, to upright uint8 RGB (H, W, 3). `name` is what an error calls it."""
    if not isinstance(source, bytes):
        name, source = name or source, Path(source).read_bytes()
    try:
        pixels = cv2.imdecode(np.frombuffer(source, np.uint8), cv2.IMREAD_COLOR_RGB)
    except cv2.error:  # Empty, or past OpenCV's pixel limit.
        pixels = None
    if pixels is None:
        raise RealWeatherError(f"{name or 'image'}: not a readable image")
    return pixels


def write_rgb(path: Path, pixels: np.ndarray) -> None:
    """Write RGB (H, W, 3) atomically, in the format that the suffix names."""
    _, encoded = cv2.imencode(path.suffix, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))
    with atomic_output(path) as partial:
        partial.write_bytes(encoded.data)
