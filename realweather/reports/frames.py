"""Runs a method over a sequence of pairs, for tables and figures alike."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from torch import Tensor

from realweather.data.evaluation import Pair
from realweather.inference.restorer import RestoredFrame
from realweather.losses.severity import severity_score
from realweather.synthesis import WEATHER_TYPES

Stream = Callable[[Iterable[Tensor]], Iterator[RestoredFrame]]


def restored_pairs(stream: Stream, pairs: Iterable[Pair]) -> Iterator[tuple[Pair, RestoredFrame]]:
    """Each pair with its result. Only the pairs that the method has read ahead are held."""
    waiting: deque[Pair] = deque()

    def degraded() -> Iterator[Tensor]:
        for pair in pairs:
            waiting.append(pair)
            yield pair.lq

    for frame in stream(degraded()):
        yield waiting.popleft(), frame


def as_array(image: Tensor) -> np.ndarray:
    """(3, H, W) as (H, W, 3)."""
    return image.permute(1, 2, 0).contiguous().numpy()


def true_severity(pair: Pair) -> float:
    return severity_score(pair.lq[None] / 255, pair.gt[None] / 255).item()


def weather_name(labels: dict[str, float]) -> str:
    """Such as `haze+rain`."""
    if not labels:
        return "unlabelled"
    return "+".join(name for name in WEATHER_TYPES if labels.get(name)) or "clear"
