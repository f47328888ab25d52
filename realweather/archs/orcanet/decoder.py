"""The decoders, which fuse the stem's and all branches' features, and pixel-shuffle them twice into a correction."""

import torch
from torch import Tensor, nn

from realweather.archs.layers import ResidualBlock, conv, zeroed


class Decoder(nn.Module):
    def __init__(self, inputs: int, width: int, channels: int) -> None:
        super().__init__()
        self.to_half = nn.Sequential(
            conv(inputs, channels, 1),
            ResidualBlock(channels),
            conv(channels, 8 * width, 1),
            nn.PixelShuffle(2),
            nn.LeakyReLU(0.1),
        )
        self.to_full = nn.Sequential(conv(2 * width, 4 * width), nn.PixelShuffle(2), nn.LeakyReLU(0.1), conv(width, 3))

    def forward(self, features: Tensor, frames: Tensor) -> Tensor:
        return frames + self.to_full(self.to_half(features))


class DecoderLite(nn.Module):
    """Has a skip connection, and takes, pixel by pixel, a share of each aligned neighbour's difference."""

    def __init__(self, inputs: int, width: int, neighbours: int, correction_scale: float) -> None:
        super().__init__()
        self.correction_scale = correction_scale
        self.to_half = nn.Sequential(conv(inputs, 4 * width, 1), nn.PixelShuffle(2))
        self.to_full = nn.Sequential(
            ResidualBlock(width), zeroed(conv(width, 4 * (3 + neighbours))), nn.PixelShuffle(2)
        )

    def forward(self, features: Tensor, frames: Tensor, skip: Tensor, *differences: Tensor) -> Tensor:
        output = self.to_full(self.to_half(features).add_(skip))
        correction = self.correction_scale * output[:, :3]
        for index, difference in enumerate(differences, start=3):
            correction = torch.addcmul(correction, output[:, index : index + 1], difference)
        return frames + correction
