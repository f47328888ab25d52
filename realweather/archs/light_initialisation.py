"""Where the light networks start from.

Nothing in them is normalised. From torch's defaults their features are under a tenth in size, so a hundred steps of a
bias can switch a ReLU off. These starts give features of about half a unit, which learn sooner.
"""

import torch
from basicsr.archs.arch_util import default_init_weights
from torch import nn

from realweather.archs.layers import ResidualBlock, zeroed

# Of photos in [0, 1]: a value's variance, and its correlations with the next pixel and with another channel.
VARIANCE, NEXT_PIXEL, OTHER_CHANNEL = 0.06, 0.95, 0.92
NOISE_VARIANCE = 1e-4


def start_at_unit_gain(*parts: nn.Module) -> None:
    """Each convolution keeps the size of its features, and each residual block adds nothing."""
    default_init_weights(list(parts), nonlinearity="linear")
    for layer in nn.ModuleList(parts).modules():
        if isinstance(layer, ResidualBlock):
            zeroed(layer.second)


@torch.no_grad()
def start_whitened(layer: nn.Module, contrast: float = 1.0) -> None:
    """Streaks count as much as colours in the first three inputs, which are a centred photo times `contrast`."""
    assert isinstance(layer, nn.Conv2d)
    offsets = torch.cartesian_prod(*(torch.arange(float(side)) for side in layer.kernel_size))
    channels = torch.eye(3).lerp(torch.ones(3, 3), OTHER_CHANNEL)
    variances, axes = torch.linalg.eigh(VARIANCE * torch.kron(channels, NEXT_PIXEL ** torch.cdist(offsets, offsets)))
    whitening = axes * (variances + NOISE_VARIANCE).rsqrt() @ axes.T
    filters = torch.randn(layer.out_channels, len(axes)) / len(axes) ** 0.5 @ whitening
    layer.weight[:, :3] = filters.view(-1, 3, *layer.kernel_size) / (2 * contrast)
