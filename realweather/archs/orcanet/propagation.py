"""One pass of recurrent propagation over a clip (Eq. 9-11)."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from realweather.archs.layers import ResidualBlock, channels_last, conv
from realweather.archs.orcanet.backbone import UNet
from realweather.archs.orcanet.flow import warp
from realweather.archs.orcanet.fpg import FPG
from realweather.archs.orcanet.neighbours import Link
from realweather.archs.view import View


class Memory(NamedTuple):
    """What a frame hands to the next one in a pass."""

    hidden: Tensor
    prompt: Tensor | None


class Pass(nn.Module):
    """A U-Net run frame after frame, then a residual fusion with the stem's and the earlier passes' features."""

    def __init__(self, backbone: UNet, *, channels: int, earlier: int, backward: bool, light: bool) -> None:
        super().__init__()
        self.backbone, self.backward = backbone, backward
        self.fuse = nn.Sequential(
            conv((earlier + 1) * channels, channels, 1), nn.Identity() if light else ResidualBlock(channels)
        )

    def forward(
        self,
        earlier: Sequence[Sequence[Tensor]],
        link: Link | None,
        fpg: FPG | None,
        static: Sequence[Tensor | None],
        view: View,
        memory: Memory | None,
    ) -> tuple[list[Tensor], list[Memory]]:
        """Each frame's new features and memory. `earlier` holds each frame's features from each step so far."""
        times = range(len(earlier[-1]))
        memories = {}
        for time in reversed(times) if self.backward else times:
            features = earlier[-1][time]
            if memory is None or link is None:
                hidden, prompt = torch.zeros_like(features), fpg.first_descriptor(features) if fpg else None
            else:
                aligned = warp(memory.hidden, link.flow[:, time]) * link.present[:, time].to(features.dtype)
                hidden, prompt = channels_last(aligned), memory.prompt
            if fpg:
                features, prompt = fpg(features, hidden, static[time], prompt, view)
            # tanh keeps the state bounded on clips far longer than those seen in training.
            hidden = self.backbone(torch.cat([features, hidden], dim=1), view.share).tanh()
            memories[time] = memory = Memory(hidden, prompt)

        in_order = [memories[time] for time in times]
        steps = [torch.cat(list(frames)) for frames in (*earlier, [memory.hidden for memory in in_order])]
        fused = steps[-2] + self.fuse(torch.cat(steps, dim=1))
        return list(fused.chunk(len(times))), in_order
