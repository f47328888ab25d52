import pytest
import torch
from skimage import data
from torch import nn
from torch.nn import functional as F

from realweather.archs.basicvsrpp_arch import BasicVSRPlusPlusBaseline
from realweather.archs.initialisation import start_as_shortcut
from realweather.archs.layers import conv
from realweather.archs.orcanet.orcanet_arch import ORCANet

NETWORKS = {
    "orcanet": lambda: ORCANet(
        width=16, channels=64, passes=1, encoder_blocks=[], decoder_blocks=[], **WITHOUT_ORCANETS_PARTS
    ),
    "basicvsrpp": lambda: BasicVSRPlusPlusBaseline(
        mid_channels=16, num_blocks=1, deformable_groups=2, head_channels=16, flow="lucas_kanade"
    ),
}
WITHOUT_ORCANETS_PARTS = dict.fromkeys(["cied", "propagation", "static_prompt", "dynamic_prompt"], False)


@torch.no_grad()
def test_a_shortcut_carries_each_pixel_down_and_back_to_its_place():
    torch.manual_seed(0)
    down, across = conv(3, 16, 3, 2), conv(16, 12)
    start_as_shortcut(down, across)
    pixels = torch.randn(1, 3, 16, 16)
    assert (down(pixels)[:, :12] - F.pixel_unshuffle(pixels, 2)).std() < 0.1
    assert (nn.PixelShuffle(2)(across(down(pixels))) - pixels).std() < 0.15


@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_without_a_skip_connection_starts_near_its_input_and_can_reach_single_pixels(name):
    """A speck reaches the last layer in its own place. From torch's defaults it is spread over cells."""
    torch.manual_seed(0)
    network, seen = NETWORKS[name](), []
    last = network.decoder.to_full[-1] if name == "orcanet" else network.body.conv_last
    last.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][0]))
    clean = torch.from_numpy(data.coffee()[100:132, 200:232]).permute(2, 0, 1).expand(1, 2, -1, -1, -1) / 255
    speckled = clean.clone()
    speckled[..., 17, 18] += 0.5
    with torch.no_grad():
        assert (network.restore(clean).frames - clean).abs().max() < 0.02
        before, seen[:] = seen[0], []
        network.restore(speckled)
    change = (seen[0] - before).square().sum(0)
    assert change[16:19, 17:20].sum() > 0.7 * change.sum()
