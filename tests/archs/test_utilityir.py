from functools import partial

import pytest
import torch
from safetensors.torch import load_file
from torch.nn import functional as F

from realweather import RealWeatherError
from realweather.archs.utilityir.adain import LocalGlobalAdaIN
from realweather.archs.utilityir.attention import CrossAttention, WindowCrossAttention
from realweather.archs.utilityir.norms import SampleNorm
from realweather.archs.utilityir.restorenet_lite import mix_severities
from realweather.archs.utilityir.utilityir_arch import UtilityIR
from realweather.archs.utilityir.utilityir_lite_arch import UtilityIRLite
from realweather.archs.view import View, unshared
from realweather.inference.weights.utilityir_authors import _their_keys, convert_released, is_released_layout

SMALL = {"width": 4, "residual_blocks": 1, "reconstruction_blocks": 1}
LAYOUTS = {
    "paper": partial(UtilityIR, **SMALL),
    "light": partial(UtilityIRLite, **SMALL, overview_size=None),
    "dehazing": partial(UtilityIRLite, **SMALL, overview_size=(32, 32), dehazer_width=8),
}


def shaken(module, by=0.05):
    """As if trained: no layer is zero any more."""
    with torch.no_grad():
        for parameter in module.parameters():
            parameter += by * torch.randn_like(parameter)
    return module


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(params=LAYOUTS)
def network(request):
    return shaken(LAYOUTS[request.param]())


def load(state):
    options, converted = convert_released(state)
    assert options.pop("type") == "UtilityIR"
    with torch.device("meta"):
        network = UtilityIR(**options)
    network.load_state_dict(converted, assign=True)
    return network


def released_state(network):
    parts = {}
    for name, value in network.state_dict().items():
        keys = _their_keys(name)
        for key, part in zip(keys, value.chunk(len(keys)), strict=True):
            parts.setdefault(key, []).append(part)
    return {key: torch.cat(values) for key, values in parts.items()}


def test_the_default_is_the_papers_size():
    with torch.device("meta"):
        assert sum(parameter.numel() for parameter in UtilityIR().parameters()) == 26_254_176


def test_the_released_keys_load(shared):
    rows = [line.split("\t") for line in (shared / "reference/utilityir_released_keys.tsv").read_text().splitlines()]
    state = {key: torch.zeros(()).expand(*map(int, shape.split("x"))) for key, shape in rows[1:]}
    assert sum(parameter.numel() for parameter in load(state).parameters()) == 26_254_176


def test_outputs_match_the_authors_code(shared):
    network = load(torch.load(shared / "reference/utilityir_small.pth", weights_only=True))
    expected = load_file(shared / "reference/utilityir_small_io.safetensors")
    result = network.restore(expected["input"][:, None])
    found = {
        "output": result.frames,
        "type_map": result.internals["type_map"],
        "severity": result.estimates["severity"],
    }
    for name, value in found.items():
        torch.testing.assert_close(value[:, 0], expected[name], atol=1e-4, rtol=0)
    torch.testing.assert_close(result.estimates["score"], expected["score"], atol=0, rtol=1e-4)


