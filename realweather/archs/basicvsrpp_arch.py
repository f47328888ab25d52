"""BasicSR's BasicVSR++, a baseline for ORCANet."""

import warnings
from typing import Literal

import torch
from basicsr.archs.basicvsrpp_arch import BasicVSRPlusPlus, SecondOrderDeformableAlignment
from basicsr.archs.spynet_arch import SpyNet
from basicsr.utils.registry import ARCH_REGISTRY
from torch import Tensor, nn
from torch.nn import functional as F

from realweather.archs import initialisation as start
from realweather.archs.base import Limits, Restoration, RestorationNetwork
from realweather.archs.layers import conv
from realweather.archs.orcanet.alignment import align_neighbours
from realweather.archs.orcanet.flow import FLOW_ESTIMATORS, SPYNET_FILE, SpyNetFlow
from realweather.archs.plain import with_context
from realweather.archs.view import WHOLE, View
from realweather.options.schema import Count
from realweather.utils.errors import RealWeatherError
from realweather.utils.resampling import pad_to_multiple


class Alignment(SecondOrderDeformableAlignment):
    """BasicVSR++'s alignment in fp32: offsets are coordinates, and torchvision's operator has no bf16 form."""

    def forward(self, *inputs: Tensor) -> Tensor:
        with torch.autocast(inputs[0].device.type, enabled=False):
            return super().forward(*(tensor.float() for tensor in inputs))


class BasicSRSpyNet(SpyNetFlow):
    """The flow exactly as BasicSR's BasicVSR++ has it, for weights trained there. It stretches where ours pads."""

    def shrink(self, frames: Tensor) -> Tensor:
        return F.interpolate(frames, scale_factor=0.25, mode="bicubic")

    def forward(self, reference: Tensor, other: Tensor) -> Tensor:
        with torch.autocast(reference.device.type, enabled=False), reference.device:
            flow = SpyNet.forward(self, *(pad_to_multiple(images.float(), 1, 64) for images in (reference, other)))
        return flow[..., : reference.shape[-2], : reference.shape[-1]]


@ARCH_REGISTRY.register()
class BasicVSRPlusPlusBaseline(RestorationNetwork):
    """BasicVSR++ (Chan et al. 2022) at the input's size, with its alignment on any device, for frames of any size.

    Args:
        mid_channels: Channels of the propagated features, which have a quarter of the frame's size.
        num_blocks: Residual blocks in each of the four branches.
        deformable_groups: Groups of channels with offsets of their own; an even divisor of 2 × `mid_channels`.
        head_channels: Channels of the last layers, at full size.
        flow: The flow estimator. `basicsr_spynet` is for weights that BasicSR's own network trained.
        flow_weights: SPyNet's file; null starts it at random.
        context: Frames before and after a window that are restored with it, since no features are carried over.
    """

    def __init__(
        self,
        *,
        mid_channels: Count = 64,
        num_blocks: int = 7,
        deformable_groups: Count = 16,
        head_channels: Count = 64,
        flow: Literal["spynet", "basicsr_spynet", "lucas_kanade"] = "spynet",
        flow_weights: str | None = SPYNET_FILE,
        context: Count = 4,
    ) -> None:
        super().__init__()
        if min(mid_channels, deformable_groups, head_channels, context) < 1:
            raise RealWeatherError("BasicVSRPlusPlusBaseline's channels, groups and context must be positive")
        if deformable_groups % 2 or 2 * mid_channels % deformable_groups:
            raise RealWeatherError(f"deformable_groups must be even and divide {2 * mid_channels}: {deformable_groups}")
        self.flow = BasicSRSpyNet() if flow == "basicsr_spynet" else FLOW_ESTIMATORS[flow]()
        self.flow_weights = flow_weights
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Deformable alignment module is not added")
            self.body = body = BasicVSRPlusPlus(mid_channels, num_blocks, is_low_res_input=False)
        del body.spynet
        # BasicSR leaves the alignment out where there is no CUDA, though torchvision's operator runs on a CPU too.
        for branch in body.backbone:
            body.deform_align[branch] = Alignment(
                2 * mid_channels, mid_channels, 3, padding=1, deformable_groups=deformable_groups
            )
        body.is_with_alignment, body.cpu_cache = True, False
        body.upconv2 = conv(mid_channels, 4 * head_channels)
        body.conv_hr, body.conv_last = conv(head_channels, head_channels), conv(head_channels, 3)
        # Like ORCANet, it starts as a shallow network at full size.
        to_half, _, to_quarter, _, blocks = body.feat_extract
        start.start_as_shortcut(to_half, to_quarter, blocks.main[0])
        start.start_as_shortcut(body.reconstruction.main[0], body.upconv1, body.upconv2, body.conv_hr)
        start.scale(to_half.parameters(), 4)  # To about unit spread.
        start.scale(body.conv_last.parameters(), start.FAINT**2)
        self.limits = Limits(
            multiple=4,
            halo=128,
            values_per_pixel=4 * head_channels + 3 * mid_channels + 8 * deformable_groups,
            held_per_pixel=2 * (40 + mid_channels),  # Twice, for the frames before the window.
            lookahead=context,
            gpu_share=0.35,
        )

    def load_pretrained_parts(self) -> None:
        if isinstance(self.flow, SpyNetFlow) and self.flow_weights:
            self.flow.load_pretrained(self.flow_weights)

    def repeated_units(self) -> list[nn.Module]:
        return list(self.body.backbone.values())

    def restore(
        self, frames: Tensor, view: View = WHOLE, *, state: Tensor | None = None, keep: int | None = None
    ) -> Restoration:
        """The state is the last few frames. BasicSR's own `forward` would refuse sides under 256 pixels."""
        clip, kept, state = with_context(frames, state, keep, self.limits.lookahead)
        padded = pad_to_multiple(clip, self.limits.multiple)

        spatial = self.body.feat_extract(padded.flatten(0, 1)).unflatten(0, padded.shape[:2])
        features = {"spatial": list(spatial.unbind(1))}
        neighbours = align_neighbours(self.flow, padded)
        # In fp32, BasicSR's warping stays exact.
        to_previous, to_next = neighbours.before.flow[:, 1:].float(), neighbours.after.flow[:, :-1].float()
        # BasicSR's `flow_warp` would otherwise build each grid on the CPU, and wait for its copy.
        with frames.device:
            for branch in self.body.backbone:
                features[branch] = []
                features = self.body.propagate(features, to_next if "backward" in branch else to_previous, branch)

        features = {name: values[kept] for name, values in features.items()}
        # BasicSR would add the frames in the features' type, and bf16 holds too few levels.
        correction = self.body.upsample(torch.zeros_like(padded[:, kept]), features)
        restored = clip[:, kept] + correction[..., : clip.shape[-2], : clip.shape[-1]]
        return Restoration(restored, state=state)
