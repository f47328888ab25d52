import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from skimage import data

from realweather import RealWeatherError
from realweather.archs.dehazing import dehaze
from realweather.archs.orcanet import depth
from realweather.archs.orcanet.cied import CIED
from realweather.archs.orcanet.depth import DepthAnything
from realweather.archs.view import WHOLE
from realweather.inference.weights.migration import upgrade_network, upgrade_tensors
from realweather.synthesis import plan_weather, render
from realweather.synthesis.depth_sources import steady_distances
from realweather.utils.depth import distance


def test_near_is_small_after_inverse_depth_becomes_distance():
    assert distance(torch.tensor([0.0, 1 / 3, 1.0])).tolist() == pytest.approx([1, 0.5, 0.25])


def test_pretrained_weights_load_from_a_folder_only_into_the_same_layout(tmp_path):
    published, ours = DepthAnything((9, 10, 11, 12)), DepthAnything((9, 10, 11, 12))
    published.model.save_pretrained(tmp_path)
    ours.load_pretrained(str(tmp_path))
    frames = torch.rand(1, 3, 28, 42)
    assert torch.equal(ours(frames), published(frames))
    with pytest.raises(RealWeatherError, match=r"depth_layers: \[9, 10, 11, 12\]"):
        DepthAnything((3, 6, 9, 12)).load_pretrained(str(tmp_path))

    # Ours, and those of a checkpoint that was saved under the published names, as transformers 5.0 did.
    saved = {f"dehazer.depth.model.{key}": value for key, value in load_file(tmp_path / "model.safetensors").items()}
    stored = {f"dehazer.depth.{key}": value for key, value in ours.state_dict().items()}
    assert len(saved.keys() - stored.keys()) == 96
    torch.testing.assert_close(upgrade_tensors(saved), stored, atol=0, rtol=0)


def test_stored_names_outlast_a_renaming_in_transformers(monkeypatch):
    from transformers import DepthAnythingForDepthEstimation, core_model_loading

    today = DepthAnything((9, 10, 11, 12)).state_dict()
    build, revert = DepthAnythingForDepthEstimation.__init__, core_model_loading.revert_weight_conversion

    def build_renamed(model, config):
        build(model, config)
        model.head.last = model.head._modules.pop("conv3")
        model.head.__dict__["conv3"] = model.head.last

    monkeypatch.setattr(DepthAnythingForDepthEstimation, "__init__", build_renamed)
    monkeypatch.setattr(
        core_model_loading,
        "revert_weight_conversion",
        lambda *given: {key.replace("head.last", "head.conv3"): value for key, value in revert(*given).items()},
    )
    later = DepthAnything((9, 10, 11, 12))
    later.load_state_dict(today)
    assert torch.equal(later.model.head.last.weight, today["model.head.conv3.weight"])
    assert later.state_dict().keys() == today.keys()


def test_cied_undoes_the_synthesisers_haze_given_the_true_depth_beta_and_airlight(tmp_path, monkeypatch):
    clean = torch.from_numpy(data.coffee()[:252, :448]).permute(2, 0, 1)[None] / 255
    rows, columns = np.mgrid[0:1:252j, 0:1:448j].astype(np.float32)
    inverse = 5 + 4 * rows + np.sin(6 * columns) ** 2  # From 5 to 10: the far end is not at zero.
    (true_depth,) = steady_distances([inverse], tmp_path)
    plan = plan_weather(1, seed=1, frames=20, types=["haze"])
    time = int(plan.intensity["haze"].argmax())
    hazy = (255 * render(clean, torch.from_numpy(true_depth)[None, None], plan.window(time, time + 1))).round() / 255
    beta, airlight = (torch.tensor([plan.labels()[time][key]]) for key in ("beta", "airlight"))

    cied = CIED(DepthAnything((9, 10, 11, 12)), [2], (0, 3))
    estimate = cied.estimate
    monkeypatch.setattr(depth, "inverse_depth", lambda *_: 3 * torch.from_numpy(inverse)[None, None])
    monkeypatch.setattr(cied, "estimate", lambda overview: (beta, airlight, estimate(overview)[2]))

    def psnr():
        found = dehaze(cied, (252, 448), hazy[None], hazy[None], WHOLE.padded_like(hazy[None], hazy[None])).frames[0]
        return -10 * (found - clean).square().mean().log10()

    assert psnr() > 40
    cied.depth.scale = upgrade_network({"type": "ORCANet"})["depth_scale"]
    assert psnr() < 25


def test_an_untrained_depth_model_gives_depth_and_learns_in_bf16():
    torch.manual_seed(0)
    model = DepthAnything((9, 10, 11, 12))
    with torch.autocast("cpu", torch.bfloat16):
        depth = model(torch.rand(1, 3, 28, 42))
    depth.mean().backward()
    assert len(depth.unique()) > 30
    assert model.get_parameter("model.head.conv1.weight").grad.any()
