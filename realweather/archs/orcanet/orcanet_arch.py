"""ORCANet (section III-B): dehaze coarsely, align, propagate back and forth with prompts, decode."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, cast

import torch
from basicsr.utils.registry import ARCH_REGISTRY
from torch import Tensor, nn

from realweather.archs import initialisation as start
from realweather.archs.base import Limits, Restoration, RestorationNetwork
from realweather.archs.dehazing import Dehazer, LightDehazer, dehaze
from realweather.archs.layers import ResidualBlock, conv
from realweather.archs.orcanet.alignment import Neighbours, align_neighbours, estimate_flows
from realweather.archs.orcanet.backbone import NAFBlock, UNet
from realweather.archs.orcanet.cied import CIED
from realweather.archs.orcanet.decoder import Decoder
from realweather.archs.orcanet.depth import DepthAnything, DepthScale
from realweather.archs.orcanet.flow import FLOW_ESTIMATORS, SPYNET_FILE, SpyNetFlow
from realweather.archs.orcanet.fpg import FEATURE_STRIDE, FPG, pooled
from realweather.archs.orcanet.propagation import HiddenState, PropagationBranch
from realweather.archs.orcanet.stem import Stem
from realweather.archs.view import WHOLE, View
from realweather.options.schema import Count, Natural
from realweather.options.section import Section
from realweather.utils.depth import DEPTH_ANYTHING
from realweather.utils.errors import RealWeatherError, all_errors
from realweather.utils.resampling import pad_to_multiple


@dataclass(frozen=True)
class RecurrentState:
    """The state after a window's last frame. In an exported graph `frames_seen` is a tensor, and 0 at the start."""

    frames_seen: int | Tensor
    frame: Tensor
    static_prompt: Tensor | None
    hidden_states: list[HiddenState | None]


