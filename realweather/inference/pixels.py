"""Frames as callers give them, and the floats that networks take."""

from collections.abc import Sequence

import cv2
import torch
from torch import Tensor
from torch.nn import functional as F

from realweather.utils.errors import RealWeatherError

WHITE = {torch.uint8: 255, torch.uint16: 65535}
EVERYTHING = (slice(None),)


def check_frame(frame: Tensor, number: int) -> None:
    if not isinstance(frame, Tensor):
        raise RealWeatherError(f"frame {number}: expected a tensor, got {type(frame).__name__}")
    if frame.ndim != 3 or len(frame) != 3 or not frame.numel():
        raise RealWeatherError(f"frame {number}: expected RGB of shape (3, H, W), got {tuple(frame.shape)}")
    if frame.is_floating_point():
        low, high = (float(value) for value in frame.detach().aminmax())
        # Resampling overshoots a little; 0..255 and -1..1 are mistakes.
        if not -0.5 <= low <= high <= 1.5:
            raise RealWeatherError(f"frame {number}: expected floats from 0 to 1, got {low:g} to {high:g}")
    elif frame.dtype not in WHITE:
        raise RealWeatherError(f"frame {number}: expected uint8, uint16 or floats, got {frame.dtype}")


def gather(
    frames: Sequence[Tensor], rows: Sequence[slice] = EVERYTHING, columns: Sequence[slice] = EVERYTHING
) -> Tensor:
    """Where the bands of rows and of columns cross, as one new clip (1, T, 3, h, w) of floats in [0, 1]."""
    heights = [len(range(frames[0].shape[1])[band]) for band in rows]
    widths = [len(range(frames[0].shape[2])[band]) for band in columns]
    clip = frames[0].new_empty((len(frames), 3, sum(heights), sum(widths)), dtype=torch.float32)
    for frame, mosaic in zip(frames, clip, strict=True):
        for row, strip in zip(rows, mosaic.split(heights, dim=1), strict=True):
            for column, patch in zip(columns, strip.split(widths, dim=2), strict=True):
                patch.copy_(frame[:, row, column])
        mosaic.div_(WHITE.get(frame.dtype, 1))
    return clip[None]


def quantise(image: Tensor, dtype: torch.dtype) -> Tensor:
    """Floats in [0, 1] as `dtype`. `image` is used up."""
    if image.dtype == dtype:
        return image
    return (image.mul_(WHITE[dtype]).round_() if dtype in WHITE else image).to(dtype)


def shrink(images: Tensor, size: tuple[int, int]) -> Tensor:
    return F.interpolate(images, size, mode="bicubic", antialias=True)


def shrink_frame(frame: Tensor, size: tuple[int, int]) -> Tensor:
    """A frame (3, H, W) at a smaller size, as floats in [0, 1]."""
    quick = frame.is_cpu and frame.dtype == torch.uint8  # Torch has a kernel for these that is many times faster.
    small = shrink(frame[None] if quick else gather([frame])[0], size)
    return gather([small[0]])[0, 0].clamp_(0, 1)


def enlarge(maps: Tensor, size: tuple[int, int]) -> Tensor:
    """Bicubic, which keeps streaks sharp. On a CPU, OpenCV gives torch's result tens of times faster."""
    if maps.shape[-2:] == size:
        return maps
    if not maps.is_cpu:
        return F.interpolate(maps, size, mode="bicubic")
    large = maps.new_empty(*maps.shape[:-2], *size)
    for plane, target in zip(maps.flatten(0, -3).numpy(), large.flatten(0, -3).numpy(), strict=True):
        cv2.resize(plane, size[::-1], target, interpolation=cv2.INTER_CUBIC)
    return large
