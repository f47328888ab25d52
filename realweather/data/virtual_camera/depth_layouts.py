"""Guesses at a photo's depth, varied enough that a network cannot learn any one of them for the truth."""

import cv2
import numpy as np
import torch

from realweather.synthesis.depth import PRIOR_SIZE, ground_plane
from realweather.synthesis.styles import RandomDraws
from realweather.utils.resampling import pixel_centres


def random_layout(draws: RandomDraws) -> np.ndarray | None:
    """A tilted plane with hills at PRIOR_SIZE, or None to ask for `object_depth`."""
    kind = draws.uniform(0, 1)
    if kind < 0.3:
        return ground_plane()[0].numpy()
    if kind < 0.75:
        return None
    plane = ground_plane(draws.uniform(-0.1, 0.7), draws.uniform(-0.3, 0.3))[0].numpy()
    hills = cv2.resize(draws.rng.random((3, 5), np.float32), PRIOR_SIZE[::-1], interpolation=cv2.INTER_CUBIC)
    return (plane + draws.uniform(0, 0.6) * (0.2 + 0.8 * hills - plane)).clip(0.02, 1)


def behind_foreground(draws: RandomDraws, layouts: torch.Tensor, overviews: torch.Tensor) -> torch.Tensor:
    """Layouts (T, 1, h, w) in which dark things around an opening stand in clear air, like trees along a foggy lane."""
    height, width = layouts.shape[-2:]
    y = (pixel_centres(height)[:, None] - draws.uniform(0.1, 0.6)) / draws.log_uniform(0.4, 1.5)
    x = (pixel_centres(width) - draws.uniform(0.2, 0.8)) / draws.log_uniform(0.2, 1.0)
    paleness = torch.stack([_paleness(overview) for overview in overviews])[:, None]
    opening = 1 - torch.hypot(y, x) + draws.uniform(0.1, 0.7) * paleness
    farther = layouts + draws.uniform(0.2, 1) * (1 - layouts)
    return (farther * torch.sigmoid(draws.log_uniform(2, 7) * (opening - 0.2))).clamp(min=0.02)


def fog_banks(draws: RandomDraws, overview: torch.Tensor) -> torch.Tensor:
    """The share of fog (1, h, w) before an overview (3, h, w): billows, mostly high up, with dark things in front."""
    height, width = overview.shape[-2:]
    cells, billows = draws.uniform(2, 5), torch.zeros(height, width)
    for octave in (1, 2, 4, 8):
        count = round(cells * octave)
        billows += torch.from_numpy(smooth_noise(draws, (height, width), count, count)) / octave**1.2
    high = draws.uniform(0, 6) * (draws.uniform(0.3, 0.8) - pixel_centres(height)[:, None])
    fog = draws.uniform(0.3, 1) * billows + high + draws.uniform(0, 1.5) * _paleness(overview)
    return torch.sigmoid(draws.uniform(1, 2.5) * (fog - 0.5))[None]


def smooth_noise(draws: RandomDraws, size: tuple[int, ...], rows: int, columns: int) -> np.ndarray:
    """A grid of normal noise, enlarged to a height and width."""
    noise = draws.rng.standard_normal((rows, columns), np.float32)
    return cv2.resize(noise, size[::-1], interpolation=cv2.INTER_CUBIC)


def _paleness(overview: torch.Tensor) -> torch.Tensor:
    darkest = cv2.medianBlur(overview.amin(0).numpy(), 5)
    return torch.from_numpy((darkest - darkest.mean()) / (darkest.std() + 8)).float()


def object_depth(photo: np.ndarray) -> np.ndarray:
    """Each region of one colour stands on the ground at its lowest row, and pale, smooth ones up high are sky."""
    from skimage.segmentation import felzenszwalb

    small = cv2.resize(photo, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA).astype(np.float32) / 255
    regions = felzenszwalb(small, scale=120, sigma=0.6, min_size=30)
    rows = np.broadcast_to(np.linspace(0, 1, len(small))[:, None], regions.shape)

    def mean(values: np.ndarray) -> np.ndarray:
        return (np.bincount(regions.ravel(), values.ravel()) / np.bincount(regions.ravel()))[regions]

    lowest = np.zeros(regions.max() + 1)
    np.maximum.at(lowest, regions, rows)
    texture = mean(np.abs(cv2.Laplacian(small[..., 1], -1)))
    sky = (
        (4 * (mean(small[..., 2]) - 0.4)).clip(0, 1)
        * (2 - 25 * texture).clip(0, 1)
        * (4 * (0.65 - mean(rows))).clip(0, 1)
    )
    ground = 0.8 / (1 + 4 * ((0.7 * lowest[regions] + 0.3 * rows - 0.3) / 0.7).clip(0, 1))
    # Even in clear air, distance lifts a region's darkest colour.
    depth = ground + 0.3 * (mean(small.min(axis=2)) - 0.25)
    depth = cv2.resize((depth + sky * (1 - depth)).astype(np.float32), photo.shape[1::-1])
    return cv2.GaussianBlur(depth, (0, 0), 1).clip(0.05, 1)
