"""How each frame of a window connects to the frames on either side of it."""

from typing import NamedTuple

import torch
from torch import Tensor

from realweather.archs.orcanet.flow import LucasKanadeFlow, SpyNetFlow, scale_flow, warp
from realweather.archs.orcanet.fpg import FEATURE_STRIDE

PAIRS_AT_ONCE = 12  # More are no faster, and a long window's would set the peak of memory.


class FlowAndMask(NamedTuple):
    flow: Tensor  # (B, T, 2, h, w): where each feature cell lies in the neighbour.
    mask: Tensor  # (B, T, 1, 1, 1): 1 where there is a neighbour, else 0.


class Neighbours(NamedTuple):
    before: FlowAndMask
    after: FlowAndMask


def estimate_flows(estimator: SpyNetFlow | LucasKanadeFlow, frames: Tensor, frame_before: Tensor | None) -> Tensor:
    """As `View.flow`, for frames (B, T, 3, H, W) that follow `frame_before` (B, 1, 3, H, W)."""
    batch, length = frames.shape[:2]
    known = frames if frame_before is None else torch.cat([frame_before, frames], dim=1)
    small = estimator.shrink(known.flatten(0, 1)).unflatten(0, (batch, -1))
    own = small[:, -length:]
    # Both directions in one list: first every frame that has one before it, then every frame that has one after it.
    references, others = torch.cat([small[:, 1:], own[:, :-1]], dim=1), torch.cat([small[:, :-1], own[:, 1:]], dim=1)

    still = frames.new_zeros(batch, 1, 2, *(side // FEATURE_STRIDE for side in frames.shape[-2:]))
    flows = [still] if frame_before is None else []
    for first in range(0, references.shape[1], PAIRS_AT_ONCE):
        pairs = (side[:, first : first + PAIRS_AT_ONCE].flatten(0, 1) for side in (references, others))
        flows.append(estimator(*pairs).unflatten(0, (batch, -1)))
    return torch.cat([*flows, still], dim=1).unflatten(1, (2, length)).transpose(1, 2)


def align_neighbours(
    estimator: SpyNetFlow | LucasKanadeFlow,
    frames: Tensor,
    frame_before: Tensor | None = None,
    unlinked: int = 0,
    flows: Tensor | None = None,
) -> Neighbours:
    """By the given `flows`, or else by estimated ones. The first `unlinked` clips get no neighbours."""
    flows = estimate_flows(estimator, frames, frame_before) if flows is None else flows
    joints = frames.new_zeros(len(frames), frames.shape[1] + 1, 1, 1, 1)
    joints[unlinked:, int(frame_before is None) : -1].fill_(1)
    return Neighbours(FlowAndMask(flows[:, :, 0], joints[:, :-1]), FlowAndMask(flows[:, :, 1], joints[:, 1:]))


def aligned_differences(time: int, frames: Tensor, flows: Neighbours, frame_before: Tensor | None) -> list[Tensor]:
    """One frame's aligned neighbours, before and after, minus itself. Particles stand out in these."""
    # Where there is no neighbour any frame will do, as the mask is zero.
    before = frames[:, time - 1] if time or frame_before is None else frame_before[:, 0]
    after = frames[:, (time + 1) % frames.shape[1]]
    return [
        warp(other, scale_flow(flow[:, time].detach(), FEATURE_STRIDE)).sub_(frames[:, time]).mul_(mask[:, time])
        for other, (flow, mask) in zip((before, after), flows, strict=True)
    ]
