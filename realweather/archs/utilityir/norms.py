"""Normalisation whose statistics go through `share`, so that a tile can use those of its whole image."""

import torch
from torch import Tensor, nn

from realweather.archs.view import Share

EPSILON = 1e-5


def _centred(features: Tensor, axes: tuple[int, ...], share: Share) -> Tensor:
    return features - share(lambda: features.mean(axes, keepdim=True, dtype=torch.float32))


def instance_norm(features: Tensor, share: Share) -> tuple[Tensor, Tensor]:
    """F − μ and 1 / σ of each channel, in fp32. Callers fold the second into their own scale, which saves a pass."""
    centred = _centred(features, (2, 3), share)
    return centred, share(lambda: (centred.square().mean((2, 3), keepdim=True) + EPSILON).rsqrt())


class SampleNorm(nn.Module):
    """Normalises over a sample's channels and pixels together, by the unbiased deviation, as the authors do."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.ones(channels))
        self.shift = nn.Parameter(torch.zeros(channels))

    def forward(self, features: Tensor, share: Share) -> Tensor:
        centred = _centred(features, (1, 2, 3), share)

        def deviation() -> Tensor:
            variance = centred.square().sum((1, 2, 3), keepdim=True) / (centred[0].numel() - 1)
            return variance.clamp(min=1e-20).sqrt()  # The root has no finite gradient at 0.

        scale = self.scale[:, None, None] / (share(deviation) + EPSILON)
        return torch.addcmul(self.shift[:, None, None], centred, scale).to(features.dtype)
