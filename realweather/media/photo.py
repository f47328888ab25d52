"""Users' photos."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from realweather.media.frames import read_rgb


@dataclass(frozen=True)
class Photo:
    pixels: np.ndarray


def read_photo(path: Path) -> Photo:
    return Photo(read_rgb(path))
