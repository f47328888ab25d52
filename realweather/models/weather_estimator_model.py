"""Training the weather estimator."""

import torch
from basicsr.utils.registry import MODEL_REGISTRY
from torch import Tensor
from torch.nn import functional as F

from realweather.archs.estimator.haze import THICKEST
from realweather.archs.estimator.overview import Overview
from realweather.archs.estimator.weather_estimator_arch import WeatherEstimator
from realweather.models.base import Batch, WeatherModel
from realweather.training.recording import as_recorded
from realweather.utils.errors import RealWeatherError

# Thinner haze than this, in mean optical thickness, is neither a yes nor a no: clear air has as much.
FAINT_HAZE = 0.15


@MODEL_REGISTRY.register()
class WeatherEstimatorModel(WeatherModel):
    """Teaches the estimator on a `HazyOverviewsDataset`.

    `presence_opt` teaches its yes or no. On hazy samples alone, `pixel_opt` scores the dehazed overview, and
    `amount_opt` the haze's thickness and colour.
    """

    net_g: WeatherEstimator
    special_losses = ("pixel", "presence", "amount")

    def degrade_batch(self, batch: Batch) -> Batch:
        if "thickness" not in batch:
            raise RealWeatherError("datasets.train.type: WeatherEstimatorModel learns only from HazyOverviewsDataset")
        return batch

    def compute_losses(self, batch: Batch, iteration: int) -> dict[str, Tensor]:
        overview = Overview(*batch["lq"].unbind(1))
        found = self.net_g.haze(as_recorded(overview))
        hazy, clean, true_thickness, true_airlight = (
            F.avg_pool2d(one, 2) for one in (overview.mean, batch["gt"], batch["thickness"], batch["airlight"])
        )
        amount = true_thickness.mean((1, 2, 3), keepdim=True)
        thickness, airlight = found.maps(hazy)
        scattered, truly_scattered = (1 - torch.exp(-one) for one in (thickness, true_thickness.clamp(max=THICKEST)))
        dehazed = airlight + (hazy - airlight) * thickness.exp()
        present = amount.flatten() > 0
        return {
            "l_pixel": self.losses["pixel"](dehazed.where(amount > 0, clean), clean),
            "l_haze": self.losses["presence"](found.logit, present, ~present | (amount.flatten() > FAINT_HAZE)),
            "l_thickness": self.losses["amount"](scattered * (amount > 0), truly_scattered),
            "l_airlight": self.losses["amount"](truly_scattered * airlight, truly_scattered * true_airlight),
        }
