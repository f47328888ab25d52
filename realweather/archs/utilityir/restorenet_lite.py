"""UtilityIRLite's body: the paper's parts inside a small U-Net, cheap enough to train and run on a CPU.

Nothing in it is normalised and attention stays within windows, so small crops teach it what whole photos need.
"""

import torch
from einops import rearrange
from torch import Tensor, nn

from realweather.archs.layers import ResidualBlock, channels_last, conv, zeroed
from realweather.archs.light_initialisation import start_at_unit_gain, start_whitened
from realweather.archs.utilityir.adain import local_global_affine
from realweather.archs.utilityir.attention import WindowCrossAttention
from realweather.archs.utilityir.encoder import Degradation, DegradationEncoder
from realweather.archs.view import Share

COARSEST_STRIDE = 8
WINDOW = 4


class ModulatedBlock(nn.Module):
    """A residual block with Eq. 4 inside, without its norm and with 1 + α for α, so that it starts as a plain one."""

    def __init__(self, channels: int, condition: int, relu_first: bool) -> None:
        super().__init__()
        self.relu_first = relu_first
        self.conv1, self.conv2 = conv(channels, channels), zeroed(conv(channels, channels))
        start_at_unit_gain(self.conv1)
        self.local_affine = zeroed(nn.Linear(condition, 2))
        self.global_affine = zeroed(nn.Linear(condition, 2 * channels))

    def forward(self, features: Tensor, type_map: Tensor, severity: Tensor) -> Tensor:
        local_scale, local_shift = self.local_affine(type_map.permute(0, 2, 3, 1)).chunk(2, dim=3)
        global_scale, global_shift = self.global_affine(severity)[:, None, None].chunk(2, dim=3)
        hidden = self.conv1(features).permute(0, 2, 3, 1)
        affines = (1 + local_scale, local_shift), (1 + global_scale, global_shift)
        if self.relu_first:
            hidden = local_global_affine(hidden.relu(), *affines)
        else:
            hidden = local_global_affine(hidden, *affines).relu_()
        return features + self.conv2(hidden.permute(0, 3, 1, 2))


class Upsample(nn.Module):
    """A 1×1 convolution and a pixel shuffle, ordered so that the shuffle moves whole runs of channels."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.expand = conv(inputs, 4 * outputs, 1)

    def forward(self, features: Tensor) -> Tensor:
        cells = self.expand(features).permute(0, 2, 3, 1)
        return rearrange(cells, "n h w (y x c) -> n (h y) (w x) c", y=2, x=2).permute(0, 3, 1, 2)


class RestoreNetLite(nn.Module):
    """`blocks` counts the residual blocks at 1/2, 1/4, 1/8, 1/4 and 1/2 of the size."""

    minimum_side = 1

    def __init__(
        self,
        *,
        inputs: int,
        width: int,
        blocks: tuple[int, int, int, int, int],
        heads: int,
        context_blocks: int,
        mixed_share: float,
        relu_first: bool,
        correction_scale: float,
    ) -> None:
        super().__init__()
        self.mixed_share, self.correction_scale = mixed_share, correction_scale
        half, quarter, eighth = width, 2 * width, 3 * width
        self.to_half = nn.Sequential(conv(inputs, half, 4, 2), *_plain(half, blocks[0]))
        self.to_quarter = nn.Sequential(nn.Conv2d(half, quarter, 2, stride=2), *_plain(quarter, blocks[1]))
        self.to_eighth = nn.Conv2d(quarter, eighth, 2, stride=2)
        # The encoder reads the restorer's features, so it gets their depth for nothing.
        encoder_stem = nn.Sequential(nn.Conv2d(eighth, width, 1), nn.GELU())
        self.encoder = DegradationEncoder(encoder_stem, channels=width, depth=2, outputs=width, energy=True)
        self.blocks = nn.ModuleList(ModulatedBlock(eighth, width, relu_first) for _ in range(blocks[2]))
        self.attention = WindowCrossAttention(eighth, width, heads, WINDOW)
        self.from_eighth = Upsample(eighth, quarter)
        self.from_quarter = nn.Sequential(*_plain(quarter, blocks[3]), Upsample(quarter, half))
        self.from_half = nn.Sequential(*_plain(half, blocks[4]), zeroed(conv(half, 12)))
        self.context = None
        if context_blocks:
            down = nn.Conv2d(eighth, 4 * width, 2, stride=2)
            self.context = nn.Sequential(down, *_plain(4 * width, context_blocks), Upsample(4 * width, eighth))
            start_at_unit_gain(self.context[:-1])
        start_at_unit_gain(self.to_half, self.to_quarter, self.to_eighth, self.from_quarter[:-1], self.from_half[:-1])
        start_whitened(self.to_half[0])

    def forward(self, images: Tensor, severity: Tensor | None, share: Share) -> tuple[Tensor, Degradation]:
        """The correction to add to the images (Eq. 3), and the weather found in them (Eq. 1)."""
        # Centred, bf16 keeps all eight bits of a pixel, and zero padding is grey.
        half = self.to_half(channels_last(images - 0.5))
        quarter = self.to_quarter(half)
        features = self.to_eighth(quarter)
        if self.context is not None:
            features = features + self.context(features)

        found = self.encoder(features, share)
        if severity is None:
            severity = mix_severities(found.severity, self.mixed_share) if self.training else found.severity
        for block in self.blocks:
            features = block(features, found.type_map, severity)
        features = self.attention(features, found.type_map)

        features = self.from_quarter(quarter + self.from_eighth(features))
        cells = self.correction_scale * self.from_half(half + features)
        return rearrange(cells, "n (c y x) h w -> n c (h y) (w x)", y=2, x=2), found

    def repeated_units(self) -> list[nn.Module]:
        return list(self.blocks)


def mix_severities(severity: Tensor, share: float) -> Tensor:
    """Give a share of the batch the mean of three samples' severities, as if the three were parts of one photo."""
    count = round(len(severity) * share)
    mixed = (severity + severity.roll(1, 0) + severity.roll(2, 0)) / 3
    return torch.cat([mixed[:count], severity[count:]])


def _plain(channels: int, count: int) -> list[nn.Module]:
    return [ResidualBlock(channels) for _ in range(count)]
