"""Runs a network on a window of frames: whole, or in tiles that share their image-wide estimates.

Each estimate is recorded once, on a survey of the frames, and replayed to every tile. The survey is a mosaic of
full-resolution patches and not a smaller copy, because scaling changes the statistics of rain and of texture.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise, product
from typing import Any, TypeVar

import torch
from torch import Tensor

from realweather.archs.base import Limits, RestorationNetwork
from realweather.archs.view import Share, View
from realweather.inference.accelerated import AcceleratedNetwork
from realweather.inference.pixels import gather
from realweather.utils.resampling import make_overview, pixel_centres

T = TypeVar("T")

FEATHER = 16
# Few wide bands misjudge haze, which varies across the frame; very narrow ones are mostly seams.
SURVEY_BANDS = 12
NARROWEST_BAND = 32
LARGEST_SURVEY_SIDE = 768


@dataclass(frozen=True)
class Tiling:
    """The spans of the tiles along each axis, and the bands of the survey."""

    rows: list[slice]
    columns: list[slice]
    survey_rows: list[slice]
    survey_columns: list[slice]

    @classmethod
    def of(cls, size: tuple[int, int], side: int, limits: Limits) -> "Tiling":
        """Tiles of at most `side` pixels a side, which must be at least `smallest_side`."""
        rows, columns = (_spans(length, side, limits) for length in size)
        survey = (_bands(length, min(side, LARGEST_SURVEY_SIDE), limits.multiple) for length in size)
        return cls(rows, columns, *survey)

    @cached_property
    def largest_area(self) -> int:
        """The most pixels that the network is given at once."""
        return max(self._survey_area, _extent(self.rows[:1]) * _extent(self.columns[:1]))

    @cached_property
    def total_area(self) -> int:
        """The pixels that the network is given in all."""
        return self._survey_area + _extent(self.rows) * _extent(self.columns)

    @property
    def _survey_area(self) -> int:
        return _extent(self.survey_rows) * _extent(self.survey_columns)


def smallest_side(limits: Limits) -> int:
    return _overlap(limits) + round_up(32, limits.multiple)


def round_up(value: int, multiple: int) -> int:
    return value + -value % multiple


def _overlap(limits: Limits) -> int:
    return round_up(2 * limits.halo + FEATHER, limits.multiple)


def _extent(bands: list[slice]) -> int:
    return sum(band.stop - band.start for band in bands)


def _spans(length: int, side: int, limits: Limits) -> list[slice]:
    """The fewest overlapping spans that cover `length`. They are equal once padded, and start at multiples."""
    if length <= side:
        return [slice(0, length)]
    unit = limits.multiple
    total, overlap = round_up(length, unit) // unit, _overlap(limits) // unit
    count = -(-(total - overlap) // (side // unit - overlap))
    size = -(-(total + (count - 1) * overlap) // count)
    starts = [index * (total - size) // (count - 1) for index in range(count)]
    return [slice(start * unit, min((start + size) * unit, length)) for start in starts]


def _bands(length: int, side: int, multiple: int) -> list[slice]:
    """One band from the middle of each of several equal parts of `length`, `side` pixels at most in all."""
    if length <= side:
        return [slice(0, length)]
    width = max(side // SURVEY_BANDS // multiple * multiple, round_up(NARROWEST_BAND, multiple))
    count = side // width
    starts = [int((index + 0.5) * length / count - width / 2) // multiple * multiple for index in range(count)]
    return [slice(start, start + width) for start in starts]


def feathers(spans: list[slice], device: torch.device) -> list[Tensor]:
    """Each span's weights. They cross over in the middle of each overlap, clear of both halos, and sum to one."""
    centres = torch.arange(spans[-1].stop, device=device) + 0.5
    seams = [(before.stop + after.start) / 2 for before, after in pairwise(spans)]
    ramps = [((centres - seam) / FEATHER + 0.5).clamp(0, 1) for seam in seams]
    steps = [torch.ones_like(centres), *ramps, torch.zeros_like(centres)]
    return [(rise - fall)[span] for span, (rise, fall) in zip(spans, pairwise(steps), strict=True)]


@dataclass
class SharedEstimates:
    """The two sides of `View.share`."""

    values: list[Any] = field(default_factory=list)

    def record(self, estimate: Callable[[], T], /) -> T:
        position = len(self.values)
        value = estimate()
        self.values[position:] = [value]  # Replay skips `estimate`, and so any sharing inside it.
        return value

    def replay(self) -> Share:
        values = iter(self.values)
        return lambda estimate: next(values)


