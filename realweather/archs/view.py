"""How a crop or a tile relates to its whole frame, so that both can share image-wide estimates."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

import torch
from torch import Tensor

from realweather.utils.resampling import pixel_centres, sample_at

T = TypeVar("T")


class Share(Protocol):
    """Wraps each image-wide estimate. Tiled inference records them once and replays them, in order, to every tile."""

    def __call__(self, estimate: Callable[[], T], /) -> T: ...


def unshared(estimate: Callable[[], T], /) -> T:
    return estimate()


@dataclass(frozen=True)
class View:
    """Where the pixels given to a network lie in their frame. The default is the whole frame.

    Attributes:
        overview: The whole frames at a small size, (B, T, 3, h, w).
        rows: Each pixel row's centre as a fraction of the frame's height, (B, H).
        columns: Likewise for the columns, (B, W).
        share: See `Share`.
        flow: This view's part of the whole frames' flow to the frames before and after, (B, T, 2, 2, h, w).
    """

    overview: Tensor | None = None
    rows: Tensor | None = None
    columns: Tensor | None = None
    share: Share = unshared
    flow: Tensor | None = None

    def padded_like(self, frames: Tensor, padded: Tensor) -> "View":
        """This view with explicit coordinates, extended over the padding that turned `frames` into `padded`."""

        def extend(given: Tensor | None, axis: int) -> Tensor:
            size = frames.shape[axis]
            positions = pixel_centres(size, frames.device).expand(len(frames), -1) if given is None else given
            return torch.cat([positions, positions[:, -1:].expand(-1, padded.shape[axis] - size)], dim=1)

        return replace(self, rows=extend(self.rows, -2), columns=extend(self.columns, -1))

    def sample(self, maps: Tensor, stride: int = 1) -> Tensor:
        """Resize whole-frame maps (B, C, h, w) bilinearly onto this view's pixels, `stride` of them to a cell."""
        assert self.rows is not None and self.columns is not None, "call padded_like first"
        rows, columns = (axis.unflatten(1, (-1, stride)).mean(2) for axis in (self.rows, self.columns))
        return sample_at(maps, rows, columns)


WHOLE = View()
