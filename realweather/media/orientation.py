"""The eight ways in which a picture can be stored turned or mirrored."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np


class Orientation(NamedTuple):
    """What makes stored pixels (H, W, ...) upright: a transposition, then flips."""

    transpose: bool = False
    flip_rows: bool = False
    flip_columns: bool = False

    @classmethod
    def of_exif(cls, value: object) -> Self:
        return cls(value in (5, 6, 7, 8), value in (3, 4, 7, 8), value in (2, 3, 6, 7))

    @classmethod
    def of_display_matrix(cls, matrix: Sequence[int]) -> Self:
        """The nearest to an MP4 display matrix, which shows the stored (x, y) at (ax + cy, bx + dy)."""
        a, b, _, c, d, *_ = matrix
        return cls(True, b < 0, c < 0) if abs(b) > abs(a) else cls(False, d < 0, a < 0)

    def upright(self, stored: np.ndarray) -> np.ndarray:
        return self._flipped(cv2.transpose(stored) if self.transpose else stored)

    def stored(self, upright: np.ndarray) -> np.ndarray:
        flipped = self._flipped(upright)
        return cv2.transpose(flipped) if self.transpose else flipped

    def _flipped(self, pixels: np.ndarray) -> np.ndarray:
        pixels = cv2.flip(pixels, 0) if self.flip_rows else pixels
        return cv2.flip(pixels, 1) if self.flip_columns else pixels
