"""Runs a method over a sequence of pairs, for tables and figures alike."""

from collections.abc import Iterable, Iterator

import numpy as np
from torch import Tensor

from realweather.data.evaluation import Pair
from realweather.inference.restorer import RestoredFrame
from realweather.inference.streams import Stream, with_results
from realweather.losses.severity import severity_score
from realweather.synthesis import WEATHER_TYPES


def restored_pairs(stream: Stream, pairs: Iterable[Pair]) -> Iterator[tuple[Pair, RestoredFrame]]:
    return with_results(stream, pairs, lambda pair: pair.lq)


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