def test_sizes_are_read_off_a_checkpoint_saved_from_several_gpus():
    network = shaken(UtilityIR(width=6, residual_blocks=2, reconstruction_blocks=3, mlp_width=5))
    state = {f"module.{key}": value for key, value in released_state(network).items()}
    assert is_released_layout(state)
    assert not is_released_layout(network.state_dict())
    torch.testing.assert_close(load(state).state_dict(), network.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize(
    ("key", "value"), [("R.att.k_enc.0.bias", None), ("recon.up_0.0.bias", torch.zeros(3)), ("R.new", torch.zeros(3))]
)
def test_a_faulty_checkpoint_names_the_key(key, value):
    with pytest.raises(RealWeatherError, match=key):
        convert_released(released_state(UtilityIR(**SMALL)) | {key: value})


def test_adain_follows_equation_4():
    layer = shaken(LocalGlobalAdaIN(6, 4, 8))
    features, type_map, severity = torch.randn(2, 6, 5, 7), torch.randn(2, 4, 5, 7), torch.randn(2, 4)
    (local_scale, local_shift), (scale, shift) = layer.local_affine(type_map), layer.global_affine(severity)
    expected = scale * (local_scale * F.instance_norm(features) + local_shift) + shift
    torch.testing.assert_close(layer(features, type_map, severity, unshared), expected)


def test_sample_norm_uses_the_unbiased_deviation():
    normalised = SampleNorm(1)(torch.tensor([1.0, 3.0, 5.0]).view(1, 1, 1, 3), unshared)
    assert normalised.flatten().tolist() == pytest.approx([-1, 0, 1], abs=1e-4)


def test_attention_matches_torchs_own():
    layer, features, type_map = CrossAttention(8, 4, heads=2), torch.randn(2, 8, 3, 5), torch.randn(2, 4, 3, 5)
    reference = torch.nn.MultiheadAttention(8, 2, batch_first=True)
    projections = layer.project_query, layer.project_key, layer.project_value
    reference.in_proj_weight.data = torch.cat([projection.weight for projection in projections])
    reference.in_proj_bias.data = torch.cat([projection.bias for projection in projections])
    reference.out_proj = layer.project_out
    tokens = [maps.flatten(2).mT for maps in (layer.query(type_map), layer.key(features), layer.value(features))]
    expected = features + reference(*tokens)[0].mT.reshape_as(features)
    torch.testing.assert_close(layer(features, type_map, unshared), expected)


def test_window_attention_treats_a_crop_as_it_does_the_whole():
    layer = shaken(WindowCrossAttention(6, 4, heads=2, window=2))
    features, type_map = torch.randn(2, 6, 4, 6), torch.randn(2, 4, 4, 6)
    crop = (..., slice(2, 4), slice(2, 6))
    torch.testing.assert_close(layer(features[crop], type_map[crop]), layer(features, type_map)[crop])


@pytest.mark.parametrize("size", [(1, 1), (5, 37), (33, 18)])
def test_any_size_is_restored(network, size):
    result = network.restore(torch.rand(2, 3, 3, *size), keep=2)
    assert result.frames.shape == (2, 2, 3, *size)
    assert result.frames.isfinite().all()
    assert all(value.shape[:2] == (2, 2) for value in (result.estimates | result.internals).values())


def test_images_do_not_affect_each_other(network):
    images = torch.rand(2, 3, 24, 24)
    torch.testing.assert_close(network(images)[1:], network(images[1:]), atol=1e-4, rtol=0)


@pytest.mark.parametrize("layout", ["paper", "light"])
def test_training_starts_from_the_identity(layout):
    images = torch.rand(1, 3, 9, 14)
    assert torch.equal(LAYOUTS[layout]()(images), images)


def test_a_share_of_the_severities_is_averaged_with_two_others():
    assert mix_severities(torch.tensor([[3.0], [6.0], [12.0], [0.0]]), 0.5).flatten().tolist() == [5, 3, 12, 0]


def test_severities_are_mixed_in_training_alone():
    network, images = shaken(LAYOUTS["light"](mixed_share=0.5)), torch.rand(4, 3, 32, 32)
    images *= torch.linspace(0.2, 1, 4).view(4, 1, 1, 1)
    in_training, in_use = network.train()(images), network.eval()(images)
    assert [torch.equal(*pair) for pair in zip(in_training, in_use, strict=True)] == [False, False, True, True]
    torch.testing.assert_close(network(images[:1]), in_use[:1])


@pytest.mark.parametrize("relu_first", [False, True])
def test_a_shift_switches_a_block_off_only_before_its_relu(relu_first):
    block = LAYOUTS["light"](relu_first=relu_first).body.blocks[0]
    block.conv2.reset_parameters()
    torch.nn.init.constant_(block.local_affine.bias[1], -100)
    features, condition = torch.randn(1, block.conv1.in_channels, 4, 4), block.local_affine.in_features
    block(features, torch.zeros(1, condition, 4, 4), torch.zeros(1, condition)).sum().backward()
    assert block.conv1.weight.grad.any() == relu_first


def test_a_given_severity_replaces_the_encoders(network):
    frames = torch.rand(1, 1, 3, 16, 16)
    own = network.restore(frames)
    assert torch.equal(network.restore(frames, severity=own.estimates["severity"]).frames, own.frames)
    moved = network.restore(frames, severity=own.estimates["severity"] + 5)
    assert not torch.equal(moved.frames, own.frames)
    assert torch.equal(moved.estimates["score"], own.estimates["score"])


@pytest.mark.parametrize("layout", ["paper", "light"])
@torch.no_grad()
def test_a_tile_that_replays_the_shared_estimates_matches_the_whole(layout):
    network, recorded = shaken(LAYOUTS[layout](), by={"paper": 0.05, "light": 0.15}[layout]), []
    frames = torch.rand(1, 1, 3, 32, 256) * torch.linspace(0, 1, 256)

    def record(estimate):
        recorded.append(estimate())
        return recorded[-1]

    whole = network.restore(frames, View(share=record)).frames[..., :32]
    tile = network.restore(frames[..., :128], View(share=lambda _: recorded.pop(0))).frames[..., :32]
    assert not recorded
    torch.testing.assert_close(tile, whole, atol=1e-5, rtol=0)
    assert (network.restore(frames[..., :128]).frames[..., :32] - whole).abs().max() > 1e-5


def test_every_parameter_learns_in_bf16(network):
    with torch.autocast("cpu", torch.bfloat16):
        result = network.restore(torch.rand(2, 1, 3, 32, 32))
    (result.frames.square().mean() + result.estimates["score"].mean()).backward()
    assert result.frames.dtype == result.estimates["score"].dtype == torch.float32
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())


@pytest.mark.parametrize("options", [{"layout": "large"}, {"width": 5}, {"overview_size": (8, 8)}, {"heads": 0}])
def test_bad_options_are_refused(options):
    with pytest.raises(RealWeatherError, match=next(iter(options))):
        UtilityIR(**options)


def test_a_new_network_carries_single_pixels_through_its_quarter_size_features():
    torch.manual_seed(0)
    body, image = UtilityIR(width=16).body, torch.rand(1, 3, 32, 32)
    seen = []
    body.reconstruction.to_image[3].register_forward_hook(lambda *call: seen.append(call[2]))
    spotted = image.clone()
    spotted[..., 13, 18] += 0.5
    with torch.no_grad():
        for one in (image, spotted):
            body(one, None, lambda estimate: estimate())
    energy = (seen[1] - seen[0]).square().sum((0, 1))
    assert energy[11:16, 16:21].sum() > 0.6 * energy.sum()  # Within reach of the first convolution alone.
