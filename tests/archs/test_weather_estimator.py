import pytest
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch.nn import functional as F

from realweather.archs.estimator.backbone import HUB_WEIGHTS
from realweather.archs.estimator.haze import HazeEstimate, keep_daylight, keep_sky
from realweather.archs.estimator.weather_estimator_arch import WeatherEstimator
from realweather.inference.judging.haze import overview_of
from realweather.synthesis.haze import add_haze
from tests.inference.toy_networks import photo


@torch.no_grad()
def test_the_backbone_with_timms_classifier_still_knows_a_cat_and_an_espresso():
    estimator, state = WeatherEstimator().eval(), load_file(hf_hub_download(HUB_WEIGHTS, "model.safetensors"))
    estimator.load_pretrained_parts()
    features = estimator.haze.backbone(torch.stack([photo(name, 224, 224) for name in ("chelsea", "coffee")]))[-1]
    hidden = F.hardswish(F.linear(features.mean((2, 3)), state["conv_head.weight"].flatten(1), state["conv_head.bias"]))
    assert F.linear(hidden, state["classifier.weight"], state["classifier.bias"]).argmax(1).tolist() == [285, 967]


def test_a_true_estimate_undoes_the_synthesisers_haze():
    clean, depth, airlight = photo("coffee", 12, 20)[None], torch.rand(1, 1, 12, 20), torch.tensor([[0.9, 0.8, 0.7]])
    hazy = add_haze(clean, depth, torch.tensor([1.5]), airlight)
    estimate = HazeEstimate(torch.ones(1), F.pad(1.5 * depth, (0, 0, 0, 0, 0, 2)), airlight[..., None, None])
    torch.testing.assert_close(estimate.remove(hazy), clean)


def test_too_bright_an_airlight_does_not_turn_day_into_night():
    hazy = 0.45 + 0.1 * (photo("coffee", 12, 20)[None] - 0.5)
    thickness = F.pad(torch.full((1, 1, 1, 1), 2.0), (0, 0, 0, 0, 0, 2))
    wrong, right = (HazeEstimate(torch.ones(1), thickness, torch.full((1, 3, 1, 1), grey)) for grey in (0.5, 0.44))
    guarded = keep_daylight(wrong, hazy).remove(hazy)
    assert wrong.remove(hazy).mean() < 0.05 and guarded.mean() == pytest.approx(0.32, abs=1e-3)
    assert guarded[0, 0].std() > 7 * hazy[0, 0].std()
    torch.testing.assert_close(keep_daylight(right, hazy).airlight, right.airlight)


@pytest.mark.parametrize("caption", [0.7, 1.0])
def test_a_wrong_airlight_neither_dims_nor_tints_a_foggy_sky(caption):
    hazy = torch.full((1, 3, 40, 50), 0.7)
    hazy[..., 20:, :], hazy[..., 0, 0] = 0.62, caption
    thickness = F.pad(torch.full((1, 1, 1, 1), 1.6), (0, 0, 0, 0, 0, 2))
    wrong, right = (
        HazeEstimate(torch.ones(1), thickness, torch.tensor(colour).view(1, 3, 1, 1))
        for colour in ([0.78, 0.82, 0.74], [0.7, 0.7, 0.7])
    )
    sky, guarded_sky = (one.remove(hazy)[0, :, 10, 10] for one in (wrong, keep_sky(wrong, hazy)))
    assert sky.mean() < 0.4 and (sky - sky.mean()).norm() > 0.2
    assert (
        guarded_sky.mean() == pytest.approx(0.92 * 0.7, abs=0.02) and (guarded_sky - guarded_sky.mean()).norm() < 0.045
    )
    torch.testing.assert_close(keep_sky(right, hazy).airlight, right.airlight)


@pytest.mark.parametrize("scale", [1, 3])
def test_an_overview_keeps_a_shadow_that_its_mean_loses(scale):
    picture = torch.full((3, 384 * scale, 640 * scale), 0.8)
    picture[:, 41 * scale : 43 * scale, 81 * scale : 83 * scale] = 0
    mean, lowest, highest = (part[0, 0, 10, 20] for part in overview_of(picture))
    assert mean == pytest.approx(0.6, abs=0.01) and lowest < 0.1 and highest == pytest.approx(0.8, abs=0.06)
