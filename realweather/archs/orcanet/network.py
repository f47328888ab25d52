"""ORCANet (section III-B): dehaze coarsely, align, propagate back and forth with prompts, decode."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import torch
from basicsr.utils.registry import ARCH_REGISTRY
from torch import Tensor, nn

from realweather.archs.base import Limits, Restoration, RestorationNetwork, pad_to_multiple
from realweather.archs.dehazing import Dehazer, LightDehazer
from realweather.archs.layers import ResidualBlock, channels_last
from realweather.archs.orcanet.backbone import NAFBlock, UNet
from realweather.archs.orcanet.cied import CIED
from realweather.archs.orcanet.ends import Decoder, Stem
from realweather.archs.orcanet.flow import LucasKanadeFlow, SpyNetFlow
from realweather.archs.orcanet.fpg import FEATURE_STRIDE, FPG, pooled
from realweather.archs.orcanet.neighbours import aligned_differences, link_frames
from realweather.archs.orcanet.propagation import Memory, Pass
from realweather.archs.view import WHOLE, View, make_overview
from realweather.errors import RealWeatherError


@dataclass(frozen=True)
class Carried:
    """The state after a window's last frame."""

    frames_seen: int
    frame: Tensor
    static_prompt: Tensor | None
    memories: list[Memory | None]


