"""Chooses the size at which to remove rain, snow and drops, by trying the network on patches at several sizes.

The network is the best judge of its own weather: where it removes most, it sees the weather best.
"""

from collections.abc import Callable, Iterator
from itertools import count, islice
from typing import NamedTuple

from einops import rearrange
from torch import Tensor

from realweather.inference.judging.bars import Box, find_picture
from realweather.inference.pixels import enlarge, gather, shrink, shrink_frame
from realweather.inference.windows import Frame

TRIED_EVERY = 48  # Frames.
BARS_EVERY = 8
PATCH_SIDE = 96
SHORT_SIDES = (1440, 1080, 720, 540, 400)
LEAST_REDUCTION = 1.3  # Less would soften the weather and save little.
# A smaller size is taken if the network removes this share of the most that it does at any size.
ENOUGH = 0.7
# And if that size loses no more than this share of the correction. Fine streaks lose far more, and stay visible.
MOST_LOST = 0.01

# A correction of less than this mean square, which is 45 dB, is taken for the network's own error.
FAINTEST_CORRECTION = 3e-5

Trial = Callable[[Tensor], Tensor]
"""The network's result for the first frames of clips (B, T, 3, h, w)."""


class Framing(NamedTuple):
    """The picture in `box` is restored at `size`. Frames of one framing share windows and a state."""

    box: Box
    size: tuple[int, int]

    def picture(self, frame: Tensor) -> Tensor:
        picture = self.box.cut(frame)
        return picture if self.size == self.box.size else shrink_frame(picture, self.size)


def with_framings(trial: Trial, shot: Iterator[Frame], frames_tried: int) -> Iterator[tuple[Framing, Frame]]:
    framing = None
    for start in count(step=BARS_EVERY):
        if not (stretch := list(islice(shot, BARS_EVERY))):
            return
        # A dark or blank frame can pass for bars, so only what both ends of the stretch have counts.
        ends = [find_picture(stretch[index].pixels) for index in {0, len(stretch) - 1}]
        box = Box(*(pick(sides) for pick, *sides in zip((min, max, min, max), *ends, strict=True)))
        if framing and max(abs(new - old) for new, old in zip(box, framing.box, strict=True)) <= 4:
            box = framing.box
        if not framing or box != framing.box or not start % TRIED_EVERY:
            framing = _best_framing(trial, [frame.pixels for frame in stretch[:frames_tried]], box, framing)
        while stretch:
            yield framing, stretch.pop(0)


def _best_framing(trial: Trial, frames: list[Tensor], box: Box, before: Framing | None) -> Framing:
    shares = [1.0]
    for side in SHORT_SIDES:
        if (share := side / min(box.size)) * LEAST_REDUCTION <= shares[-1]:
            shares.append(share)
    framings = [Framing(box, (round(share * box.size[0]), round(share * box.size[1]))) for share in shares]
    if len(framings) == 1:
        return framings[0]
    corrections = {}
    for framing in framings:
        clips = _patches([framing.picture(frame) for frame in frames])
        corrections[framing] = trial(clips)[:, 0].clamp(0, 1) - clips[:, 0]
    removed = {framing: float(correction.square().mean()) for framing, correction in corrections.items()}
    # Soft highlights look like drops up close. If coarse things are weather, a smaller size will show it.
    credible = [one for one in framings[:-1] if _lost_by_shrinking(corrections[one], 0.5) > MOST_LOST * removed[one]]
    credible.append(framings[-1])
    if not (most := max(removed[framing] for framing in credible)) >= FAINTEST_CORRECTION:
        return before if before in removed else framings[-1]
    largest = next(framing for framing in credible if removed[framing] >= ENOUGH * most)

    def serves(framing: Framing, slack: float) -> bool:
        lost = _lost_by_shrinking(corrections[largest], framing.size[0] / largest.size[0])
        return removed[framing] >= ENOUGH**slack * most and lost <= slack * MOST_LOST * removed[largest]

    if before in removed and serves(before, 2):  # A change of size would show.
        return before
    return next(framing for framing in reversed(framings) if serves(framing, 1))


def _lost_by_shrinking(corrections: Tensor, share: float) -> float:
    if share >= 1:
        return 0
    side = max(1, round(share * PATCH_SIDE))
    return float((enlarge(shrink(corrections, (side, side)), (PATCH_SIDE, PATCH_SIDE)) - corrections).square().mean())


def _patches(frames: list[Tensor]) -> Tensor:
    """Nine evenly spread patches of each frame, as clips."""
    starts = ([(length - PATCH_SIDE) * part // 6 for part in (1, 3, 5)] for length in frames[0].shape[1:])
    rows, columns = ([slice(start, start + PATCH_SIDE) for start in axis] for axis in starts)
    return rearrange(gather(frames, rows, columns)[0], "t c (i h) (j w) -> (i j) t c h w", i=3, j=3)
