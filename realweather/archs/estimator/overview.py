"""What the estimator sees of a picture."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

OVERVIEW_SIZE = (96, 160)
DETAIL = 4
DETAILED_SIZE = (DETAIL * OVERVIEW_SIZE[0], DETAIL * OVERVIEW_SIZE[1])


class Overview(NamedTuple):
    """Each part is (N, 3, *OVERVIEW_SIZE).

    Small shadows are black in clear air and grey in haze. A mean loses them, so the extremes go with it.
    """

    mean: Tensor
    lowest: Tensor
    highest: Tensor

    @classmethod
    def of(cls, pictures: Tensor) -> "Overview":
        """From pictures (N, 3, H, W). They are sampled, since shrinking would turn a large one's shadows grey."""
        rows, columns = (  # In integers, which ONNX rounds as torch does.
            torch.arange(count, device=pictures.device) * side // count
            for count, side in zip(DETAILED_SIZE, pictures.shape[2:], strict=True)
        )
        # Along the last axis, `index_select` is several times slower on a CPU.
        pictures = pictures.index_select(2, rows).gather(3, columns.expand(pictures.shape[0], 3, DETAILED_SIZE[0], -1))
        return cls(*(_pooled(pictures, DETAIL, reduce) for reduce in (torch.mean, torch.amin, torch.amax)))


def _pooled(maps: Tensor, side: int, reduce: Callable[[Tensor, int], Tensor]) -> Tensor:
    """Over square cells. Rows first is several times quicker on a CPU than torch's own pooling."""
    rows = reduce(maps.unflatten(2, (-1, side)), 3)
    return reduce(rows.unflatten(3, (-1, side)), 4)
