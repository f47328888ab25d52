"""One propagation branch, which runs the paper's ORCAU over a clip (Eq. 9-11)."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from realweather.archs.layers import channels_last, conv
from realweather.archs.orcanet.alignment import FlowAndMask
from realweather.archs.orcanet.backbone import UNet
from realweather.archs.orcanet.flow import warp
from realweather.archs.orcanet.fpg import FPG
from realweather.archs.view import View


class HiddenState(NamedTuple):
    """What a frame hands to the next one in a branch."""

    hidden: Tensor
    prompt: Tensor | None


class PropagationBranch(nn.Module):
    """A U-Net run frame after frame, then a residual fusion with the stem's and the earlier branches' features."""

    def __init__(self, backbone: UNet, refine: nn.Module, *, channels: int, earlier: int, backward: bool) -> None:
        super().__init__()
        self.backbone, self.backward = backbone, backward
        self.fuse = nn.Sequential(conv((earlier + 1) * channels, channels, 1), refine)

    def forward(
        self,
        earlier: Sequence[Sequence[Tensor]],
        neighbour: FlowAndMask | None,
        fpg: FPG | None,
        static: Sequence[Tensor | None],
        view: View,
        state: HiddenState | None,
    ) -> tuple[list[Tensor], list[HiddenState]]:
        """Each frame's new features and state. `earlier` holds each frame's features from each step so far."""
        times = range(len(earlier[-1]))
        hidden_states = {}
        for time in reversed(times) if self.backward else times:
            features = earlier[-1][time]
            if state is None or neighbour is None:
                hidden, prompt = torch.zeros_like(features), fpg.first_descriptor(features) if fpg else None
            else:
                aligned = warp(state.hidden, neighbour.flow[:, time]) * neighbour.mask[:, time].to(features.dtype)
                hidden, prompt = channels_last(aligned), state.prompt
            if fpg:
                features, prompt = fpg(features, hidden, static[time], prompt, view)
            # tanh keeps the state bounded on clips far longer than those seen in training.
            hidden = self.backbone(torch.cat([features, hidden], dim=1), view.share).tanh()
            hidden_states[time] = state = HiddenState(hidden, prompt)

        in_order = [hidden_states[time] for time in times]
        frames = zip(*earlier, [state.hidden for state in in_order], strict=True)
        return [steps[-2] + self.fuse(torch.cat(steps, dim=1)) for steps in frames], in_order
