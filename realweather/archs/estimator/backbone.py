"""MobileNetV3-small, whose ImageNet features tell haze from a pale scene far better than any that we can teach."""

import re
from functools import partial

from torch import Tensor, nn
from torchvision.models import mobilenet_v3_small

from realweather.archs.layers import channels_last

HUB_WEIGHTS = "timm/mobilenetv3_small_100.lamb_in1k"
# The layers of timm's blocks, in the order in which both it and torchvision run them.
_ORDER = (
    "conv_stem",
    "conv_pw",
    "conv",
    "bn1",
    "conv_dw",
    "bn2",
    "se.conv_reduce",
    "se.conv_expand",
    "conv_pwl",
    "bn3",
)
_FIRST_BLOCK_ORDER = ("conv_dw", "bn1", "se.conv_reduce", "se.conv_expand", "conv_pw", "bn2")


class Backbone(nn.Sequential):
    """Layer 3 has 24 channels at 1/8 of the size, 8 has 48 at 1/16, and 12 has 576 at 1/32."""

    def __init__(self) -> None:
        super().__init__(*mobilenet_v3_small(norm_layer=partial(nn.BatchNorm2d, eps=1e-5)).features)

    def forward(self, images: Tensor) -> list[Tensor]:
        features = [channels_last((images - 0.45) / 0.225)]
        for layer in self:
            features.append(layer(features[-1]))
        return features[1:]

    def load_timm(self, state: dict[str, Tensor]) -> None:
        def place(name: str) -> tuple[str, int]:
            block, layer = re.findall(r"^(blocks\.\d\.\d\.)?(.*)", name)[0]
            return block, (_FIRST_BLOCK_ORDER if block == "blocks.0.0." else _ORDER).index(layer)

        theirs = sorted({key.rpartition(".")[0] for key in state} - {"conv_head", "classifier"}, key=place)
        ours = [layer for layer in self.modules() if isinstance(layer, nn.Conv2d | nn.BatchNorm2d)]
        for name, layer in zip(theirs, ours, strict=False):
            layer.load_state_dict({key: state[f"{name}.{key}"] for key in layer.state_dict()})
