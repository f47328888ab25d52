"""A virtual camera that makes clips from still photos."""

from dataclasses import dataclass

import cv2
import numpy as np


@dataclass(frozen=True)
class Shot:
    """A steady pan, roll and zoom over a photo. Lengths are in the frame's pixels, rates for one frame."""

    centre: tuple[float, float]  # The photo's x and y at the middle of the first frame.
    scale: float  # Photo pixels to a frame pixel.
    size: tuple[int, int]  # The frame's height and width.
    pan: tuple[float, float] = (0.0, 0.0)
    roll: float = 0.0
    zoom: float = 0.0

    def matrix(self, time: float) -> np.ndarray:
        """The 2×3 map from the frame's coordinates to the photo's."""
        angle, scale = self.roll * time, self.scale * (1 + self.zoom) ** time
        linear = scale * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        middle = np.array(self.size[::-1]) / 2
        return np.column_stack([linear, self.centre + self.scale * time * np.array(self.pan) - linear @ middle])

    def film(
        self,
        photo: np.ndarray,
        time: float,
        *,
        size: tuple[int, int] | None = None,
        corner: tuple[int, int] = (0, 0),
        step: tuple[float, float] = (1.0, 1.0),
        photo_step: float = 1.0,
    ) -> np.ndarray:
        """The frame at `time`, or `size` samples of it, `step` apart from `corner` (all as rows, columns).

        `photo_step` says how many times smaller than the original the given photo is.
        """
        height, width = size or self.size
        # OpenCV counts from pixels' centres, the shot from their corners.
        samples = np.array([[step[1], 0, corner[1] + step[1] / 2], [0, step[0], corner[0] + step[0] / 2], [0, 0, 1]])
        matrix = self.matrix(time) @ samples / photo_step - [[0, 0, 0.5], [0, 0, 0.5]]
        # Only a crop needs the photo's full sharpness, which takes several times as long.
        flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_CUBIC if step == (1, 1) and photo_step == 1 else cv2.INTER_LINEAR)
        return cv2.warpAffine(photo, matrix, (width, height), flags=flags, borderMode=cv2.BORDER_REFLECT)
