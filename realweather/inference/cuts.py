"""Tells a hard cut from weather, flashes and camera motion.

A cut both changes the picture's coarse colours and loses its structure. Rain and snow average out of the colours;
haze, flashes and pans change them, but leave a structure that still correlates at some shift.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from realweather.inference.pixels import gather

THUMBNAIL_SIDE = 48
SAMPLES_PER_CELL = 4
LARGEST_SHIFT = 10
LEAST_COLOUR_CHANGE = 0.04
# In the heaviest weather, different shots reach 0.47, and the frames of a fast pan stay above 0.58.
MOST_CORRELATION = 0.5
# Drops on the lens and logos stay in place over a cut, so a match within a cell of no shift counts for less.
UNSHIFTED_WEIGHT = 0.8


def thumbnail(frame: Tensor) -> Tensor:
    """A frame (3, H, W) as a small square of floats on the CPU, in a time that does not depend on its size."""
    rows, columns = (slice(None, None, max(1, side // (THUMBNAIL_SIDE * SAMPLES_PER_CELL))) for side in frame.shape[1:])
    return F.adaptive_avg_pool2d(gather([frame], [rows], [columns])[0, 0], THUMBNAIL_SIDE).cpu()


def is_cut(before: Tensor, after: Tensor) -> bool:
    """Whether two thumbnails belong to different shots."""
    return colour_change(before, after) > LEAST_COLOUR_CHANGE and correlation(before, after) < MOST_CORRELATION


def colour_change(before: Tensor, after: Tensor) -> float:
    return float(F.avg_pool2d(after - before, THUMBNAIL_SIDE // 8).abs().mean())


def correlation(before: Tensor, after: Tensor) -> float:
    """The best normalised correlation of the two structures over all shifts up to the largest."""
    side = THUMBNAIL_SIDE + LARGEST_SHIFT
    first, second = (torch.fft.rfft2(_structure(image), s=(side, side)) for image in (before, after))
    products = torch.fft.irfft2(first * second.conj(), s=(side, side))
    shifts = torch.arange(-LARGEST_SHIFT, LARGEST_SHIFT + 1)
    overlap = 1 - shifts.abs() / THUMBNAIL_SIDE
    near = shifts.abs() <= 1
    weights = torch.where(near[:, None] & near, UNSHIFTED_WEIGHT, 1) / overlap.outer(overlap)
    return float((products[shifts][:, shifts] * weights).max())


def _structure(image: Tensor) -> Tensor:
    """Detail at even contrast and unit norm. Haze scales contrast by depth, and many scenes share a bright sky."""

    def local_mean(values: Tensor) -> Tensor:
        return F.avg_pool2d(values, 9, stride=1, padding=4, count_include_pad=False)

    # Rain and snow are bright, so local minima follow the scene.
    grey = -F.max_pool2d(-image, 3, stride=1, padding=1).mean(0, keepdim=True)
    detail = grey - local_mean(grey)
    detail = detail / (local_mean(detail.abs()) + 0.01)
    return detail[0] / detail.norm().clamp(min=1e-3)
