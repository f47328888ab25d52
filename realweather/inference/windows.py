"""Restores a stream of frames a window at a time, shot by shot."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

import torch
from torch import Tensor

from realweather.inference.cuts import is_cut, thumbnail
from realweather.inference.pixels import check_frame

RestoreWindow = Callable[[list[Tensor], int], tuple[list[Tensor], dict[str, Tensor]]]


@dataclass(frozen=True)
class Frame:
    """A frame on its way through the passes.

    Attributes:
        pixels: (3, H, W), on the network's device.
        dtype: What the caller gave, and gets back.
        shot: Frames with different numbers share no window and no state.
        weather: The first pass's estimates.
        checksum: The sum of all results so far before clamping, so finite only if they all were.
    """

    pixels: Tensor
    dtype: torch.dtype
    shot: int
    weather: dict[str, Tensor] = field(default_factory=dict)
    checksum: Tensor = field(default_factory=lambda: torch.zeros(()))


def number_shots(images: Iterable[Tensor], upload: Callable[[Tensor], Tensor], *, find_cuts: bool) -> Iterator[Frame]:
    """Check and upload each image. A hard cut or a change of size starts a new shot."""
    shot, last_shape, last_thumbnail = 0, None, None
    for number, image in enumerate(images):
        check_frame(image, number)
        image = image.detach()
        small = thumbnail(image) if find_cuts else None
        cut = small is not None and last_thumbnail is not None and is_cut(last_thumbnail, small)
        shot += cut or image.shape != last_shape
        last_shape, last_thumbnail = image.shape, small
        yield Frame(upload(image), image.dtype, shot)


def peek(frames: Iterator[Frame], count: int) -> tuple[int, Frame, Iterator[Frame]]:
    """How many of the next `count` frames there are, the first of them, and all the frames again."""
    ahead = deque(islice(frames, count))

    def again() -> Iterator[Frame]:
        while ahead:  # Unlike itertools.chain, this lets go of each frame.
            yield ahead.popleft()
        yield from frames

    return len(ahead), ahead[0], again()


def restore_shot(frames: Iterator[Frame], restore: RestoreWindow, keep: int, lookahead: int) -> Iterator[Frame]:
    """One pass over a shot. Every frame is restored with `lookahead` later ones in sight, or all that remain."""
    window: deque[Frame] = deque()
    while True:
        window.extend(islice(frames, keep + lookahead - len(window)))
        if not window:
            return
        kept = keep if len(window) == keep + lookahead else len(window)
        restored, estimates = restore([frame.pixels for frame in window], kept)
        for index in range(kept):
            frame, pixels = window.popleft(), restored.pop(0)
            weather = frame.weather or {name: values[0, index] for name, values in estimates.items()}
            checksum = frame.checksum + pixels.sum()
            yield replace(frame, pixels=pixels.clamp_(0, 1), weather=weather, checksum=checksum)
