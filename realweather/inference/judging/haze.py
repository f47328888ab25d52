"""Judges haze over a shot: steady where the haze is, yet quick where it changes, and blind to fades and flashes."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal, TypeVar

import torch
from einops import rearrange
from torch import Tensor
from torch.nn import functional as F

from realweather.archs.estimator.haze import HazeEstimate, HazeEstimator
from realweather.archs.estimator.overview import DETAILED_SIZE, Overview
from realweather.inference.pixels import gather

Item = TypeVar("Item")
HazeChoice = Literal["auto", "remove", "keep"]

PAST, FUTURE = 48, 12  # The frames that a frame's haze is judged on.
BATCH = 4
# Logits. Dehazing a clear picture is the worse mistake, so to begin takes evidence, and to go on only doubt.
TO_BEGIN, TO_GO_ON, TO_END = 2.0, 0.0, -2.0
SURE = 4.0
RAMP = 0.2  # The share of the dehazing that can come in one frame of a steady scene.
# Changes in log contrast below this are the scene's; larger ones may be the haze's.
CONTRAST_NOISE = 0.05
BLANK_CONTRAST = 0.004
# A fade moves every colour the same share of the way to white or black, at least this far within this many frames.
LEAST_FADE, FADE_FRAMES = 0.04, 3
# In moving footage, most fades miss that by less than this share of the change, and evolving haze by more.
MOST_FADE_MISFIT = 0.2


@dataclass
class _Judged:
    item: Any
    estimate: HazeEstimate
    contrast: float  # Its logarithm, which haze lowers by its optical thickness.
    tones: Tensor
    trusted: bool


def with_haze(
    estimator: HazeEstimator, pictures: Iterator[tuple[Item, Tensor]], choice: HazeChoice
) -> Iterator[tuple[Item, HazeEstimate | None]]:
    """Each item with the haze to remove from its picture (3, H, W), if any."""
    if choice == "keep":
        yield from ((item, None) for item, _ in pictures)
        return
    judged = _judge_each(estimator, pictures)
    past: deque[_Judged] = deque(maxlen=PAST)
    ahead = deque(islice(judged, FUTURE + FADE_FRAMES))
    share = torch.zeros(())
    while ahead:
        frames = [*past, *islice(ahead, FUTURE)]
        if (trusted := torch.tensor([frame.trusted for frame in frames])).any():
            estimates = HazeEstimate(*map(torch.cat, zip(*(frame.estimate for frame in frames), strict=True)))
            if choice == "remove":
                estimates = estimates._replace(logit=torch.full_like(estimates.logit, SURE))
            contrast = torch.tensor([frame.contrast for frame in frames])
            haze, share = haze_to_remove(len(past), estimates, contrast, trusted, share, torch.tensor(bool(past)))
        else:
            share = torch.zeros(())
        past.append(ahead.popleft())
        item, past[-1].item = past[-1].item, None
        yield item, haze if share > 0 else None
        ahead.extend(islice(judged, 1))


def overview_of(picture: Tensor) -> Overview:
    steps = (max(1, side // wanted) for side, wanted in zip(picture.shape[1:], DETAILED_SIZE, strict=True))
    return Overview.of(gather([picture], *([slice(None, None, step)] for step in steps))[0])


def estimate_haze(estimator: HazeEstimator, overviews: Overview) -> HazeEstimate:
    """A mirrored scene is just as hazy, and false alarms often are not. So a doubtful yes takes the lower verdict."""
    estimates: HazeEstimate = estimator(overviews)
    doubtful = (estimates.logit > TO_GO_ON) & (estimates.logit < SURE)
    if not torch.compiler.is_exporting() and not doubtful.any():
        return estimates
    mirrored = estimator(Overview(*(part.flip(3) for part in overviews)))
    return estimates._replace(logit=estimates.logit.minimum(mirrored.logit).where(doubtful, estimates.logit))


def _judge_each(estimator: HazeEstimator, pictures: Iterator[tuple[Item, Tensor]]) -> Iterator[_Judged]:
    recent: deque[_Judged] = deque(maxlen=FADE_FRAMES)
    while batch := [(item, overview_of(picture)) for item, picture in islice(pictures, BATCH)]:
        overviews = Overview(*map(torch.cat, zip(*(overview for _, overview in batch), strict=True)))
        estimates = [part.cpu() for part in estimate_haze(estimator, overviews)]
        for index, grey in enumerate(overviews.mean.mean(1).cpu()):
            contrast, blank = log_contrast(grey)
            # Sorted within three bands, tones hardly change as the camera moves, and still tell near from far.
            tones = F.avg_pool1d(grey.view(3, -1).sort().values, grey.numel() // 24).flatten()
            estimate = HazeEstimate(*(part[index : index + 1] for part in estimates))
            now = _Judged(batch[index][0], estimate, float(contrast), tones, not blank)
            if recent and is_fade(recent[0].tones, tones):
                for one in (*islice(recent, 1, None), now):
                    one.trusted = False
                # Of a fade's two ends, the clearer one is the scene.
                min(recent[0], now, key=lambda one: one.contrast).trusted = False
            recent.append(now)
            yield now


def log_contrast(grey: Tensor) -> tuple[Tensor, Tensor]:
    """Of grey overviews (..., h, w), and whether each is blank."""
    contrast = rearrange(grey, "... (i h) (j w) -> ... (i j) (h w)", h=16, w=16).std(-1)
    return (contrast + BLANK_CONTRAST / 4).log().mean(-1), contrast.amax(-1) < BLANK_CONTRAST


def is_fade(before: Tensor, after: Tensor) -> bool:
    """Haze does not fit a fade: its colour is never quite white, and it hides the distance first."""
    change = after - before
    for colour in (0, 1):
        way = (colour - before) if (colour - before).norm() > (colour - after).norm() else (after - colour)
        share = change @ way / (way @ way + 1e-6)
        if share > LEAST_FADE and (change - share * way).norm() < MOST_FADE_MISFIT * change.norm():
            return True
    return False


def haze_to_remove(
    now: int, estimates: HazeEstimate, contrast: Tensor, trusted: Tensor, before: Tensor, begun: Tensor
) -> tuple[HazeEstimate, Tensor]:
    """A frame's haze, thinned to the share of it that is removed, and that share. `before` is the last frame's.

    Haze that gathers is removed from its first trace, because the frames ahead give the evidence.
    """
    haze, coming = (_haze_around(time, estimates, contrast, trusted) for time in (now, len(contrast) - 1))
    hazy = (before > 0) | (torch.maximum(haze.logit, coming.logit)[0] > TO_BEGIN)
    gathering = (contrast[max(0, now - 1)] - contrast[now]).clamp(min=0) / CONTRAST_NOISE
    most = (before + RAMP * (1 + gathering)).where(begun, 1).clamp(max=1)
    share = hazy * ((haze.logit[0] - TO_END) / (TO_GO_ON - TO_END)).clamp(min=0).minimum(most)
    return haze._replace(thickness=share * haze.thickness), share


def _haze_around(now: int, estimates: HazeEstimate, contrast: Tensor, trusted: Tensor) -> HazeEstimate:
    """The trusted estimates around a frame, fitted as a line in their contrast.

    In steady haze the contrast hardly varies, and this is a long average. Evolving haze moves the contrast, and the
    line follows it with no lag.
    """
    offsets = torch.arange(len(contrast)) - now
    weights = torch.cos(offsets / torch.where(offsets < 0, PAST + 1, FUTURE) * torch.pi / 2).square()
    nearest = offsets.abs().where(trusted, PAST + 1).argmin(0, keepdim=True)
    logits, thickness, airlight = estimates
    here, verdicts = contrast.gather(0, nearest)[0], logits.clamp(-SURE, SURE)
    # A frame of other contrast says little about this one, and a surely hazy one nothing about a surely clear one.
    opposed = ((verdicts - verdicts.gather(0, nearest)) / (1.4 * SURE)) ** 4
    weights = weights * trusted * torch.exp(-((contrast - here) / (6 * CONTRAST_NOISE)).square() - opposed)

    def fitted(values: Tensor, weights: Tensor) -> Tensor:
        weights = weights / weights.sum()
        mean = weights @ contrast
        slope = (contrast - mean) * (here - mean) / (weights @ (contrast - mean).square() + CONTRAST_NOISE**2)
        return torch.tensordot(weights * (1 + slope), values, 1)[None]

    likely = weights * logits.clamp(min=-8).sigmoid()  # The amount is not taught on clear frames.
    return HazeEstimate(fitted(verdicts, weights), fitted(thickness, likely), fitted(airlight, likely))
