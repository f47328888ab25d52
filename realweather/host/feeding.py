"""The training data: one stream, exactly as long as what is left of the run, and a pure function of the seed."""

import random
import signal
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, default_collate

from realweather.data.draws import Draw
from realweather.errors import RealWeatherError
from realweather.host.recipes import Options
from realweather.models.stopping import SIGNALS, stop_if_asked


@dataclass(frozen=True)
class DrawBatches:
    """One rank's draws in each iteration. Ranks take neighbouring blocks, so that none is drawn twice."""

    seed: int
    first: int
    iterations: int
    size: int
    rank: int
    ranks: int

    def __len__(self) -> int:
        return self.iterations

    def __iter__(self) -> Iterator[list[Draw]]:
        for step in range(self.iterations):
            start = self.first + (step * self.ranks + self.rank) * self.size
            yield [Draw(self.seed, number) for number in range(start, start + self.size)]


class Feed:
    """Stands in for BasicSR's loader and sampler, as a single epoch. `before` runs once the loop has started."""

    def __init__(self, dataset: Any, opt: Options, before: Callable[[], None]) -> None:
        options, start = opt["datasets"]["train"], opt["start"]
        self.opt, self.before = opt, before
        self.batches = DrawBatches(
            seed=opt["manual_seed"],
            first=start["draws"],
            iterations=opt["train"]["total_iter"] - start["iter"],
            size=opt["samples_per_iter"] // opt["world_size"],
            rank=opt["rank"],
            ranks=opt["world_size"],
        )
        workers = options["num_worker_per_gpu"]
        self.loader = DataLoader(
            _Drawn(dataset),
            batch_sampler=self.batches,
            num_workers=workers,
            collate_fn=_collate,
            pin_memory=options["pin_memory"] and opt["num_gpu"] > 0,
            worker_init_fn=_prepare_worker,
            multiprocessing_context=options["worker_start"] if workers else None,
        )
        self._running: Any = None

    def set_epoch(self, epoch: int) -> None:
        """There is only one."""

    def __iter__(self) -> Iterator[Any]:
        first = self.opt["start"]["iter"] + 1
        self.before()
        if not self.batches:
            return
        self._running = iter(self.loader)
        for iteration, batch in enumerate(self._running, first):
            stop_if_asked(batch if isinstance(batch, RealWeatherError) else None)
            # Dropout and the like then repeat after a resume, with no random state to store.
            seed = _seed_generators(self.opt["manual_seed"], iteration, self.opt["rank"], 1)
            if self.opt["num_gpu"]:
                torch.cuda.manual_seed(seed)
            yield batch

    def close(self) -> None:
        """Workers ignore SIGTERM, so Python would wait for them for ever at its exit."""
        if self._running is not None and self.loader.num_workers:
            self._running._shutdown_workers()


class _Drawn(Dataset):
    """Makes any data set a pure function of a draw."""

    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset

    def __getitem__(self, draw: Draw) -> Any:
        try:
            if getattr(self.dataset, "takes_draws", False):
                return self.dataset[draw]
            _seed_generators(draw.seed, draw.number, 0, 2)
            return self.dataset[draw.index(len(self.dataset))]
        except (RealWeatherError, OSError) as error:
            return RealWeatherError(str(error))  # Raised in a worker, it would come back wrapped in a traceback.


def _collate(samples: list[Any]) -> Any:
    return next((sample for sample in samples if isinstance(sample, RealWeatherError)), None) or default_collate(
        samples
    )


def _seed_generators(*entropy: int) -> int:
    seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    return seed


def _prepare_worker(_: int) -> None:
    cv2.setNumThreads(0)
    # Terminals and schedulers signal the workers too. Their death would abort the step that is about to be saved.
    for number in SIGNALS:
        signal.signal(number, signal.SIG_IGN)
