"""Degradation information local-global AdaIN, DI-LGAdaIN (Eq. 4)."""

import torch
from basicsr.archs.arch_util import default_init_weights
from torch import Tensor, nn

from realweather.archs.utilityir.norms import instance_norm
from realweather.archs.view import Share


class GlobalAffine(nn.Module):
    """αg and βg, (N, C, 1, 1), from severity."""

    def __init__(self, channels: int, severity_size: int, hidden: int) -> None:
        super().__init__()
        self.scale, self.shift = (
            nn.Sequential(
                nn.Linear(severity_size, hidden),
                nn.GELU(),
                nn.Linear(hidden, hidden),
                nn.GELU(),
                nn.Linear(hidden, channels),
            )
            for _ in range(2)
        )
        # Scales are used as they come, so they start near 1.
        nn.init.ones_(self.scale.get_parameter("4.bias"))

    def let_severity_through(self) -> None:
        """Norms erase the contrast that shows haze, so severity must carry it. Torch's default would shrink it."""
        default_init_weights([self.scale[:-1], self.shift])

    def forward(self, severity: Tensor) -> tuple[Tensor, Tensor]:
        return self.scale(severity)[..., None, None], self.shift(severity)[..., None, None]


class LocalAffine(nn.Module):
    """αl and βl, (N, 1, h, w), from the type map. The two branches run side by side as one pair of convolutions."""

    def __init__(self, type_channels: int) -> None:
        super().__init__()
        self.branches = nn.Sequential(
            nn.Conv2d(type_channels, 2 * type_channels, 3, padding=1),
            nn.GELU(),
            nn.Conv2d(2 * type_channels, 2, 3, padding=1, groups=2),
        )
        nn.init.ones_(self.branches.get_parameter("2.bias")[:1])

    def forward(self, type_map: Tensor) -> tuple[Tensor, Tensor]:
        return self.branches(type_map).chunk(2, dim=1)


class AdaIN(nn.Module):
    """Eq. 4 without its local part, for the levels that are finer than the type map."""

    def __init__(self, channels: int, severity_size: int, hidden: int) -> None:
        super().__init__()
        self.global_affine = GlobalAffine(channels, severity_size, hidden)

    def forward(self, features: Tensor, severity: Tensor, share: Share) -> Tensor:
        centred, inverse_deviation = instance_norm(features, share)
        scale, shift = self.global_affine(severity)
        return torch.addcmul(shift, centred, scale * inverse_deviation).to(features.dtype)


class LocalGlobalAdaIN(nn.Module):
    """F' = αg (αl (F − μ) / σ + βl) + βg (Eq. 4)."""

    def __init__(self, channels: int, condition_size: int, hidden: int) -> None:
        super().__init__()
        self.local_affine = LocalAffine(condition_size)
        self.global_affine = GlobalAffine(channels, condition_size, hidden)

    def forward(self, features: Tensor, type_map: Tensor, severity: Tensor, share: Share) -> Tensor:
        centred, inverse_deviation = instance_norm(features, share)
        affines = self.local_affine(type_map), self.global_affine(severity)
        return local_global_affine(centred * inverse_deviation, *affines).to(features.dtype)


def local_global_affine(features: Tensor, by_pixel: tuple[Tensor, ...], by_channel: tuple[Tensor, ...]) -> Tensor:
    """αg (αl F + βl) + βg, given (αl, βl) and (αg, βg)."""
    for scale, shift in (by_pixel, by_channel):
        features = torch.addcmul(shift, features, scale)
    return features
