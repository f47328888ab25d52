"""Thick haze multiplies any error in the airlight tenfold. These guards move the airlight so that it does no harm.

Each takes maps at the overview's size: the airlight, and `added`, which is the dehazing's gain less one. Dehazing
changes a pixel by added · (pixel − airlight), so a guard never lowers the contrast that it gives.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from realweather.archs.estimator.overview import Overview
from realweather.utils.resampling import pixel_centres

CELL = 8  # Of the guarded airlight, in the overview's pixels.
# Dehazing darkens a picture down to this mean at most, or a darker picture by this share.
DAYLIGHT, MOST_DIMMING = 0.32, 0.15
BRIGHTEST_SHARE = 0.05
# The shares by which the brightest part and the rest of a sky may be dimmed, and how far either may be tinted.
MOST_BRIGHTEST_DIMMING, MOST_SKY_DIMMING, MOST_SKY_TINT = 0.08, 0.12, 0.04
# A sky has less detail than this even when dehazed, and at least this share of the brightest part's light.
SKY_DETAIL, SKY_LIGHT = 0.025, 0.7
SKY_REACH = 0.12  # How far a sky's colour is taken for the airlight, as a share of the picture's side.
COLOUR_NOISE = 2 / 255  # What compression leaves in a grey sky.


def guarded(airlight: Tensor, added: Tensor, overview: Overview) -> Tensor:
    airlight = keep_brightest(keep_daylight(airlight, added, overview.mean), added, overview.mean)
    return keep_greys(keep_sky(airlight, added, overview), F.avg_pool2d(overview.mean, CELL))


def keep_daylight(airlight: Tensor, added: Tensor, picture: Tensor) -> Tensor:
    """Where day would turn to night, move towards the haze's own mean colour, which leaves the brightness as it is."""
    own = (added * picture).mean((2, 3), keepdim=True) / (added.mean((2, 3), keepdim=True) + 1e-6)
    brightness = picture.mean((1, 2, 3), keepdim=True)
    darkening = (added * (airlight - picture)).mean((1, 2, 3), keepdim=True)
    allowed = torch.maximum(brightness - DAYLIGHT, MOST_DIMMING * brightness)
    return own + allowed / torch.maximum(darkening, allowed + 1e-6) * (airlight - own)


def keep_brightest(airlight: Tensor, added: Tensor, picture: Tensor) -> Tensor:
    """In real haze a picture's brightest part is the airlight, and should hardly change."""
    light, places = _brightest(picture)

    def there(values: Tensor) -> Tensor:
        return values.flatten(2).gather(2, places.expand(-1, values.shape[1], -1)).mean(2)[..., None, None]

    excess = _excess(there(added * (picture - airlight)), MOST_BRIGHTEST_DIMMING * light)
    return airlight + excess / (there(added) + 0.01)


def keep_sky(airlight: Tensor, added: Tensor, overview: Overview) -> Tensor:
    """A blank sky hides nothing, and its uneven light is the airlight's. The result is in cells."""
    brightness = overview.mean.mean(1, keepdim=True)
    detail = (overview.highest - overview.lowest).mean(1, keepdim=True) * (added + 1)
    # Blank from the top down, and for a cell further, since any thick haze is blank for a few rows.
    blank = torch.exp(-(detail / SKY_DETAIL - 1).clamp(min=0).cumsum(2) / 2)
    bright = (10 * (brightness / (_brightest(overview.mean)[0] + 1e-6) - SKY_LIGHT)).clamp(0, 1)
    sky = F.pad(blank[:, :, CELL:], (0, 0, 0, CELL)) * bright
    excess = _excess(added * (overview.mean - airlight), MOST_SKY_DIMMING * brightness)
    excess, added = _spread(sky * torch.cat([excess, added], dim=1)).split([3, 1], dim=1)
    return F.avg_pool2d(airlight, CELL) + excess / (added + 0.1)


def keep_greys(airlight: Tensor, picture: Tensor) -> Tensor:
    """Follow differences in colour so slight that they may be noise, which would grow into green and purple patches."""
    return airlight + _limited(_tint(picture - airlight), COLOUR_NOISE)


def _brightest(picture: Tensor) -> tuple[Tensor, Tensor]:
    """The brightest pixels' mean (N, 1, 1, 1), and their flat indices (N, 1, count)."""
    brightness = picture.mean(1, keepdim=True).flatten(2)
    light, places = brightness.topk(int(BRIGHTEST_SHARE * brightness.shape[2]))
    return light.mean(2)[..., None, None], places


def _excess(change: Tensor, most_dimming: Tensor) -> Tensor:
    """The part of a change in colour that dims or tints too much."""
    tint = _tint(change)
    return (change.mean(1, keepdim=True) + most_dimming).clamp(max=0) + tint - _limited(tint, MOST_SKY_TINT)


def _tint(colours: Tensor) -> Tensor:
    return colours - colours.mean(1, keepdim=True)


def _limited(tint: Tensor, most: float) -> Tensor:
    return tint * most * tint.square().sum(1, keepdim=True).clamp(min=most**2).rsqrt()


def _spread(maps: Tensor) -> Tensor:
    """A Gaussian mean around each cell."""

    def weights(side: int) -> Tensor:
        distance = pixel_centres(side // CELL, maps.device)[:, None] - pixel_centres(side, maps.device)
        return (-((distance / SKY_REACH) ** 2) / 2).softmax(1)

    return weights(maps.shape[2]) @ maps @ weights(maps.shape[3]).T
