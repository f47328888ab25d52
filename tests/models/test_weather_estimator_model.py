import math

import pytest
import torch
from basicsr.losses import build_loss

from realweather import RealWeatherError
from realweather.archs.estimator.haze import HazeEstimate
from realweather.archs.estimator.weather_estimator_arch import WeatherEstimator
from realweather.models.weather_estimator_model import WeatherEstimatorModel


class Guess(torch.nn.Module):
    def __init__(self, thickness, airlight):
        super().__init__()
        maps = torch.tensor([thickness, 0.0, 0.0]).view(1, 3, 1, 1).expand(2, -1, -1, -1)
        self.estimate = HazeEstimate(torch.zeros(2), maps, torch.full((2, 3, 1, 1), airlight))

    def forward(self, overview):
        return self.estimate


def objective(estimator):
    model = WeatherEstimatorModel.__new__(WeatherEstimatorModel)
    model.net_g = WeatherEstimator()
    model.net_g.haze = estimator
    kinds = {"pixel": "L1Loss", "presence": "PresenceLoss", "amount": "L1Loss"}
    model.losses = {name: build_loss({"type": kind}) for name, kind in kinds.items()}
    return model


@pytest.mark.parametrize(
    ("thickness", "airlight", "expected"),
    [(math.log(2), 0.8, (0, 0, 0)), (math.log(2), 0.9, (0.05, 0, 0.025)), (0.0, 0.8, (0.15, 0.25, 0))],
)
def test_only_the_hazy_sample_teaches_the_amount(thickness, airlight, expected):
    """A scene of 0.2, once clear, and once half hidden by an airlight of 0.8."""
    ones = torch.ones(2, 3, 96, 160)
    batch = {
        "lq": torch.tensor([0.2, 0.5]).view(2, 1, 1, 1, 1).expand(-1, 3, 3, 96, 160),
        "gt": 0.2 * ones,
        "thickness": torch.tensor([0, math.log(2)]).view(2, 1, 1, 1) * ones[:, :1],
        "airlight": 0.8 * ones,
    }
    terms = objective(Guess(thickness, airlight)).compute_losses(batch, 1)
    assert [float(terms[name]) for name in ("l_pixel", "l_thickness", "l_airlight")] == pytest.approx(
        expected, abs=1e-5
    )
    assert float(terms["l_haze"]) == pytest.approx(math.log(2))


def test_another_data_set_is_refused_by_name():
    with pytest.raises(RealWeatherError, match=r"datasets\.train\.type.*HazyOverviewsDataset"):
        objective(Guess(0.0, 1.0)).degrade_batch({"lq": torch.zeros(1), "gt": torch.zeros(1)})
