"""Removes what was found: particles at their own scale, then haze. All else comes back as it was."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from math import nan

import torch
from torch import Tensor

from realweather.archs.estimator.haze import HazeEstimate
from realweather.archs.estimator.weather_estimator_arch import WeatherEstimator
from realweather.inference.judging.haze import HazeChoice, with_haze
from realweather.inference.judging.scale import FAINTEST_CORRECTION, Framing, Trial, with_framings
from realweather.inference.pixels import enlarge, gather
from realweather.inference.windows import Frame

# How much of the mean square of earlier corrections is remembered at each frame.
MEMORY = 0.8
# No weather moves the mean brightness this far from one frame to the next.
FLASH = 0.04


class _FlashCounter:
    """Beside its neighbours a flash looks like one huge flake, so the network starts anew at each sudden change."""

    def __init__(self) -> None:
        self._changes, self._brightness = 0, nan

    def count(self, frame: Tensor) -> int:
        brightness = float(gather([frame[:, ::8, ::8]]).mean())
        self._changes += abs(brightness - self._brightness) > FLASH
        self._brightness = brightness
        return self._changes


@dataclass(frozen=True)
class _Cleared:
    """A frame, its picture at the working size `after` the network, and the `correction` that made it so, if any."""

    framing: Framing
    frame: Frame
    after: Frame
    correction: Tensor | None

    @property
    def sharpest(self) -> Tensor:
        """The picture without particles, at the largest size at which it is known."""
        return self.framing.box.cut(self.frame.pixels) if self.correction is None else self.after.pixels


@dataclass(frozen=True)
class JudgedPass:
    """`run_network` restores frames of one size, and `trial` some patches of `frames_tried` frames."""

    estimator: WeatherEstimator
    run_network: Callable[[Iterator[Frame]], Iterator[Frame]]
    trial: Trial
    frames_tried: int
    haze: HazeChoice
    strength: float

    @torch.no_grad()
    def __call__(self, shot: Iterator[Frame]) -> Iterator[Frame]:
        flashes = _FlashCounter()
        framed = with_framings(self.trial, shot, self.frames_tried)
        runs = groupby(framed, key=lambda pair: (pair[0], flashes.count(pair[1].pixels)))
        cleared = (one for (framing, _), run in runs for one in self._without_particles(framing, run))
        for one, haze in with_haze(self.estimator.haze, ((one, one.sharpest) for one in cleared), self.haze):
            yield self._finish(one, haze)

    def _without_particles(self, framing: Framing, run: Iterator[tuple[Framing, Frame]]) -> Iterator[_Cleared]:
        waiting: deque[tuple[Frame, Tensor]] = deque()

        def pictures() -> Iterator[Frame]:
            for _, frame in run:
                waiting.append((frame, framing.picture(frame.pixels)))
                yield Frame(waiting[-1][1], frame.dtype, frame.shot)

        energy = torch.zeros(())
        for after in self.run_network(pictures()):
            frame, picture = waiting.popleft()
            before = gather([picture])[0, 0]
            correction = after.pixels - before
            energy, kept = kept_share(correction, energy)
            if (share := float(kept)) < 1:
                after = replace(after, pixels=before.add_(correction.mul_(share)))
            yield _Cleared(framing, frame, after, correction if share > 0 else None)

    def _finish(self, cleared: _Cleared, haze: HazeEstimate | None) -> Frame:
        frame, after, offset, box = cleared.frame, cleared.after, cleared.correction, cleared.framing.box
        weather = after.weather | {
            "particles": torch.tensor(float(offset is not None)),
            "haze": torch.tensor(float(haze is not None)),
            # With the farthest point at distance 1, as in the synthesiser.
            "beta": haze.thickness[0, 0].max() if haze else torch.tensor(0.0),
            "airlight": haze.airlight[0].mean((1, 2)) if haze else torch.ones(3),
        }
        frame = replace(frame, weather=frame.weather or weather, checksum=frame.checksum + after.checksum)
        if offset is None and haze is None:
            return frame

        # The result is gain · picture + offset. Both are smooth or as coarse as the weather, so they can be enlarged.
        pixels = gather([frame.pixels])[0]
        picture = box.cut(pixels)
        if haze:
            gain, veil = HazeEstimate(*(part.to(pixels.device) for part in haze)).gain_and_offset(after.pixels[None])
            offset = veil[0] if offset is None else veil[0].addcmul_(gain[0], offset)
            picture *= enlarge(gain.sub_(1).mul_(self.strength).add_(1), box.size)
        assert offset is not None
        picture.add_(enlarge(offset[None], box.size), alpha=self.strength)
        return replace(frame, pixels=pixels[0].clamp_(0, 1))


def kept_share(correction: Tensor, energy: Tensor) -> tuple[Tensor, Tensor]:
    """The energy to remember, and the share of a correction to keep. It fades in, so faint weather does not blink."""
    energy = torch.maximum(correction.square().mean(), MEMORY * energy)
    return energy, (energy / FAINTEST_CORRECTION - 1).clamp(0, 1)
