"""Restores and scores one evaluation set: streamed, with its sequences shared among the ranks."""

from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any

import torch
from basicsr.utils.dist_util import get_dist_info
from torch import Tensor
from torch.nn import functional as F

from realweather.data.evaluation import EvaluationSet, Pair
from realweather.inference.restorer import Restorer
from realweather.inference.streams import with_results
from realweather.media.frames import write_rgb
from realweather.media.progress import progress_bar
from realweather.models.ranks import gather
from realweather.models.scores import Tally, summarise
from realweather.models.stopping import asked_to_stop, stop_if_asked

PICTURED_SEQUENCES = 4
PICTURE_HEIGHT = 360


def validate(
    restorer: Restorer, dataset: Any, metrics: dict[str, Any], save_to: Path | None
) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The set's figures, and a picture of input, output and truth for its first sequences. Every rank gets both."""
    source = dataset if isinstance(dataset, EvaluationSet) else _StockSet(dataset)
    names = source.sequence_names()
    rank, ranks = get_dist_info()
    mine: dict[int, tuple[Tally, Tensor | None]] = {}
    with progress_bar() as progress:
        for index in progress.track(range(rank, len(names), ranks), description="Validating"):
            if asked_to_stop():
                break
            scores, picture = Tally(metrics), None
            pairs = takewhile(lambda _: not asked_to_stop(), source.sequence(index))
            results = with_results(restorer.stream, pairs, lambda pair: pair.lq)
            for number, (pair, (image, weather)) in enumerate(results):
                scores.add(pair, image, weather)
                # Frames 1, 2, 4, 8...: the last of them lies past the middle of a sequence of unknown length.
                if index < PICTURED_SEQUENCES and not number & (number + 1):
                    picture = _side_by_side(pair.lq, image, pair.gt)
                if save_to:
                    write_rgb(save_to / _file_name(names[index], pair.name), image.permute(1, 2, 0).numpy())
            mine[index] = scores, picture
    stop_if_asked()
    everyone = sorted(item for share in gather(mine) for item in share.items())
    pictures = {names[index]: picture for index, (_, picture) in everyone if picture is not None}
    return summarise({names[index]: scores for index, (scores, _) in everyone}), pictures


def _file_name(sequence: str, frame: str) -> str:
    """A photo is a sequence with its own name."""
    return f"{sequence}.png" if frame in (sequence, Path(sequence).name) else f"{sequence}/{frame}.png"


def _side_by_side(*images: Tensor) -> Tensor:
    picture = torch.cat(images, dim=2)
    step = -(-picture.shape[1] // PICTURE_HEIGHT)
    return F.avg_pool2d(picture.float(), step, ceil_mode=True).round().byte()


class _StockSet:
    """One of BasicSR's sets of image pairs as an `EvaluationSet`."""

    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset

    def sequence_names(self) -> list[str]:
        return [f"{index:06d}" for index in range(len(self.dataset))]

    def sequence(self, index: int) -> Iterator[Pair]:
        sample = self.dataset[index]
        lq, gt = ((sample[key].clamp(0, 1) * 255).round().byte() for key in ("lq", "gt"))
        yield Pair(f"{index:06d}", lq, gt)
