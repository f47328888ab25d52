"""Where the papers' networks start from. The papers do not say, and from torch's defaults they learn nothing for long.

They have no skip connection, so a streak one pixel wide must come through four times smaller features and back. At
random that path carries noise, which L1 answers by holding the correction at zero.
"""

from collections.abc import Iterable

import torch
from torch import nn

FAINT = 0.1


@torch.no_grad()
def start_as_pixel_shuffle(layer: nn.Conv2d | nn.ConvTranspose2d) -> None:
    """A stride of 2 that moves the four pixels of a cell into four channels, or back, for as many channels as fit."""
    coarse, fine = layer.weight.shape[:2]
    count, first = min(coarse // 4, fine), int(layer.padding[0])
    moves = torch.eye(4 * count, device=layer.weight.device).view(4 * count, count, 2, 2)
    layer.weight.mul_(FAINT)[: 4 * count, :count, first : first + 2, first : first + 2] += moves
    nn.init.zeros_(layer.get_parameter("bias"))


@torch.no_grad()
def start_centred(layer: nn.Conv2d) -> None:
    """As if images had no mean and about unit spread. Otherwise their common grey drowns what tells them apart."""
    layer.weight.mul_(4)
    layer.get_parameter("bias").copy_(-0.5 * layer.weight.sum((1, 2, 3)))


@torch.no_grad()
def start_as_identity(layer: nn.Conv2d) -> None:
    """Hands on as many of the first channels as fit."""
    count, middle = min(layer.weight.shape[:2]), layer.kernel_size[0] // 2
    layer.weight.mul_(FAINT)[:count, :count, middle, middle] += torch.eye(count, device=layer.weight.device)
    nn.init.zeros_(layer.get_parameter("bias"))


def start_as_shortcut(*layers: nn.Module) -> None:
    """Convolutions that carry pixels down to the features, or back up through pixel shuffles, as they are."""
    for layer in layers:
        assert isinstance(layer, nn.Conv2d)
        (start_as_pixel_shuffle if layer.stride == (2, 2) else start_as_identity)(layer)


@torch.no_grad()
def scale(parameters: Iterable[nn.Parameter], factor: float) -> None:
    for parameter in parameters:
        parameter.mul_(factor)