@ARCH_REGISTRY.register()
class ORCANet(RestorationNetwork):
    """The paper's all-in-one recurrent network for video. The defaults are the paper's size."""

    class Options(Section):
        width: Count = 32
        """Channels of the stem and the decoder."""
        channels: Count = 128
        """Channels of the propagated features, which have a quarter of the frame's size."""
        passes: Count = 4
        """Propagation branches; odd ones run backward in time."""
        encoder_blocks: tuple[Natural, ...] = (1, 6)
        """Blocks at each level of a branch's U-Net, finest first."""
        middle_blocks: Natural = 1
        """Blocks at its coarsest level."""
        decoder_blocks: tuple[Natural, ...] = (1, 1)
        """Blocks on the way back, coarsest first."""
        depth: Literal["depth_anything", "light"] = "depth_anything"
        """Depth-Anything with the β encoder, or one small stand-in for both that needs no download."""
        depth_weights: str | None = DEPTH_ANYTHING
        """Depth-Anything's hub name or folder; null starts it at random."""
        depth_layers: tuple[int, int, int, int] = (9, 10, 11, 12)
        """The backbone layers that Depth-Anything reads; its V2 needs [3, 6, 9, 12]."""
        depth_scale: DepthScale = "range"
        """`range` scales its output as the synthesiser does; `maximum` serves weights of format version 1."""
        beta_widths: tuple[Count, ...] = (64, 128, 256, 384)
        """Channels of the β encoder's stages. The stand-in takes the first as its width."""
        beta_range: tuple[float, float] = (0.0, 3.0)
        """Eq. 14's interval, which must cover the synthesiser's."""
        overview_size: tuple[Count, Count] = (252, 448)
        """Height and width at which depth, β and airlight are estimated on the whole frame."""
        flow: Literal["spynet", "lucas_kanade"] = "spynet"
        """SPyNet, or a stand-in without weights."""
        flow_weights: str | None = SPYNET_FILE
        """SPyNet's file; null starts it at random."""
        prompt_length: Count = 5
        """Kernels in each prompt bank."""
        prompt_channels: Count = 96
        """Channels of a prompt."""
        prompt_size: Count = 96
        """Side of a prompt."""
        key_interval: Count = 6
        """Frames that share one static prompt."""
        residual: Literal["dehazed", "input"] = "dehazed"
        """What ORCANet's correction is added to. `input` is Fig. 4, where the network must guess what CIED removed."""
        prompt_update: Literal["bounded", "literal"] = "bounded"
        """`literal` is Eq. 21 as printed; `bounded` keeps the dynamic prompt from growing."""
        cied: bool = True
        """Table III's switch for coarse dehazing."""
        dynamic_prompt: bool = True
        """Table III's switch for the dynamic prompt."""
        static_prompt: bool = True
        """Table III's switch for the static prompt."""
        propagation: bool = True
        """Table III's switch for flow and propagation; without it, frames are restored alone."""

    block: type[NAFBlock | ResidualBlock] = NAFBlock
    refinement: type[nn.Module] = ResidualBlock  # After a prompt, and after a branch's fusion.
    prompt_kernel = 3

    def __init__(self, **given: Any) -> None:
        super().__init__()
        self.options: Any = self.Options.parse(given)
        options, channels = self.options, self.options.channels
        if len(options.encoder_blocks) != len(options.decoder_blocks):
            raise RealWeatherError("encoder_blocks and decoder_blocks differ in length")
        self.key_interval = options.key_interval
        self.dehazer: Dehazer | None = None
        if options.cied and options.depth == "light":
            self.dehazer = LightDehazer(options.beta_widths[0], options.beta_range[1])
        elif options.cied:
            self.dehazer = CIED(
                DepthAnything(options.depth_layers, options.depth_scale), options.beta_widths, options.beta_range
            )
        self.flow = FLOW_ESTIMATORS[options.flow]() if options.propagation else None
        self.stem = self._build_stem()
        self.fpg: FPG | None = None
        if options.static_prompt or options.dynamic_prompt:
            self.fpg = FPG(
                features=channels,
                length=options.prompt_length,
                channels=options.prompt_channels,
                size=options.prompt_size,
                static=options.static_prompt,
                dynamic=options.dynamic_prompt,
                update=options.prompt_update,
                kernel=self.prompt_kernel,
                refine=self.refinement(channels),
            )
        shape = (2 * channels, channels, options.encoder_blocks, options.middle_blocks, options.decoder_blocks)
        self.passes = nn.ModuleList(
            PropagationBranch(
                UNet(self.block, *shape),
                self.refinement(channels),
                channels=channels,
                earlier=index + 1,
                backward=index % 2 == 0,
            )
            for index in range(options.passes)
        )
        self.decoder = self._build_decoder((options.passes + 1) * channels)
        # Narrower features cannot hold the pixels of their cell, and the light decoder has a skip connection.
        if isinstance(self.decoder, Decoder) and channels >= 3 * FEATURE_STRIDE**2:
            _start_shallow(self.stem, self.decoder)

        features_per_pixel = channels / FEATURE_STRIDE**2
        self.limits = Limits(
            multiple=FEATURE_STRIDE * 2 ** len(options.encoder_blocks),
            halo=96,
            values_per_pixel=16 * features_per_pixel + 2 * options.width,
            held_per_pixel=12 + (options.passes + 3) * features_per_pixel,
            lookahead=4 * options.propagation,
            overview_size=options.overview_size if options.cied else None,
            gpu_share=0.8,
            flow_per_pixel=(18 + 12 * options.cied) * options.propagation,
            state_per_pixel=3 + options.passes // 2 * features_per_pixel,
        )

    def _build_stem(self) -> Stem:
        width = self.options.width
        to_half = nn.Sequential(conv(3, width), ResidualBlock(width), conv(width, 2 * width, 3, 2))
        return Stem(to_half, 2 * width, self.options.channels)

    def _build_decoder(self, inputs: int) -> nn.Module:
        return Decoder(inputs, self.options.width, self.options.channels)

    def load_pretrained_parts(self) -> None:
        with all_errors() as noting:
            if isinstance(self.flow, SpyNetFlow) and self.options.flow_weights is not None:
                with noting():
                    self.flow.load_pretrained(self.options.flow_weights)
            if isinstance(self.dehazer, CIED) and self.options.depth_weights is not None:
                with noting():
                    self.dehazer.depth.load_pretrained(self.options.depth_weights)

    def repeated_units(self) -> list[nn.Module]:
        return [module for module in self.modules() if isinstance(module, UNet | FPG)]

    def restore(
        self, frames: Tensor, view: View = WHOLE, *, state: RecurrentState | None = None, keep: int | None = None
    ) -> Restoration:
        batch, length, _, height, width = frames.shape
        keep = length if keep is None else keep
        padded = pad_to_multiple(frames, self.limits.multiple)
        view = view.padded_like(frames, padded)
        dehazed = dehaze(self.dehazer, self.limits.overview_size, frames, padded, view)
        coarse, estimates, internals = dehazed.frames, dehazed.estimates, dehazed.internals

        frame_before = state.frame if state else None
        neighbours = None
        if self.flow:
            neighbours = align_neighbours(self.flow, coarse, frame_before, self._unlinked(batch), view.flow)
        if neighbours and state and isinstance(state.frames_seen, Tensor):
            linked = (state.frames_seen + torch.arange(length) > 0)[:, None, None, None]
            neighbours = neighbours._replace(before=neighbours.before._replace(mask=neighbours.before.mask * linked))
        if neighbours:
            internals["flow"] = neighbours.after.flow
        base = coarse if self.options.residual == "dehazed" else padded
        # Frame by frame, so that only the results of the large activations are held for the whole window.
        encoded = [self._encode(time, base, dehazed, neighbours, frame_before) for time in range(length)]

        steps = [[features for features, _ in encoded]]
        static = self._static_prompts(steps[0], view, state)
        if static[0] is not None:
            estimates["static_prompt"] = torch.stack([prompt for prompt in static if prompt is not None], dim=1)
        carried: list[HiddenState | None] = []
        for index, branch in enumerate(self.passes):
            if index == len(self.passes) - 1 and not branch.backward:  # Nothing needs its lookahead frames.
                steps = [earlier[:keep] for earlier in steps]
            source = neighbours and (neighbours.after if branch.backward else neighbours.before)
            outputs, hidden = branch(steps, source, self.fpg, static, view, state and state.hidden_states[index])
            steps.append(outputs)
            carried.append(None if branch.backward else hidden[keep - 1])

        restored = [
            self.decoder(torch.cat([step[time] for step in steps], dim=1), *encoded[time][1]) for time in range(keep)
        ]
        seen = keep + (state.frames_seen if state else 0)
        return Restoration(
            torch.stack(restored, dim=1)[..., :height, :width],
            {name: value[:, :keep] for name, value in estimates.items()},
            {name: value[:, :keep] for name, value in internals.items()},
            RecurrentState(seen, coarse[:, keep - 1 : keep].detach().clone(), static[keep - 1], carried),
        )

    def flow_between(self, pair: Tensor) -> Tensor:
        assert self.flow is not None
        padded = pad_to_multiple(pair, self.limits.multiple)
        coarse = dehaze(self.dehazer, self.limits.overview_size, pair, padded, WHOLE.padded_like(pair, padded)).frames
        flows = estimate_flows(self.flow, coarse, None)
        return torch.stack([flows[:, 0, 1], flows[:, 1, 0]], dim=1)

    def _unlinked(self, batch: int) -> int:
        return 0

    def _encode(
        self, time: int, base: Tensor, dehazed: Restoration, neighbours: Neighbours | None, frame_before: Tensor | None
    ) -> tuple[Tensor, list[Tensor]]:
        """One frame's features to propagate, and what goes straight to the decoder."""
        return self.stem(dehazed.frames[:, time])[1], [base[:, time]]

    def _static_prompts(self, features: list[Tensor], view: View, state: RecurrentState | None) -> list[Tensor | None]:
        """Each frame's static descriptor: that of its segment's key frame."""
        if self.fpg is None or self.fpg.static is None:
            return [None] * len(features)
        prompts = [state.static_prompt if state else None]
        for time, frame in enumerate(features):
            is_key = (time + (state.frames_seen if state else 0)) % self.key_interval == 0
            if isinstance(is_key, Tensor):
                assert prompts[-1] is not None
                prompts.append(self.fpg.static.describe(pooled(frame)).where(is_key, prompts[-1]))
            else:
                prompts.append(self.fpg.static.describe(view.share(partial(pooled, frame))) if is_key else prompts[-1])
        return prompts[1:]


def _start_shallow(stem: Stem, decoder: Decoder) -> None:
    """The stem and the decoder start as a shallow network at full size, which corrects next to nothing."""
    first, _, to_half = stem.to_half.children()
    start.start_centred(cast(nn.Conv2d, first))
    start.start_as_shortcut(to_half, stem.to_quarter, decoder.to_half[0], decoder.to_half[2], decoder.to_full[0])
    start.scale(decoder.to_full[-1].parameters(), start.FAINT**2)
