"""The backbone of Eq. 11: a NAFNet U-Net."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from realweather.archs.layers import ResidualBlock, conv
from realweather.archs.view import Share, unshared


class ChannelNorm(nn.LayerNorm):
    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


def simple_gate(features: Tensor) -> Tensor:
    first, second = features.chunk(2, dim=1)
    return first * second


class NAFBlock(nn.Module):
    """NAFNet's block: a gated depthwise convolution with channel attention, then a gated 1×1 layer."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        doubled = 2 * channels
        self.spatial = nn.Sequential(
            ChannelNorm(channels, eps=1e-6),
            conv(channels, doubled, 1),
            nn.Conv2d(doubled, doubled, 3, 1, 1, 1, doubled),
        )
        self.attention = conv(channels, channels, 1)
        self.spatial_out = conv(channels, channels, 1)
        self.pointwise = nn.Sequential(ChannelNorm(channels, eps=1e-6), conv(channels, doubled, 1))
        self.pointwise_out = conv(channels, channels, 1)
        # Small where NAFNet has zero, so that every layer learns from the first step.
        self.scales = nn.Parameter(torch.full((2, channels, 1, 1), 0.1))

    def forward(self, features: Tensor, share: Share = unshared) -> Tensor:
        spatial_scale, pointwise_scale = self.scales.to(features.dtype)
        gated = simple_gate(self.spatial(features))
        attention = share(lambda: self.attention(gated.mean(dim=(2, 3), keepdim=True)))
        features = features + spatial_scale * self.spatial_out(gated * attention)
        return features + pointwise_scale * self.pointwise_out(simple_gate(self.pointwise(features)))


class Stage(nn.ModuleList):
    def __init__(self, block: type[NAFBlock | ResidualBlock], channels: int, count: int) -> None:
        super().__init__(block(channels) for _ in range(count))

    def forward(self, features: Tensor, share: Share) -> Tensor:
        for block in self:
            features = block(features, share) if isinstance(block, NAFBlock) else block(features)
        return features


class UNet(nn.Module):
    """Each encoder stage halves the size and doubles the channels. Decoder stages are listed coarsest first."""

    def __init__(
        self,
        block: type[NAFBlock | ResidualBlock],
        inputs: int,
        channels: int,
        encoder_blocks: Sequence[int],
        middle_blocks: int,
        decoder_blocks: Sequence[int],
    ) -> None:
        super().__init__()
        widths = [channels * 2**level for level in range(len(encoder_blocks))]
        self.intro = conv(inputs, channels)
        self.encoders = nn.ModuleList(Stage(block, *pair) for pair in zip(widths, encoder_blocks, strict=True))
        self.downs = nn.ModuleList(conv(width, 2 * width, 2, 2) for width in widths)
        self.middle = Stage(block, channels * 2 ** len(widths), middle_blocks)
        self.ups = nn.ModuleList(conv(2 * width, 4 * width, 1) for width in widths[::-1])
        self.decoders = nn.ModuleList(Stage(block, *pair) for pair in zip(widths[::-1], decoder_blocks, strict=True))

    def forward(self, inputs: Tensor, share: Share = unshared) -> Tensor:
        features, skips = self.intro(inputs), []
        for encoder, down in zip(self.encoders, self.downs, strict=True):
            skips.append(encoder(features, share))
            features = down(skips[-1])
        features = self.middle(features, share)
        for up, decoder in zip(self.ups, self.decoders, strict=True):
            features = decoder(F.pixel_shuffle(up(features), 2) + skips.pop(), share)
        return features
