"""The networks that ORCANet is compared with: single-frame NAFNet, and BasicSR's BasicVSR++."""

import warnings
from typing import Any, Literal

import torch
from basicsr.archs.basicvsrpp_arch import BasicVSRPlusPlus, SecondOrderDeformableAlignment
from basicsr.utils.registry import ARCH_REGISTRY
from torch import Tensor, nn

from realweather.archs.base import Limits, Restoration, RestorationNetwork, pad_to_multiple
from realweather.archs.layers import channels_last, conv, zeroed
from realweather.archs.orcanet.backbone import NAFBlock, UNet
from realweather.archs.orcanet.flow import LucasKanadeFlow, SpyNetFlow
from realweather.archs.orcanet.neighbours import link_frames
from realweather.archs.view import WHOLE, View
from realweather.errors import RealWeatherError


@ARCH_REGISTRY.register()
class NAFNetBaseline(RestorationNetwork):
    """NAFNet (Chen et al. 2022), which restores each frame alone.

    Args:
        width: Channels at full size; each level doubles them.
        encoder_blocks: Blocks at each level, finest first.
        middle_blocks: Blocks at the coarsest level.
        decoder_blocks: Blocks on the way back, coarsest first.
    """

    def __init__(
        self,
        *,
        width: int = 32,
        encoder_blocks: tuple[int, ...] = (2, 2, 4, 8),
        middle_blocks: int = 12,
        decoder_blocks: tuple[int, ...] = (2, 2, 2, 2),
    ) -> None:
        super().__init__()
        if width < 1 or len(encoder_blocks) != len(decoder_blocks):
            raise RealWeatherError(
                "NAFNetBaseline needs a positive width, and as many decoder_blocks as encoder_blocks"
            )
        self.body = UNet(NAFBlock, 3, width, encoder_blocks, middle_blocks, decoder_blocks)
        self.ending = zeroed(conv(width, 3))
        multiple = 2 ** len(encoder_blocks)
        self.limits = Limits(multiple=multiple, halo=6 * multiple, values_per_pixel=12 * width)

    def repeated_units(self) -> list[nn.Module]:
        return [self.body]

    def restore(self, frames: Tensor, view: View = WHOLE, *, state: Any = None, keep: int | None = None) -> Restoration:
        frames = frames[:, :keep]
        height, width = frames.shape[-2:]
        images = channels_last(pad_to_multiple(frames, self.limits.multiple).flatten(0, 1))
        correction = self.ending(self.body(images, view.share))[..., :height, :width]
        return Restoration(frames + correction.unflatten(0, frames.shape[:2]))


class Alignment(SecondOrderDeformableAlignment):
    """BasicVSR++'s alignment in fp32: offsets are coordinates, and torchvision's operator has no bf16 form."""

    def forward(self, *inputs: Tensor) -> Tensor:
        with torch.autocast(inputs[0].device.type, enabled=False):
            return super().forward(*(tensor.float() for tensor in inputs))


@ARCH_REGISTRY.register()
class BasicVSRPlusPlusBaseline(RestorationNetwork):
    """BasicVSR++ (Chan et al. 2022) at the input's size, with its alignment on any device, for frames of any size.

    Args:
        mid_channels: Channels of the propagated features, which have a quarter of the frame's size.
        num_blocks: Residual blocks in each of the four branches.
        deformable_groups: Groups of channels with offsets of their own; an even divisor of 2 × `mid_channels`.
        head_channels: Channels of the last layers, at full size.
        flow: The flow estimator.
        flow_weights: SPyNet's file; null starts it at random.
        context: Frames before and after a window that are restored with it, since no features are carried over.
    """

    def __init__(
        self,
        *,
        mid_channels: int = 64,
        num_blocks: int = 7,
        deformable_groups: int = 16,
        head_channels: int = 64,
        flow: Literal["spynet", "lucas_kanade"] = "spynet",
        flow_weights: str | None = "experiments/pretrained_models/spynet_sintel_final-3d2a1287.pth",
        context: int = 4,
    ) -> None:
        super().__init__()
        if min(mid_channels, deformable_groups, head_channels, context) < 1:
            raise RealWeatherError("BasicVSRPlusPlusBaseline's channels, groups and context must be positive")
        if deformable_groups % 2 or 2 * mid_channels % deformable_groups:
            raise RealWeatherError(f"deformable_groups must be even and divide {2 * mid_channels}: {deformable_groups}")
        self.flow = SpyNetFlow() if flow == "spynet" else LucasKanadeFlow()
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
        self.limits = Limits(
            multiple=4,
            halo=128,
            values_per_pixel=4 * head_channels + 3 * mid_channels + 8 * deformable_groups,
            held_per_pixel=2 * (40 + mid_channels),  # Twice, for the frames before the window.
            lookahead=context,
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
        clip = frames if state is None else torch.cat([state, frames], dim=1)
        start = clip.shape[1] - frames.shape[1]
        stop = clip.shape[1] if keep is None else start + keep
        padded = pad_to_multiple(clip, self.limits.multiple)

        spatial = self.body.feat_extract(padded.flatten(0, 1)).unflatten(0, padded.shape[:2])
        features = {"spatial": list(spatial.unbind(1))}
        links = link_frames(self.flow, padded)
        # In fp32, BasicSR's warping stays exact.
        to_previous, to_next = links.before.flow[:, 1:].float(), links.after.flow[:, :-1].float()
        for branch in self.body.backbone:
            features[branch] = []
            features = self.body.propagate(features, to_next if "backward" in branch else to_previous, branch)

        kept = {name: values[start:stop] for name, values in features.items()}
        # BasicSR would add the frames in the features' type, and bf16 holds too few levels.
        correction = self.body.upsample(torch.zeros_like(padded[:, start:stop]), kept)
        restored = clip[:, start:stop] + correction[..., : clip.shape[-2], : clip.shape[-1]]
        return Restoration(restored, state=clip[:, :stop][:, -self.limits.lookahead :].detach().clone())
