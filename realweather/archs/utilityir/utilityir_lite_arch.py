"""Our light photo network, built from UtilityIR's parts."""

from typing import Annotated, Any

import torch
from annotated_types import Gt
from basicsr.utils.registry import ARCH_REGISTRY
from torch import Tensor

from realweather.archs.base import Limits, Restoration
from realweather.archs.dehazing import LightDehazer, dehaze
from realweather.archs.estimator.weather_estimator_arch import WeatherEstimator
from realweather.archs.utilityir.restorenet_lite import COARSEST_STRIDE, WINDOW, RestoreNetLite
from realweather.archs.utilityir.utilityir_arch import SeverityGuidedNetwork, check_heads
from realweather.archs.view import View
from realweather.options.schema import Count, Natural, Proportion
from realweather.options.section import Section


@ARCH_REGISTRY.register()
class UtilityIRLite(SeverityGuidedNetwork):
    """UtilityIR's parts in a small U-Net for CPUs, behind a coarse dehazer. It is not the paper's network."""

    class Options(Section):
        width: Count = 32
        """Channels at half size."""
        residual_blocks: Natural = 3
        """Modulated blocks, at one eighth of the size."""
        relu_first: bool = False
        """Modulate after a block's ReLU. Before it, the shift that all channels share can switch most of them off."""
        reconstruction_blocks: Natural = 1
        """Blocks at quarter size after the attention."""
        heads: Count = 2
        """Heads of the attention."""
        plain_blocks: tuple[Natural, Natural, Natural] = (1, 1, 1)
        """Blocks at half and quarter size on the way down, and at half size on the way up."""
        context_blocks: Natural = 0
        """Blocks at one sixteenth of the size, which see the whole of a drop on the lens."""
        overview_size: tuple[Count, Count] | None = (48, 80)
        """The size at which haze is judged on the whole image; null leaves out the dehazer."""
        dehazer_width: Count = 24
        """Channels of the dehazer."""
        mixed_share: Proportion = 0.0
        """The share of a training batch whose severity is mixed with others', which teaches uneven weather."""
        correction_scale: Annotated[float, Gt(0)] = 0.2
        """Multiplies the last layer's correction, so that a step of learning shakes it less."""
        estimator: bool = False
        """Carry the weather estimator, which never learns here. `realweather export --estimator` adds one."""

    def __init__(self, **given: Any) -> None:
        super().__init__()
        options = self.Options.parse(given)
        check_heads(options.width, options.heads)
        width, plain, size = options.width, options.plain_blocks, options.overview_size
        blocks = (plain[0], plain[1], options.residual_blocks, options.reconstruction_blocks, plain[2])
        self.body = RestoreNetLite(
            inputs=6 if size else 3,
            width=width,
            blocks=blocks,
            heads=options.heads,
            context_blocks=options.context_blocks,
            mixed_share=options.mixed_share,
            relu_first=options.relu_first,
            correction_scale=options.correction_scale,
        )
        self.dehazer = LightDehazer(options.dehazer_width) if size else None
        self.estimator = WeatherEstimator().requires_grad_(False) if options.estimator else None
        self.limits = Limits(
            COARSEST_STRIDE * WINDOW,
            halo=96 if options.context_blocks else 64,
            values_per_pixel=30 + 1.5 * width,
            overview_size=size,
        )

    def _prepare(self, frames: Tensor, padded: Tensor, view: View) -> tuple[Tensor, Restoration]:
        dehazed = dehaze(self.dehazer, self.limits.overview_size, frames, padded, view.padded_like(frames, padded))
        return torch.cat([dehazed.frames, padded], dim=2) if self.dehazer else padded, dehazed
