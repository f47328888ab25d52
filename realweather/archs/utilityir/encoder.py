"""The degradation information encoder, DIE (Eq. 1)."""

from typing import NamedTuple

import torch
from basicsr.archs.arch_util import default_init_weights
from torch import Tensor, nn
from torch.nn import functional as F

from realweather.archs.view import Share

ENERGY_FLOOR = 1e-3  # Weaker channels count as silent.


class Degradation(NamedTuple):
    """The weather of N images: a type map (N, C, h, w), its mean (N, C), severity (N, D) and its score (N,)."""

    type_map: Tensor
    type_feature: Tensor
    severity: Tensor
    score: Tensor


class DegradationEncoder(nn.Module):
    """Convolutions in series: all their outputs make the type map, and the mean of the last makes severity.

    With `energy`, severity also sees the logarithm of each channel's mean square. PSNR is such a logarithm, so the
    score becomes a nearly linear function, and the same one for a crop and for a whole photo.
    """

    def __init__(
        self, stem: nn.Module, *, channels: int, depth: int, outputs: int, score_gain: float = 1, energy: bool = False
    ) -> None:
        super().__init__()
        self.stem, self.energy = stem, energy
        self.levels = nn.ModuleList(nn.Conv2d(channels, channels, 3, padding=1) for _ in range(depth))
        self.to_type = nn.Conv2d(depth * channels, outputs, 1)
        self.to_severity = nn.Linear(channels * (1 + depth * energy), outputs)
        last = nn.Linear(outputs // 2, 1)
        self.to_score = nn.Sequential(nn.Linear(outputs, outputs // 2), nn.GELU(), last)
        self.score_gain = score_gain

        # Torch's default shrinks the signal at every layer, and without a norm all images would start alike.
        default_init_weights([layer for layer in self.modules() if isinstance(layer, nn.Conv2d)])
        with torch.no_grad():
            for parameter in last.parameters():
                parameter.div_(score_gain)

    def forward(self, inputs: Tensor, share: Share) -> Degradation:
        features, levels = self.stem(inputs), []
        for level in self.levels:
            features = F.gelu(level(features))
            levels.append(features)
        every_level = torch.cat(levels, dim=1)
        type_map = F.gelu(self.to_type(every_level))

        def pooled() -> Tensor:
            mean = features.mean((2, 3), dtype=torch.float32)
            if not self.energy:
                return mean
            return torch.cat([mean, (every_level.float().square().mean((2, 3)) / ENERGY_FLOOR).log1p() / 4], dim=1)

        type_feature = share(lambda: type_map.mean((2, 3), dtype=torch.float32))
        with torch.autocast(inputs.device.type, enabled=False):
            severity = share(lambda: self.to_severity(pooled()))
            return Degradation(type_map, type_feature, severity, self.score_gain * self.to_score(severity)[:, 0])
