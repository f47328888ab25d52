"""Judges haze on a picture's overview: whether there is any, how thick it is at each place, and its colour."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from realweather.archs.estimator.backbone import Backbone
from realweather.archs.estimator.guards import guarded
from realweather.archs.estimator.overview import Overview
from realweather.archs.layers import ResidualBlock, conv, zeroed
from realweather.utils.resampling import pixel_centres, sample_at

CUES = 17  # The channels that `_cues` gives.
# Past this optical thickness, little but noise and compression would be amplified.
THICKEST = 2.3


class HazeEstimate(NamedTuple):
    """For N pictures. The optical thickness β·d is linear in a pixel's own colour, so it has the picture's edges."""

    logit: Tensor  # (N,): above 0, haze is more likely than not.
    thickness: Tensor  # (N, 3, h, w): its value at middle grey, and its slopes along the darkest channel and the mean.
    airlight: Tensor  # (N, 3, h, w), at a coarser size.

    def maps(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The optical thickness (N, 1, H, W) and the airlight (N, 3, H, W) of images (N, 3, H, W)."""
        rows, columns = (pixel_centres(side, images.device)[None] for side in images.shape[-2:])
        thickness, airlight = (sample_at(one, rows, columns) for one in self[1:])
        middle, by_darkest, by_mean = thickness.split(1, dim=1)
        darkest, mean = images.amin(1, keepdim=True) - 0.5, images.mean(1, keepdim=True) - 0.5
        return middle.addcmul(by_darkest, darkest).addcmul(by_mean, mean).clamp(0.0, THICKEST), airlight

    def gain_and_offset(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """ORCANet's Eq. 16 as gain · image + offset."""
        thickness, airlight = self.maps(images)
        gain = thickness.exp()
        return gain, airlight * (1 - gain)

    def remove(self, images: Tensor) -> Tensor:
        gain, offset = self.gain_and_offset(images)
        return torch.addcmul(offset, gain, images)


class HazeEstimator(nn.Module):
    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.backbone = Backbone()
        self.from_cues = nn.Sequential(conv(CUES, width, 1), nn.ReLU(), conv(width, width, 1))
        cell = CUES + width
        self.summary = nn.Sequential(
            nn.Linear(576 + 48 + 24 + 3 * cell, 8 * width), nn.ReLU(), nn.Linear(8 * width, 4 * width), nn.ReLU()
        )
        self.context = nn.Linear(4 * width, width)
        self.lateral = nn.ModuleList(conv(channels, width, 1) for channels in (576, 48, 24 + cell))
        self.refine = nn.ModuleList(ResidualBlock(width) for _ in self.lateral)
        self.verdict = nn.Linear(6 * width, 5)
        self.to_airlight, self.to_thickness = zeroed(conv(width, 3, 1)), zeroed(conv(width, 3))

    def forward(self, overview: Overview) -> HazeEstimate:
        # In bf16 the estimates would move in steps that show as flicker.
        with torch.autocast(overview.mean.device.type, enabled=False):
            features, cues = self.backbone(overview.mean), _cues(overview)
            cells = torch.cat([cues, self.from_cues(cues)], dim=1)
            pooled = [one.mean((2, 3)) for one in (features[12], features[8], features[3], cells)]
            # Haze lifts a picture's darkest values towards the airlight, so extremes say much of it.
            summary = self.summary(torch.cat([*pooled, cells.amin((2, 3)), cells.amax((2, 3))], dim=1))
            maps = [self.context(summary)[..., None, None]]
            levels = [features[12], features[8], torch.cat([features[3], cells], dim=1)]
            for level, lateral, refine in zip(levels, self.lateral, self.refine, strict=True):
                maps.append(refine(lateral(level) + F.interpolate(maps[-1], level.shape[-2:], mode="bilinear")))
            # A bank of fog may fill only a part of the picture, so the verdict also reads the finest map.
            evidence = torch.cat([summary, maps[-1].mean((2, 3)), maps[-1].amax((2, 3))], dim=1)
            logit, amount, airlight = self.verdict(evidence)[..., None, None].split([1, 1, 3], dim=1)
            local = self.to_thickness(maps[-1])
            middle = F.softplus(amount + local[:, :1])
            airlight = 0.8 + 0.2 * airlight + 0.05 * self.to_airlight(maps[1])
        estimate = HazeEstimate(logit.flatten(), torch.cat([middle, middle * local[:, 1:]], dim=1), airlight)
        if self.training:
            return estimate
        thickness, airlight = estimate.maps(overview.mean)
        return estimate._replace(airlight=guarded(airlight, thickness.exp() - 1, overview))


def _cues(overview: Overview) -> Tensor:
    """What ImageNet teaches a network to ignore: each cell's own colour, extremes, contrast and height."""
    mean, lowest, highest = overview
    low, high = -F.max_pool2d(-lowest, 8), F.max_pool2d(highest, 8)
    darkest, brightest = low.amin(1, keepdim=True), high.amax(1, keepdim=True)
    means = F.avg_pool2d(torch.cat([mean, lowest.amin(1, keepdim=True), mean.amax(1, keepdim=True)], dim=1), 8)
    height = pixel_centres(low.shape[-2], low.device)[:, None].expand_as(darkest)
    texture = F.avg_pool2d((highest - lowest).mean(1, keepdim=True), 8)
    faint = torch.cat([darkest, (high - low).mean(1, keepdim=True), texture], dim=1)
    levels = torch.cat([means, low, high, darkest, brightest, height], dim=1)
    return torch.cat([4 * (levels - 0.5), (faint + 0.02).log() + 2], dim=1)
