"""One pass of a network over the data, which keeps a few numbers for each frame and only a few pictures."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import Tensor

from realweather.data.evaluation import EvaluationSet, Pair
from realweather.inference.restorer import Restorer
from realweather.media.progress import progress_bar
from realweather.metrics import Protocol
from realweather.metrics.scores import SequenceScores
from realweather.reports.frames import as_array, restored_pairs, true_severity

SHOWN = 4


@dataclass(frozen=True)
class Moment:
    """One frame in full. `before` is the degraded frame that came before it."""

    title: str
    pair: Pair
    before: Tensor | None
    restored: np.ndarray
    input_psnr: float
    psnr: float


@dataclass
class Trace:
    """A sequence, frame by frame. `columns` holds the middle column of pixels of `lq`, `gt` and `restored`."""

    name: str
    scores: SequenceScores
    input_scores: SequenceScores
    labels: list[dict[str, float]] = field(default_factory=list)
    estimates: list[dict[str, Any]] = field(default_factory=list)
    severities: list[float] = field(default_factory=list)
    columns: dict[str, list[np.ndarray]] = field(default_factory=lambda: defaultdict(list))


@dataclass
class Observation:
    """`samples` are the heaviest weather of some sequences, and `worst` the poorest results, one a sequence."""

    label: str
    restorer: Restorer
    traces: list[Trace] = field(default_factory=list)
    samples: list[Moment] = field(default_factory=list)
    worst: list[Moment] = field(default_factory=list)


def observe(label: str, restorer: Restorer, data: EvaluationSet, protocol: Protocol) -> Observation:
    observation, names = Observation(label, restorer), data.sequence_names()
    sampled = np.linspace(0, len(names) - 1, SHOWN).round()
    with progress_bar() as progress:
        for index, name in enumerate(progress.track(names, description=label)):
            trace = Trace(name, SequenceScores(protocol, is_clip=True), SequenceScores(protocol, is_clip=True))
            before = None
            heaviest: list[Moment] = []
            worst: list[Moment] = []
            for pair, frame in restored_pairs(restorer.stream, data.sequence(index)):
                moment = _record(trace, pair, before, as_array(frame.image), frame.weather)
                heaviest = [min([*heaviest, moment], key=lambda one: one.input_psnr)]
                worst = [min([*worst, moment], key=lambda one: one.psnr)]
                before = pair.lq
            trace.scores.finish()
            trace.input_scores.finish()
            observation.traces.append(trace)
            observation.samples += heaviest * (index in sampled)
            observation.worst = sorted(observation.worst + worst, key=lambda one: one.psnr)[:SHOWN]
    return observation


def _record(trace: Trace, pair: Pair, before: Tensor | None, restored: np.ndarray, weather: dict[str, Any]) -> Moment:
    title = trace.name if pair.name == trace.name else f"{trace.name}, frame {pair.name}"
    images = {"lq": as_array(pair.lq), "gt": as_array(pair.gt), "restored": restored}
    trace.scores.add(restored, images["gt"], title)
    trace.input_scores.add(images["lq"], images["gt"], title)
    trace.labels.append(pair.labels)
    trace.estimates.append(weather)
    trace.severities.append(true_severity(pair))
    for name, image in images.items():
        trace.columns[name].append(image[:, image.shape[1] // 2].copy())
    return Moment(title, pair, before, restored, trace.input_scores.frames[-1]["psnr"], trace.scores.frames[-1]["psnr"])
