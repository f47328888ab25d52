import pytest
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch.nn import functional as F

from realweather.archs.estimator.backbone import HUB_WEIGHTS
from realweather.archs.estimator.haze import HazeEstimate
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


@pytest.mark.parametrize("scale", [1, 3])
def test_an_overview_keeps_a_shadow_that_its_mean_loses(scale):
    picture = torch.full((3, 384 * scale, 640 * scale), 0.8)
    picture[:, 41 * scale : 43 * scale, 81 * scale : 83 * scale] = 0
    mean, lowest, highest = (part[0, 0, 10, 20] for part in overview_of(picture))
    assert mean == pytest.approx(0.6, abs=0.01) and lowest < 0.1 and highest == pytest.approx(0.8, abs=0.06)
