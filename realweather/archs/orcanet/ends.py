"""The stem, which takes frames down to features at a quarter of their size, and the decoder, which goes back."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from realweather.archs.layers import CORRECTION_SCALE, ResidualBlock, conv, zeroed


class Stem(nn.Module):
    """Returns features at half size, for the light decoder's skip connection, and at quarter size."""

    def __init__(self, inputs: int, width: int, channels: int, *, light: bool) -> None:
        super().__init__()
        if light:  # Nothing runs at full size.
            self.to_half = nn.Sequential(conv(inputs, width, 4, 2), ResidualBlock(width))
            self.to_quarter = conv(width, channels, 3, 2)
        else:
            self.to_half = nn.Sequential(conv(inputs, width), ResidualBlock(width), conv(width, 2 * width, 3, 2))
            self.to_quarter = conv(2 * width, channels, 3, 2)

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        half = self.to_half(frames)
        return half, self.to_quarter(F.leaky_relu(half, 0.1))


class Decoder(nn.Module):
    """Fuses the stem's and all passes' features, and pixel-shuffles them twice into a correction of the frame."""

    def __init__(self, steps: int, width: int, channels: int, *, light: bool, neighbours: int) -> None:
        super().__init__()
        self.light = light
        if light:
            self.to_half = nn.Sequential(conv(steps * channels, 4 * width, 1), nn.PixelShuffle(2))
            self.to_full = nn.Sequential(
                ResidualBlock(width), zeroed(conv(width, 4 * (3 + neighbours))), nn.PixelShuffle(2)
            )
        else:
            self.to_half = nn.Sequential(
                conv(steps * channels, channels, 1),
                ResidualBlock(channels),
                conv(channels, 8 * width, 1),
                nn.PixelShuffle(2),
                nn.LeakyReLU(0.1),
            )
            self.to_full = nn.Sequential(
                conv(2 * width, 4 * width), nn.PixelShuffle(2), nn.LeakyReLU(0.1), conv(width, 3)
            )

    def forward(self, steps: list[Tensor], skip: Tensor, differences: list[Tensor]) -> Tensor:
        """The light decoder also takes, pixel by pixel, a share of each aligned neighbour's difference."""
        half = self.to_half(torch.cat(steps, dim=1))
        if not self.light:
            return self.to_full(half)
        output = self.to_full(half + skip)
        correction = CORRECTION_SCALE * output[:, :3]
        for index, difference in enumerate(differences, start=3):
            correction = torch.addcmul(correction, output[:, index : index + 1], difference)
        return correction
