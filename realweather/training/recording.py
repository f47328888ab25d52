"""What cameras and editors do to an overview's extremes, which would otherwise pass for clear air."""

import torch
from torch import Tensor

from realweather.archs.estimator.overview import Overview
from realweather.utils.resampling import pixel_centres


def as_recorded(overview: Overview) -> Overview:
    """With random sharpening, noise and, now and then, a caption or a logo."""
    mean = overview.mean

    def uniform(low: float, high: float) -> Tensor:
        return low + (high - low) * torch.rand_like(mean[:, :1, :1, :1])

    sharpening, noise = uniform(0.8, 1.2), 0.03 * uniform(0, 1) ** 4
    # Of the 16 values in an overview's pixel, the extremes lie about two deviations from the mean.
    below, above = (torch.hypot(sharpening * (extreme - mean), 2 * noise) for extreme in overview[1:])
    mean = mean + (0.004 * uniform(0, 1) + noise / 4) * torch.randn_like(mean)

    rows, columns = (pixel_centres(side, mean.device) for side in mean.shape[-2:])
    band = (rows[:, None] - uniform(0, 1)).abs() < uniform(0.01, 0.04)
    caption = (uniform(0, 1) < 0.1) & band & ((columns - uniform(0, 1)).abs() < uniform(0.01, 0.25))
    letters = torch.rand_like(mean[:, :1])
    parts = zip((mean, mean - below, mean + above), (letters, letters**4, letters**0.25), strict=True)
    return Overview(*(ink.where(caption, part).clamp(0, 1) for part, ink in parts))
