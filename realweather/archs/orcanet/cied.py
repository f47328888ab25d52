"""Coarse Intensity Estimation Dehazing (section III-C)."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from realweather.archs.dehazing import Dehazer
from realweather.archs.layers import ResidualBlock, channels_last, conv
from realweather.archs.orcanet.depth import DepthAnything


class BetaEncoder(nn.Module):
    """Four residual stages, pooled and joined, then two 1×1 convolutions squashed into a range (Eq. 12-14)."""

    def __init__(self, widths: Sequence[int], beta_range: tuple[float, float]) -> None:
        super().__init__()
        self.low, self.high = beta_range
        self.stages = nn.ModuleList(
            nn.Sequential(conv(inputs, outputs, 3, 2), nn.ReLU(), ResidualBlock(outputs))
            for inputs, outputs in pairwise([4, *widths])
        )
        pooled = sum(widths)
        self.regress = nn.Sequential(conv(pooled, pooled, 1), nn.ReLU(), conv(pooled, 1, 1))
        # Near the low end. From the middle, CIED first ruins clear frames, which delays all other learning.
        nn.init.constant_(self.regress[-1].get_parameter("bias"), -2)

    def forward(self, frames_and_depth: Tensor) -> Tensor:
        features, pooled = channels_last(frames_and_depth), []
        for stage in self.stages:
            features = stage(features)
            pooled.append(features.mean(dim=(2, 3), keepdim=True, dtype=torch.float32))
        with torch.autocast(features.device.type, enabled=False):
            unbounded = self.regress(torch.cat(pooled, dim=1)).flatten()
        return self.low + (self.high - self.low) / 2 * (1 + unbounded.tanh())


class CIED(Dehazer):
    """Depth from Depth-Anything, β from its own encoder, and airlight as each channel's maximum."""

    def __init__(self, depth: DepthAnything, widths: Sequence[int], beta_range: tuple[float, float]) -> None:
        super().__init__()
        self.depth = depth
        self.beta = BetaEncoder(widths, beta_range)

    def estimate(self, overview: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        depth = F.interpolate(self.depth(overview), overview.shape[-2:], mode="bilinear")
        return self.beta(torch.cat([overview, depth], dim=1)), overview.amax(dim=(2, 3)), depth
