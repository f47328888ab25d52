"""Our light video network, built from ORCANet's parts."""

from dataclasses import replace
from typing import Annotated, Any, Literal

import torch
from annotated_types import Gt
from basicsr.utils.registry import ARCH_REGISTRY
from torch import Tensor, nn

from realweather.archs.base import Restoration
from realweather.archs.estimator.weather_estimator_arch import WeatherEstimator
from realweather.archs.layers import ResidualBlock, conv
from realweather.archs.light_initialisation import start_at_unit_gain, start_whitened
from realweather.archs.orcanet.alignment import Neighbours, aligned_differences
from realweather.archs.orcanet.decoder import DecoderLite
from realweather.archs.orcanet.orcanet_arch import ORCANet
from realweather.archs.orcanet.stem import Stem
from realweather.options.schema import Count, Natural, Proportion


@ARCH_REGISTRY.register()
class ORCANetLite(ORCANet):
    """ORCANet for CPUs and short trainings, and not the paper's network. It has ORCANet's keys, and these defaults.

    It has plain residual blocks for NAFNet's, nothing at full size, and a skip connection at half size. It sees each
    frame's aligned neighbours, and corrects the dehazed frame.
    """

    class Options(ORCANet.Options):
        channels: Count = 48
        passes: Count = 2
        encoder_blocks: tuple[Natural, ...] = (1,)
        decoder_blocks: tuple[Natural, ...] = (1,)
        depth: Literal["depth_anything", "light"] = "light"
        beta_widths: tuple[Count, ...] = (16,)
        overview_size: tuple[Count, Count] = (48, 80)
        flow: Literal["spynet", "lucas_kanade"] = "lucas_kanade"
        prompt_channels: Count = 16
        prompt_size: Count = 4
        unlinked_share: Proportion = 0.0
        """The share of a training batch's clips that get no neighbours, which teaches single frames."""
        correction_scale: Annotated[float, Gt(0)] = 0.2
        """Multiplies the last layer's correction, so that a step of learning shakes it less."""
        estimator: bool = False
        """Carry the weather estimator, which never learns here. `realweather export --estimator` adds one."""

    block, refinement, prompt_kernel = ResidualBlock, nn.Identity, 1

    def __init__(self, **given: Any) -> None:
        super().__init__(**given)
        start_at_unit_gain(self.stem, self.passes)
        start_whitened(next(self.stem.to_half.children()), contrast=2)
        self.estimator = WeatherEstimator().requires_grad_(False) if self.options.estimator else None
        held = self.limits.held_per_pixel + self.options.width / 4 + 6  # The skips to the decoder.
        self.limits = replace(self.limits, halo=48, held_per_pixel=held, lookahead=2 * self.options.propagation)

    def _build_stem(self) -> Stem:
        # It also sees the transmission, and for each side a neighbour and whether there is one.
        inputs, width = 3 + self.options.cied + 8 * self.options.propagation, self.options.width
        return Stem(nn.Sequential(conv(inputs, width, 4, 2), ResidualBlock(width)), width, self.options.channels)

    def _build_decoder(self, inputs: int) -> nn.Module:
        decoder = DecoderLite(inputs, self.options.width, 2 * self.options.propagation, self.options.correction_scale)
        start_at_unit_gain(decoder.to_full[0])
        return decoder

    def _unlinked(self, batch: int) -> int:
        return round(batch * self.options.unlinked_share * self.training)

    def _encode(
        self, time: int, base: Tensor, dehazed: Restoration, neighbours: Neighbours | None, frame_before: Tensor | None
    ) -> tuple[Tensor, list[Tensor]]:
        coarse = dehazed.frames.detach()
        frame = coarse[:, time]
        cues = [2 * frame - 1, *([dehazed.internals["transmission"][:, time].detach()] if self.dehazer else [])]
        differences = aligned_differences(time, coarse, neighbours, frame_before) if neighbours else []
        for difference, neighbour in zip(differences, neighbours or (), strict=True):
            cues += [4 * difference, neighbour.mask[:, time].expand_as(frame[:, :1])]
        half, features = self.stem(torch.cat(cues, dim=1))
        return features, [dehazed.frames[:, time], half, *differences]
