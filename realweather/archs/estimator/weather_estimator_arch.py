"""One estimator for both light networks. It is trained alone, and `realweather export --estimator` joins it to one."""

from typing import Any

from basicsr.utils.registry import ARCH_REGISTRY
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor

from realweather.archs.base import Limits, Restoration, RestorationNetwork
from realweather.archs.estimator.backbone import HUB_WEIGHTS
from realweather.archs.estimator.haze import HazeEstimator
from realweather.archs.estimator.overview import OVERVIEW_SIZE, Overview
from realweather.archs.view import WHOLE, View


@ARCH_REGISTRY.register()
class WeatherEstimator(RestorationNetwork):
    """Says whether a picture has haze, how thick it is at each place, and its colour. Alone, it always removes it.

    Args:
        backbone_weights: MobileNetV3-small's name on the Hugging Face hub; null starts it at random.
    """

    limits = Limits(multiple=1, halo=0, values_per_pixel=30, overview_size=OVERVIEW_SIZE)

    def __init__(self, *, backbone_weights: str | None = HUB_WEIGHTS) -> None:
        super().__init__()
        self.backbone_weights = backbone_weights
        self.haze = HazeEstimator()

    def load_pretrained_parts(self) -> None:
        if self.backbone_weights:
            self.haze.backbone.load_timm(load_file(hf_hub_download(self.backbone_weights, "model.safetensors")))

    def restore(self, frames: Tensor, view: View = WHOLE, *, state: Any = None, keep: int | None = None) -> Restoration:
        images = frames[:, :keep].flatten(0, 1)
        restored = self.haze(Overview.of(images)).remove(images)
        return Restoration(restored.unflatten(0, (len(frames), -1)))
