from itertools import cycle

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from realweather import Restorer
from realweather.inference.kernels import choosing, products, winograd

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")


@pytest.fixture
def timings(monkeypatch):
    """Makes our kernels take this share of torch's time, and lists what was timed."""

    def pretend(share):
        timed, seconds = [], cycle([share, 1.0])
        monkeypatch.setattr(choosing, "_ours_wins", {})
        monkeypatch.setattr(choosing, "_seconds", lambda kernel, sample: timed.append(kernel(sample)) or next(seconds))
        return timed

    return pretend


@pytest.mark.parametrize("seed", range(24))
def test_winograd_is_a_convolution_at_any_size(monkeypatch, seed):
    torch.manual_seed(seed)
    batch, inputs, outputs, at_once = torch.randint(1, 6, (4,)).tolist()
    size, padding = (3, 5)[seed % 2], seed % 3
    images = torch.randn(batch, inputs, *torch.randint(size, 30, (2,)).tolist())
    weight, bias = torch.randn(outputs, inputs, size, size) / size, torch.randn(outputs) if seed % 5 else None
    monkeypatch.setattr(winograd, "TILES_AT_ONCE", 3 * at_once)
    expected = F.conv2d(images, weight, bias, padding=padding)
    torch.testing.assert_close(winograd.conv(images, weight, bias, padding), expected, atol=2e-4, rtol=0)


@pytest.mark.parametrize("sharpness", [1, 100])
def test_attention_in_blocks_is_attention(monkeypatch, sharpness):
    monkeypatch.setattr(products, "QUERIES_AT_ONCE", 16)
    monkeypatch.setattr(products, "KEYS_AT_ONCE", 8)
    torch.manual_seed(0)
    parts = sharpness * torch.randn(2, 3, 37, 8), torch.randn(2, 3, 21, 8), torch.randn(2, 3, 21, 5)
    torch.testing.assert_close(products.attention(*parts), F.scaled_dot_product_attention(*parts), atol=1e-4, rtol=0)


@pytest.mark.parametrize("wins", [False, True])
@pytest.mark.parametrize(
    ("layer", "module", "ours"),
    [
        (nn.Conv2d(48, 48, 3, padding=1), winograd, "conv"),
        (nn.Conv2d(48, 48, 5, padding=2, padding_mode="reflect"), winograd, "conv"),
        (nn.Conv2d(48, 64, 1, bias=False), products, "pointwise_conv"),
        (nn.Linear(50, 48), products, "linear"),
        (lambda maps: F.scaled_dot_product_attention(*[maps.flatten(2).mT[None]] * 3), products, "attention"),
    ],
)
@torch.no_grad()
def test_the_faster_kernel_is_timed_once_and_gives_the_same_result(monkeypatch, timings, layer, module, ours, wins):
    images, calls, kernel = torch.randn(2, 48, 13, 50), [], getattr(module, ours)
    expected, timed = layer(images), timings(0.5 if wins else 0.9)
    monkeypatch.setattr(module, ours, lambda *given, **named: calls.append(1) or kernel(*given, **named))
    with choosing.FastestKernels():
        layer(images)
        calls.clear()
        torch.testing.assert_close(layer(images), expected, atol=2e-4, rtol=0)
    assert (len(timed), len(calls)) == (2, wins)


@torch.no_grad()
def test_other_calls_are_left_to_torch(timings):
    images, tokens, timed = torch.randn(1, 96, 30, 30), torch.randn(1, 1, 600, 8), timings(0.5)
    with choosing.FastestKernels():
        for settings in ({"stride": 2}, {"groups": 2}, {"dilation": 2}, {"padding": (1, 0)}, {"padding": "same"}):
            nn.Conv2d(96, 96, 3, **settings)(images)
        nn.Conv2d(96, 96, 1, padding=1)(images)
        nn.Conv2d(96, 8, 3)(images)
        nn.Conv2d(96, 96, 3).double()(images.double())
        F.conv2d(input=images, weight=torch.randn(96, 96, 3, 3))
        F.scaled_dot_product_attention(tokens, tokens, tokens, is_causal=True)
    assert not timed


def test_restorer_chooses_kernels_in_tuned_fp32_alone(timings):
    torch.manual_seed(0)
    network, photo = (
        nn.Sequential(nn.Conv2d(3, 48, 1), nn.Conv2d(48, 48, 3, 1, 1), nn.Conv2d(48, 3, 1)),
        torch.rand(3, 32, 32),
    )
    timed = timings(0.5)
    plain = Restorer(network, tune=False)(photo)
    Restorer(network, precision="bf16")(photo)
    assert not timed
    torch.testing.assert_close(Restorer(network, precision="fp32")(photo), plain, atol=1e-4, rtol=0)
    assert timed
