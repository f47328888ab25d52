import pytest
import torch
from basicsr.archs.arch_util import flow_warp
from basicsr.archs.spynet_arch import SpyNet
from skimage import data

from realweather import RealWeatherError
from realweather.archs.orcanet.alignment import align_neighbours
from realweather.archs.orcanet.flow import SpyNetFlow, scale_flow, warp
from tests.archs.orcanet.tiny import tiny_orcanet
from tests.host import tiny

ASTRONAUT = torch.from_numpy(data.astronaut()).permute(2, 0, 1)[None] / 255


@pytest.fixture
def spynet_file(shared):
    return str(shared / "reference" / "spynet_sintel_final.pth")


@torch.no_grad()
def test_spynet_agrees_with_basicsr_and_the_known_shift(spynet_file):
    ours = SpyNetFlow()
    ours.load_pretrained(spynet_file)
    pair = ASTRONAUT[..., 20:276, 20:276], ASTRONAUT[..., 17:273, 15:271]
    flow = ours(*pair)
    assert flow[0, :, 32:-32, 32:-32].mean(dim=(1, 2)).tolist() == pytest.approx([5, 3], abs=0.05)
    torch.testing.assert_close(flow, SpyNet(spynet_file)(*pair), atol=0.01, rtol=0)


@pytest.mark.parametrize("threads", [1, 4, 7])
@torch.no_grad()
def test_a_lone_image_is_warped_as_basicsr_does_by_any_number_of_threads(threads, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    image, flow = torch.rand(1, 3, 12, 10), 3 * torch.randn(1, 2, 12, 10)
    expected = flow_warp(image, flow.permute(0, 2, 3, 1), padding_mode="border")
    torch.testing.assert_close(warp(image, flow), expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("estimator", ["spynet", "lucas_kanade"])
@torch.no_grad()
def test_both_directions_warp_a_neighbour_onto_its_frame(estimator, request):
    weights = request.getfixturevalue("spynet_file") if estimator == "spynet" else None
    network = tiny_orcanet(flow=estimator, flow_weights=weights, cied=False)
    network.load_pretrained_parts()
    clip = torch.stack([ASTRONAUT[..., 4 * time : 256 + 4 * time, 8 * time : 256 + 8 * time] for time in range(3)], 1)
    before, after = align_neighbours(network.flow, clip)
    assert before.mask.flatten().tolist() == [0, 1, 1]
    assert after.mask.flatten().tolist() == [1, 1, 0]
    for link, neighbour, shift in ((before, clip[:, 0], [2, 1]), (after, clip[:, 2], [-2, -1])):
        assert link.flow[0, 1].flatten(1).median(dim=1).values.tolist() == pytest.approx(shift, abs=0.15)
        error = (warp(neighbour, scale_flow(link.flow[:, 1], 4)) - clip[:, 1])[..., 24:-24, 24:-24]
        assert error.abs().mean() < 0.2 * (neighbour - clip[:, 1]).abs().mean()


def test_warping_is_exact_in_bf16_on_wide_frames():
    row = torch.rand(1, 1, 1, 1280).bfloat16()
    flow = torch.tensor([3.0, 0.0]).view(1, 2, 1, 1).expand(1, 2, 1, 1280).bfloat16()
    torch.testing.assert_close(warp(row, flow)[..., :-3], row[..., 3:], atol=1e-3, rtol=0)


def test_missing_and_wrong_pretrained_parts_are_named_together(tmp_path):
    (tmp_path / "flow.pth").write_text("not weights")
    network = tiny_orcanet(
        flow="spynet", flow_weights=str(tmp_path / "flow.pth"), depth="depth_anything", depth_weights=str(tmp_path)
    )
    with pytest.raises(RealWeatherError, match=r"(?s)flow\.pth is not SPyNet.*cannot load Depth-Anything"):
        network.load_pretrained_parts()
    with pytest.raises(RealWeatherError, match=r"absent\.pth is missing.*https://"):
        SpyNetFlow().load_pretrained(str(tmp_path / "absent.pth"))


def test_a_flow_that_is_not_finite_does_not_crash_the_backward_pass():
    def work():
        images, flow = torch.rand(2, 3, 16, 16, requires_grad=True), torch.zeros(2, 2, 16, 16)
        flow[0, 0], flow[1, 1, :8] = torch.nan, torch.inf
        warp(images, flow.requires_grad_()).sum().backward()
        assert images.grad.sum().item() == pytest.approx(images.numel())

    assert tiny.exit_code(tiny.fork(work)) == 0