@dataclass
class WindowRunner:
    """Restores one window after another, carrying a state for the whole frame, or for the survey and each tile."""

    network: AcceleratedNetwork | RestorationNetwork
    limits: Limits
    tiling: Tiling | None
    carry: bool = True  # False for a shot of one window, such as a photo, whose states would only take memory.
    states: dict[object, Any] = field(default_factory=dict)

    def __call__(
        self, frames: Sequence[Tensor], keep: int, **controls: Tensor
    ) -> tuple[list[Tensor], dict[str, Tensor]]:
        """The first `keep` frames as fp32, not clamped, and their estimates (1, keep, ...)."""
        if self.tiling is None:
            whole, estimates = self._run("whole", gather(frames), View(), keep, controls)
            return [frame.to(torch.float32, copy=True) for frame in whole], estimates
        whole_view, shared = self._whole_view(frames, keep), SharedEstimates()
        estimates = self._survey(self.tiling, frames, keep, whole_view, shared, controls)
        device = frames[0].device
        canvases = [torch.zeros(frames[0].shape, device=device) for _ in range(keep)]
        axes = (zip(spans, feathers(spans, device), strict=True) for spans in (self.tiling.rows, self.tiling.columns))
        for index, ((row, row_weights), (column, column_weights)) in enumerate(product(*axes)):
            view = self._part(whole_view, [row], [column], shared.replay())
            tile, _ = self._run(index, gather(frames, [row], [column]), view, keep, controls)
            weights = row_weights[:, None] * column_weights
            for canvas, patch in zip(canvases, tile, strict=True):
                canvas[:, row, column].addcmul_(patch, weights)
        return canvases, estimates

    def estimate(self, frames: Sequence[Tensor]) -> dict[str, Tensor]:
        """The estimates alone, for which large frames need only their survey."""
        if self.tiling is None:
            return self(frames, len(frames))[1]
        return self._survey(
            self.tiling, frames, len(frames), self._whole_view(frames, len(frames)), SharedEstimates(), {}
        )

    def _survey(
        self,
        tiling: Tiling,
        frames: Sequence[Tensor],
        keep: int,
        whole_view: View,
        shared: SharedEstimates,
        controls: dict[str, Tensor],
    ) -> dict[str, Tensor]:
        bands = tiling.survey_rows, tiling.survey_columns
        view = self._part(whole_view, *bands, shared.record)
        return self._run("survey", gather(frames, *bands), view, keep, controls)[1]

    def _whole_view(self, frames: Sequence[Tensor], keep: int) -> View:
        size = self.limits.overview_size
        overview = None if size is None else torch.cat([make_overview(gather([one]), size) for one in frames], dim=1)
        rows, columns = (pixel_centres(length, frames[0].device)[None] for length in frames[0].shape[1:])
        return View(overview, rows, columns, flow=self._flow(frames, keep) if self.limits.flow_per_pixel else None)

    def _flow(self, frames: Sequence[Tensor], keep: int) -> Tensor | None:
        """Motion is found on whole frames, as the coarse levels of a flow pyramid see far beyond any halo."""
        # The window before has already seen the pairs up to its lookahead's end.
        pairs = self.states.pop("flow", [None])
        pairs += [self.network.flow_between(gather(pair)) for pair in pairwise(frames[len(pairs) - 1 :])]
        if self.carry:
            self.states["flow"] = pairs[keep:]
        if pairs[-1] is None:
            return None
        still = torch.zeros_like(pairs[-1])
        joints = torch.stack([still if pair is None else pair for pair in pairs] + [still], dim=1)
        return torch.stack([joints[:, :-1, 1], joints[:, 1:, 0]], dim=2)

    def _part(self, whole: View, rows: list[slice], columns: list[slice], share: Share) -> View:
        assert whole.rows is not None and whole.columns is not None
        flow, multiple = whole.flow, self.limits.multiple
        if flow is not None:
            stride = round_up(whole.rows.shape[1], multiple) // flow.shape[-2]
            for axis, bands in ((-2, rows), (-1, columns)):
                cells = [(band.start // stride, round_up(band.stop - band.start, multiple) // stride) for band in bands]
                flow = torch.cat([flow.narrow(axis, *cell) for cell in cells], dim=axis)
        in_rows = torch.cat([whole.rows[:, band] for band in rows], dim=1)
        in_columns = torch.cat([whole.columns[:, band] for band in columns], dim=1)
        return View(whole.overview, in_rows, in_columns, share, flow)

    def _run(
        self, part: object, clip: Tensor, view: View, keep: int, controls: dict[str, Tensor]
    ) -> tuple[Tensor, dict[str, Tensor]]:
        result = self.network.restore(clip, view, state=self.states.pop(part, None), keep=keep, **controls)
        if self.carry:
            self.states[part] = result.state
        return result.frames[0, :keep], result.estimates
