"""What a clip's weather looks like at full intensity: the paper's narrow styles, and the wide ones."""

import math
from dataclasses import dataclass

import numpy as np

from realweather.synthesis.tables import RANDOM_ROWS, Camera, Haze, Lens, Particles

# The networks' range for β must cover this.
MAX_BETA = 3.0


@dataclass(frozen=True)
class Style:
    haze: Haze
    rain: Particles
    snow: Particles
    drops: Particles
    lens: Lens
    camera: Camera
    slant: float  # Rain's mean sideways motion for each unit of fall.
    gusts: float  # How far the slant swings around that.


class Dice:
    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng

    def flat(self, low: float, high: float) -> float:
        return low + (high - low) * self.rng.random()

    def log(self, low: float, high: float) -> float:
        return math.exp(self.flat(math.log(low), math.log(high)))

    def maybe(self, chance: float, value: float) -> float:
        return value if self.rng.random() < chance else 0.0

    def seed(self) -> int:
        return int(self.rng.integers(RANDOM_ROWS))


def seud_style(rng: np.random.Generator) -> Style:
    """Nearly white airlight, blended particles and a perfect camera, as in the paper."""
    dice = Dice(rng)
    grey, warmth = dice.flat(0.72, 0.95), dice.flat(-0.02, 0.02)
    rain = Particles(
        dice.seed(),
        time=0,
        density=dice.flat(1500, 2800),
        radius=dice.flat(0.85, 1.15),
        opacity=dice.flat(0.4, 0.6),
        fall=dice.flat(40, 60),
        exposure=dice.flat(0.4, 0.65),
        scatter=0.03,
        texture=0.3,
        defocus=0.3,
        flatness=0.3,
        brightness=dice.flat(0.85, 0.97),
    )
    snow = Particles(
        dice.seed(),
        time=0,
        density=dice.flat(1000, 2000),
        radius=dice.flat(1.6, 2.3),
        opacity=dice.flat(0.85, 1.0),
        fall=dice.flat(3, 7),
        exposure=dice.flat(0.2, 0.5),
        scatter=0.3,
        sway=dice.flat(2, 6),
        softness=0.8,
        wobble=0.2,
        defocus=dice.flat(0.5, 1.5),
        flatness=0.17,
        brightness=dice.flat(0.93, 1.0),
    )
    haze = Haze(dice.flat(1.0, 2.0), grey + warmth, grey, grey - warmth)
    no_drops = Particles(0, time=0, density=0, radius=1, opacity=0)
    return Style(haze, rain, snow, no_drops, Lens(), Camera(), dice.flat(-0.3, 0.3), dice.flat(0.05, 0.15))


def wide_style(rng: np.random.Generator, *, wet: bool) -> Style:
    """Everything drawn over the range that real footage shows. `wet` says that the haze comes with rain."""
    dice = Dice(rng)
    lens = Lens(
        opacity=dice.flat(0.55, 1.0),
        edge=dice.flat(0.4, 1.4),
        refraction=dice.flat(0.1, 1.0),
        surroundings=dice.flat(0.25, 0.9),
        brightness=dice.flat(0.35, 0.95),
        warmth=dice.flat(-0.1, 0.12),
    )
    camera = Camera(
        dice.seed(),
        blur=dice.maybe(0.25, dice.flat(0.2, 1.0)),
        noise=dice.maybe(0.35, dice.log(0.003, 0.03)),
        compression=dice.maybe(0.4, dice.log(0.08, 0.7)),
    )
    slant = float(np.clip(rng.normal(0, 0.28), -0.9, 0.9))
    return Style(
        _wide_haze(dice, wet), _wide_rain(dice), _wide_snow(dice), _drops(dice), lens, camera, slant, dice.flat(0, 0.12)
    )


def _wide_haze(dice: Dice, wet: bool) -> Haze:
    grey = dice.flat(0.3, 1.0) if wet else 1 - 0.6 * dice.flat(0, 1) ** 1.7
    # From blue distance to yellow dust.
    warmth, green = dice.maybe(0.35, dice.flat(-0.1, 0.12)), dice.maybe(0.3, dice.flat(-0.02, 0.02))
    red, green, blue = (min(1.0, grey * (1 + tint)) for tint in (warmth, green, -warmth))
    veil = dice.maybe(0.7 if wet else 0.35, dice.flat(0.2, 1.0))
    beta = dice.flat(0.5, 0.8 * MAX_BETA) * (1 - 0.3 * veil)
    patchiness, over = dice.maybe(0.5, dice.flat(0.05, 0.35)), dice.maybe(0.6, dice.flat(0.3, 1.0))
    return Haze(beta, red, green, blue, veil, patchiness, over, dice.flat(0, 100))


def _wide_rain(dice: Dice) -> Particles:
    density, radius, length = dice.log(400, 18000), dice.log(0.7, 2.0), dice.log(10, 70)
    # Where streaks cover much of the frame each must be faint, or nothing of the scene is left.
    strongest = min(0.9, 210 / math.sqrt(density * radius * length))
    exposure = dice.flat(0.3, 0.9)
    return Particles(
        dice.seed(),
        time=0,
        density=density,
        radius=radius,
        opacity=strongest * dice.log(0.3, 1.0),
        fall=length / exposure,
        exposure=exposure,
        scatter=dice.log(0.01, 0.12),
        softness=dice.flat(0.7, 1.0),
        texture=dice.maybe(0.7, dice.flat(0.1, 0.8)),
        defocus=dice.maybe(0.5, dice.flat(0, 1.2)),
        flatness=dice.log(0.25, 3.0),
        reach=dice.log(0.1, 0.6),
        brightness=dice.flat(0.75, 1.0),
        additive=dice.maybe(0.55, dice.flat(0.5, 1.0)),
    )


def _wide_snow(dice: Dice) -> Particles:
    radius = dice.log(1.0, 4.5)
    return Particles(
        dice.seed(),
        time=0,
        density=dice.log(500, 9000) / radius**1.5,
        radius=radius,
        opacity=dice.flat(0.45, 1.0),
        fall=dice.log(2, 16),
        exposure=dice.log(0.1, 1.0),
        scatter=dice.flat(0.1, 0.7),
        sway=dice.flat(0, 8),
        softness=dice.flat(0.4, 1.0),
        wobble=dice.flat(0, 0.3),
        defocus=dice.maybe(0.6, dice.flat(0.3, 2.5)),
        flatness=dice.log(0.1, 0.8),
        reach=dice.log(0.1, 0.6),
        brightness=dice.flat(0.8, 1.0),
        additive=dice.maybe(0.2, dice.flat(0.3, 1.0)),
    )


def _drops(dice: Dice) -> Particles:
    radius = dice.log(8, 36)
    return Particles(
        dice.seed(),
        time=0,
        density=dice.log(5000, 45000) / radius**2,
        radius=radius,
        opacity=1.0,
        fall=dice.maybe(0.3, dice.flat(0, 0.3)),
        wobble=dice.flat(0, 0.2),
        flatness=dice.flat(0.5, 2.0),
        reach=0.0,
    )