@ARCH_REGISTRY.register()
class ORCANet(RestorationNetwork):
    """The all-in-one recurrent network for video. The defaults are the paper's size.

    Args:
        width: Channels of the stem and the decoder.
        channels: Channels of the propagated features, which have a quarter of the frame's size.
        passes: Propagation passes; odd ones run backward in time.
        encoder_blocks: Blocks at each level of a pass's U-Net, finest first.
        middle_blocks: Blocks at its coarsest level.
        decoder_blocks: Blocks on the way back, coarsest first.
        light: Plain residual blocks for NAFNet's, aligned neighbouring frames as inputs, a skip connection at
            half size, and a correction added to the dehazed frame. This learns far more in a short training.
        depth: Depth-Anything with the β encoder, or one light estimator for both.
        depth_weights: Depth-Anything's hub name or folder; null starts it at random.
        depth_layers: The backbone layers that Depth-Anything reads; its V2 needs [3, 6, 9, 12].
        beta_widths: Channels of the β encoder's stages. The light estimator takes the first as its width.
        beta_range: Eq. 14's interval, which must cover the synthesiser's.
        overview_size: Height and width at which depth, β and airlight are estimated on the whole frame.
        flow: The flow estimator.
        flow_weights: SPyNet's file; null starts it at random.
        prompt_length: Kernels in each prompt bank.
        prompt_channels: Channels of a prompt.
        prompt_size: Side of a prompt.
        key_interval: Frames that share one static prompt.
        prompt_update: `literal` is Eq. 21 as printed; `bounded` keeps the dynamic prompt from growing.
        unlinked_share: The share of a training batch's clips that get no neighbours, which teaches single frames.
        cied: Table III's switch for coarse dehazing.
        dynamic_prompt: Table III's switch for the dynamic prompt.
        static_prompt: Table III's switch for the static prompt.
        propagation: Table III's switch for flow and propagation; without it, frames are restored alone.
    """

    def __init__(
        self,
        *,
        width: int = 32,
        channels: int = 128,
        passes: int = 4,
        encoder_blocks: tuple[int, ...] = (1, 6),
        middle_blocks: int = 1,
        decoder_blocks: tuple[int, ...] = (1, 1),
        light: bool = False,
        depth: Literal["depth_anything", "light"] = "depth_anything",
        depth_weights: str | None = "LiheYoung/depth-anything-small-hf",
        depth_layers: tuple[int, int, int, int] = (9, 10, 11, 12),
        beta_widths: tuple[int, ...] = (64, 128, 256, 384),
        beta_range: tuple[float, float] = (0.0, 3.0),
        overview_size: tuple[int, int] = (252, 448),
        flow: Literal["spynet", "lucas_kanade"] = "spynet",
        flow_weights: str | None = "experiments/pretrained_models/spynet_sintel_final-3d2a1287.pth",
        prompt_length: int = 5,
        prompt_channels: int = 96,
        prompt_size: int = 96,
        key_interval: int = 6,
        prompt_update: Literal["bounded", "literal"] = "bounded",
        unlinked_share: float = 0.0,
        cied: bool = True,
        dynamic_prompt: bool = True,
        static_prompt: bool = True,
        propagation: bool = True,
    ) -> None:
        super().__init__()
        if len(encoder_blocks) != len(decoder_blocks):
            raise RealWeatherError(
                f"encoder_blocks {encoder_blocks} and decoder_blocks {decoder_blocks} differ in length"
            )
        if min(width, channels, passes, key_interval, prompt_length, prompt_channels, prompt_size) < 1:
            raise RealWeatherError("ORCANet's width, channels, passes, key_interval and prompt sizes must be positive")
        self.light, self.key_interval, self.unlinked_share = light, key_interval, unlinked_share
        self.depth_weights, self.flow_weights = depth_weights, flow_weights

        self.dehazer: Dehazer | None = None
        if cied and depth == "light":
            self.dehazer = LightDehazer(beta_widths[0], beta_range[1])
        elif cied:
            self.dehazer = CIED(depth_layers, beta_widths, beta_range)
        self.flow = (SpyNetFlow() if flow == "spynet" else LucasKanadeFlow()) if propagation else None
        # The light stem also sees the transmission, and for each side a neighbour and whether there is one.
        self.stem = Stem(3 + light * (cied + 8 * propagation), width, channels, light=light)
        self.fpg: FPG | None = None
        if static_prompt or dynamic_prompt:
            self.fpg = FPG(
                features=channels,
                length=prompt_length,
                channels=prompt_channels,
                size=prompt_size,
                static=static_prompt,
                dynamic=dynamic_prompt,
                update=prompt_update,
                light=light,
            )
        shape = (2 * channels, channels, encoder_blocks, middle_blocks, decoder_blocks)
        self.passes = nn.ModuleList(
            Pass(
                UNet(ResidualBlock if light else NAFBlock, *shape),
                channels=channels,
                earlier=index + 1,
                backward=index % 2 == 0,
                light=light,
            )
            for index in range(passes)
        )
        self.decoder = Decoder(passes + 1, width, channels, light=light, neighbours=2 * propagation)

        # All but the passes' U-Nets is batched over a window's frames, so those activations count as held.
        features_per_pixel = channels / FEATURE_STRIDE**2
        self.limits = Limits(
            multiple=FEATURE_STRIDE * 2 ** len(encoder_blocks),
            halo=48 if light else 96,
            values_per_pixel=16 * features_per_pixel,
            held_per_pixel=(90 if light else 50) + (1 if light else 2) * width + 3 * (passes + 1) * features_per_pixel,
            lookahead=(2 if light else 4) * propagation,
            overview_size=(overview_size[0], overview_size[1]) if cied else None,
        )

    def load_pretrained_parts(self) -> None:
        loads = []
        if isinstance(self.flow, SpyNetFlow) and self.flow_weights is not None:
            loads.append(partial(self.flow.load_pretrained, self.flow_weights))
        if isinstance(self.dehazer, CIED) and self.depth_weights is not None:
            loads.append(partial(self.dehazer.depth.load_pretrained, self.depth_weights))
        problems = []
        for load in loads:
            try:
                load()
            except RealWeatherError as error:
                problems.append(str(error))
        if problems:
            raise RealWeatherError("\n".join(problems))

    def repeated_units(self) -> list[nn.Module]:
        return [module for module in self.modules() if isinstance(module, UNet | FPG)]

    def restore(
        self, frames: Tensor, view: View = WHOLE, *, state: Carried | None = None, keep: int | None = None
    ) -> Restoration:
        batch, length, _, height, width = frames.shape
        keep = length if keep is None else keep
        estimates: dict[str, Tensor] = {}
        internals: dict[str, Tensor] = {}

        padded = coarse = pad_to_multiple(frames, self.limits.multiple)
        view = view.padded_like(frames, padded)
        cues = []
        if self.dehazer and self.limits.overview_size:
            whole = frames if view.overview is None else view.overview
            dehazed = self.dehazer(padded, replace(view, overview=make_overview(whole, self.limits.overview_size)))
            coarse = dehazed.frames
            cues.append(dehazed.transmission.detach())
            estimates |= {"beta": dehazed.beta, "airlight": dehazed.airlight}
            internals |= {"depth": dehazed.depth, "transmission": dehazed.transmission[..., :height, :width]}

        links, differences = None, []
        if self.flow is not None:
            frame_before, unlinked = state.frame if state else None, round(batch * self.unlinked_share * self.training)
            links = link_frames(self.flow, coarse, frame_before, unlinked)
            internals["flow"] = links.after.flow
            if self.light:
                differences = aligned_differences(coarse.detach(), links, frame_before)
                for difference, link in zip(differences, links, strict=True):
                    cues += [4 * difference, link.present.expand_as(coarse[:, :, :1])]
        stem_input = torch.cat([2 * coarse.detach() - 1, *cues], dim=2) if self.light else coarse
        skip, features = self.stem(channels_last(_time_major(stem_input)))

        steps = [list(features.chunk(length))]
        static = self._static_prompts(steps[0], view, state)
        if static[0] is not None:
            estimates["static_prompt"] = torch.stack([prompt for prompt in static if prompt is not None], dim=1)
        carried: list[Memory | None] = []
        for index, step in enumerate(self.passes):
            if index == len(self.passes) - 1 and not step.backward:  # Nothing needs its lookahead frames.
                steps = [earlier[:keep] for earlier in steps]
            source = links and (links.after if step.backward else links.before)
            outputs, memories = step(steps, source, self.fpg, static, view, state and state.memories[index])
            steps.append(outputs)
            carried.append(None if step.backward else memories[keep - 1])

        correction = self.decoder(
            [torch.cat(step[:keep]) for step in steps],
            skip[: keep * batch],
            [_time_major(x[:, :keep]) for x in differences],
        )
        restored = (coarse if self.light else padded)[:, :keep] + correction.unflatten(0, (keep, batch)).transpose(0, 1)
        seen = keep + (state.frames_seen if state else 0)
        return Restoration(
            restored[..., :height, :width],
            {name: value[:, :keep] for name, value in estimates.items()},
            {name: value[:, :keep] for name, value in internals.items()},
            Carried(seen, coarse[:, keep - 1 : keep].detach().clone(), static[keep - 1], carried),
        )

    def _static_prompts(self, features: list[Tensor], view: View, state: Carried | None) -> list[Tensor | None]:
        """Each frame's static descriptor: that of its segment's key frame."""
        if self.fpg is None or self.fpg.static is None:
            return [None] * len(features)
        prompts = [state.static_prompt if state else None]
        for time, frame in enumerate(features, start=state.frames_seen if state else 0):
            is_key = time % self.key_interval == 0
            prompts.append(self.fpg.static.describe(view.share(partial(pooled, frame))) if is_key else prompts[-1])
        return prompts[1:]


def _time_major(clips: Tensor) -> Tensor:
    """(T·B, ...) from (B, T, ...), so that one frame of the whole batch is one contiguous slice."""
    return clips.transpose(0, 1).flatten(0, 1)
