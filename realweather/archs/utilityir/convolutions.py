"""The two kinds of convolution in the paper's network."""

from torch import nn


def mirror_conv(inputs: int, outputs: int, size: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, padding=size // 2, padding_mode="reflect")


def stem_convs(width: int) -> list[nn.Conv2d]:
    """From the image to 4 × `width` channels at quarter size; the encoder and the restorer both start so."""
    return [
        mirror_conv(3, width, 5),
        mirror_conv(width, width, 5),
        nn.Conv2d(width, 2 * width, 4, stride=2, padding=1),
        nn.Conv2d(2 * width, 4 * width, 4, stride=2, padding=1),
    ]
