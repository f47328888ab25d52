import pytest
import torch
from skimage import data

from realweather.archs.layers import ResidualBlock
from realweather.archs.light_initialisation import start_whitened
from realweather.archs.orcanet.orcanet_lite_arch import ORCANetLite
from realweather.archs.utilityir.utilityir_lite_arch import UtilityIRLite

PHOTO = torch.from_numpy(data.coffee()[100:228, 200:328]).permute(2, 0, 1)[None] / 255
CLIP = torch.stack([PHOTO, PHOTO.roll(2, 3)], dim=1)
NETWORKS = {
    "orcanet": lambda **options: ORCANetLite(cied=False, **options),
    "utilityir": lambda **options: UtilityIRLite(overview_size=None, context_blocks=1, **options),
}


@pytest.fixture(params=NETWORKS)
def build(request):
    torch.manual_seed(0)
    with torch.no_grad():
        yield NETWORKS[request.param]


@torch.no_grad()
def test_a_whitened_layer_answers_a_streak_far_more_than_an_even_brightening():
    torch.manual_seed(0)
    layer, streak = torch.nn.Conv2d(3, 32, 4, bias=False), torch.zeros(1, 3, 4, 4)
    streak[..., 1] = 1
    brightening = torch.full_like(streak, 0.5)  # Of the same energy.
    assert layer(streak).norm() < 2 * layer(brightening).norm()
    start_whitened(layer)
    assert layer(streak).norm() > 5 * layer(brightening).norm()


def test_a_new_network_changes_nothing_and_has_features_of_about_half_a_unit(build):
    network, sizes = build().eval(), []
    for block in network.modules():
        if isinstance(block, ResidualBlock):
            block.register_forward_pre_hook(lambda _, inputs: sizes.append(inputs[0].std()))
    assert torch.equal(network.restore(CLIP).frames, CLIP)
    assert 0.2 < min(sizes) <= max(sizes) < 1.5


def test_the_correction_scale_multiplies_the_correction(build):
    plain, halved = build().eval(), build(correction_scale=0.1).eval()
    for parameter in plain.parameters():
        parameter.add_(0.01 * torch.randn_like(parameter))
    halved.load_state_dict(plain.state_dict())
    correction, half = (network.restore(CLIP[:, :1]).frames - CLIP[:, :1] for network in (plain, halved))
    assert correction.std() > 0.01
    torch.testing.assert_close(2 * half, correction)
