"""UtilityIR: "Always Clear Days: Degradation Type and Severity Aware All-In-One Adverse Weather Removal"."""

from dataclasses import replace
from typing import Any, Literal

import torch
from basicsr.utils.registry import ARCH_REGISTRY
from torch import Tensor, nn

from realweather.archs.base import Restoration, RestorationNetwork, pad_to_multiple
from realweather.archs.dehazing import LightDehazer
from realweather.archs.utilityir.light import LightLayout
from realweather.archs.utilityir.paper import PaperLayout
from realweather.archs.view import WHOLE, View, make_overview
from realweather.errors import RealWeatherError


@ARCH_REGISTRY.register()
class UtilityIR(RestorationNetwork):
    """Restores each image alone, guided by the type and severity of its weather. The defaults are the paper's.

    Args:
        layout: `paper`, or `light`, a U-Net of the same parts for CPUs.
        width: Channels at the finest level: full size in the paper's layout, half size in the light one.
        residual_blocks: Blocks with DI-LGAdaIN: at quarter size in the paper's layout, one eighth in the light one.
        reconstruction_blocks: Blocks at quarter size after the attention.
        heads: Heads of the attention.
        mlp_width: Paper's layout: the hidden size of the MLPs that turn severity into scales and shifts.
        plain_blocks: Light layout: blocks at half and quarter size on the way down, and at half size on the way up.
        overview_size: Light layout: dehaze first, judging the haze from the whole image at this height and width.
        dehazer_width: Channels of that dehazer.
    """

    def __init__(
        self,
        *,
        layout: Literal["paper", "light"] = "paper",
        width: int = 64,
        residual_blocks: int = 7,
        reconstruction_blocks: int = 5,
        heads: int = 2,
        mlp_width: int = 32,
        plain_blocks: tuple[int, int, int] = (1, 1, 1),
        overview_size: tuple[int, int] | None = None,
        dehazer_width: int = 24,
    ) -> None:
        super().__init__()
        if heads < 1 or width < 2 or width % heads:
            raise RealWeatherError(f"UtilityIR: width ({width}) must be at least 2 and a multiple of heads ({heads})")
        if min(residual_blocks, reconstruction_blocks, *plain_blocks) < 0:
            raise RealWeatherError("UtilityIR: the numbers of blocks cannot be negative")
        self.body: PaperLayout | LightLayout
        if layout == "light":
            blocks = (plain_blocks[0], plain_blocks[1], residual_blocks, reconstruction_blocks, plain_blocks[2])
            self.body = LightLayout(inputs=6 if overview_size else 3, width=width, blocks=blocks, heads=heads)
        elif layout != "paper":
            raise RealWeatherError(f"UtilityIR: layout must be paper or light, got {layout!r}")
        elif overview_size:
            raise RealWeatherError("UtilityIR: overview_size needs layout: light")
        else:
            self.body = PaperLayout(
                width=width,
                residual_blocks=residual_blocks,
                reconstruction_blocks=reconstruction_blocks,
                heads=heads,
                mlp=mlp_width,
            )
        self.limits, self.dehazer = self.body.limits, None
        if overview_size:
            self.limits = replace(self.limits, overview_size=(overview_size[0], overview_size[1]))
            self.dehazer = LightDehazer(width=dehazer_width)

    def restore(
        self,
        frames: Tensor,
        view: View = WHOLE,
        *,
        state: Any = None,
        keep: int | None = None,
        severity: Tensor | None = None,
    ) -> Restoration:
        """See `RestorationNetwork.restore`.

        `severity` (B, T, D) guides the restoration in place of the encoder's (section 4.4). The estimates remain the
        encoder's own.
        """
        frames = frames[:, :keep]
        height, width = frames.shape[-2:]
        inputs = start = pad_to_multiple(frames, self.limits.multiple, self.body.minimum_side)
        estimates, internals = {}, {}
        if self.dehazer is not None and (size := self.limits.overview_size):
            overview = make_overview(frames, size) if view.overview is None else view.overview[:, :keep]
            dehazed = self.dehazer(inputs, replace(view, overview=overview).padded_like(frames, inputs))
            inputs, start = torch.cat([dehazed.frames, inputs], dim=2), dehazed.frames
            estimates = {"beta": dehazed.beta, "airlight": dehazed.airlight}
            internals = {"depth": dehazed.depth, "transmission": dehazed.transmission[..., :height, :width]}

        given = None if severity is None else severity[:, :keep].flatten(0, 1)
        correction, found = self.body(inputs.flatten(0, 1), given, view.share)
        estimates |= {name: value.unflatten(0, frames.shape[:2]) for name, value in found._asdict().items()}
        internals["type_map"] = estimates.pop("type_map")
        restored = start + correction.unflatten(0, frames.shape[:2])
        return Restoration(restored[..., :height, :width], estimates, internals)

    def repeated_units(self) -> list[nn.Module]:
        return self.body.repeated_units()
