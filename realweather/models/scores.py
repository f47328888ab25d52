"""The figures of a validation, gathered frame by frame."""

import math
from collections import defaultdict
from statistics import correlation, fmean
from typing import Any

import cv2
import numpy as np
from basicsr.metrics import calculate_metric
from torch import Tensor

from realweather.data.evaluation import Pair
from realweather.metrics.protocols import PSNR_CAP, Protocol, protocol_named

DEFAULT_METRICS = {"psnr": {"type": "realweather_psnr"}, "ssim": {"type": "realweather_ssim"}}
RESERVED_NAMES = frozenset(
    {"input_psnr", "pooled_psnr", "input_pooled_psnr", "beta_correlation", "frames", "sequences"}
)


class Tally:
    """Holds a few numbers for each frame, and no pixels."""

    def __init__(self, metrics: dict[str, dict[str, Any]]) -> None:
        self.metrics = {name: {k: v for k, v in options.items() if k != "better"} for name, options in metrics.items()}
        # The input is scored as the output is, or the gain would mean nothing.
        self.psnr = self.metrics.get("psnr", DEFAULT_METRICS["psnr"])
        self.values: dict[str, list[float]] = defaultdict(list)
        self.errors: dict[str, list[float]] = defaultdict(list)
        self.betas: list[tuple[float, float]] = []

    @property
    def protocol(self) -> Protocol:
        return protocol_named(self.psnr.get("protocol", "rgb"))

    def add(self, pair: Pair, restored: Tensor, weather: dict[str, Any]) -> None:
        before, after, truth = (image.permute(1, 2, 0).contiguous().numpy() for image in (pair.lq, restored, pair.gt))
        for name, options in self.metrics.items():
            self._score(name, after, truth, options)
        self._score("input_psnr", before, truth, self.psnr)
        for name, image in (("pooled_psnr", after), ("input_pooled_psnr", before)):
            self.errors[name].append(self.protocol.squared_error(image, truth))
        if "beta" in weather and "beta" in pair.labels:
            self.betas.append((weather["beta"], pair.labels["beta"]))

    def summary(self) -> dict[str, float]:
        pooled = {name: self.protocol.decibels(fmean(errors)) for name, errors in self.errors.items()}
        means = {name: fmean(values) for name, values in self.values.items()}
        return means | pooled | _beta_correlation(self.betas) | {"frames": len(self.values["input_psnr"])}

    def _score(self, name: str, image: np.ndarray, truth: np.ndarray, options: dict[str, Any]) -> None:
        value = float(calculate_metric({"img": _bgr(image), "img2": _bgr(truth)}, options))
        self.values[name].append(PSNR_CAP if value == math.inf else value)


def summarise(sequences: dict[str, Tally]) -> dict[str, Any]:
    """A set's figures, as `realweather evaluate` forms them: over all frames, but pooled ones over sequences."""
    summaries = {name: scores.summary() for name, scores in sequences.items()}
    tallies = list(sequences.values())
    return {
        **{name: fmean([value for tally in tallies for value in tally.values[name]]) for name in tallies[0].values},
        **{name: fmean(summary[name] for summary in summaries.values()) for name in tallies[0].errors},
        **_beta_correlation([pair for tally in tallies for pair in tally.betas]),
        "frames": sum(summary["frames"] for summary in summaries.values()),
        "sequences": summaries,
    }


def _bgr(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_RGB2BGR)


def _beta_correlation(betas: list[tuple[float, float]]) -> dict[str, float]:
    """Pearson's, where it is defined: both must vary."""
    if not betas or not np.ptp(betas, axis=0).all():
        return {}
    return {"beta_correlation": correlation(*zip(*betas, strict=True))}
