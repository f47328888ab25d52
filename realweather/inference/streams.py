"""Keeps what belongs to each frame beside its result, though a restorer reads ahead."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from torch import Tensor

from realweather.inference.transfers import RestoredFrame

Item = TypeVar("Item")
Stream = Callable[[Iterable[Tensor]], Iterator[RestoredFrame]]


def with_results(
    stream: Stream, items: Iterable[Item], image_of: Callable[[Item], Tensor]
) -> Iterator[tuple[Item, RestoredFrame]]:
    """Each item with its result. Only the items that `stream` has read ahead are held."""
    waiting: deque[Item] = deque()

    def images() -> Iterator[Tensor]:
        for item in items:
            waiting.append(item)
            yield image_of(item)

    for frame in stream(images()):
        yield waiting.popleft(), frame
