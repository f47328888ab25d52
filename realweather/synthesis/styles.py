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


class RandomDraws:
    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng

    def uniform(self, low: float, high: float) -> float:
        return low + (high - low) * self.rng.random()

    def log_uniform(self, low: float, high: float) -> float:
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def maybe(self, chance: float, value: float) -> float:
        return value if self.rng.random() < chance else 0.0

    def seed(self) -> int:
        return int(self.rng.integers(RANDOM_ROWS))


def seud_style(rng: np.random.Generator) -> Style:
    """Nearly white airlight, blended particles and a perfect camera, as in the paper."""
    draws = RandomDraws(rng)
    grey, warmth = draws.uniform(0.72, 0.95), draws.uniform(-0.02, 0.02)
    rain = Particles(
        draws.seed(),
        time=0,
        density=draws.uniform(1500, 2800),
        radius=draws.uniform(0.85, 1.15),
        opacity=draws.uniform(0.4, 0.6),
        fall=draws.uniform(40, 60),
        exposure=draws.uniform(0.4, 0.65),
        scatter=0.03,
        texture=0.3,
        defocus=0.3,
        flatness=0.3,
        brightness=draws.uniform(0.85, 0.97),
    )
    snow = Particles(
        draws.seed(),
        time=0,
        density=draws.uniform(1000, 2000),
        radius=draws.uniform(1.6, 2.3),
        opacity=draws.uniform(0.85, 1.0),
        fall=draws.uniform(3, 7),
        exposure=draws.uniform(0.2, 0.5),
        scatter=0.3,
        sway=draws.uniform(2, 6),
        softness=0.8,
        wobble=0.2,
        defocus=draws.uniform(0.5, 1.5),
        flatness=0.17,
        brightness=draws.uniform(0.93, 1.0),
    )
    haze = Haze(draws.uniform(1.0, 2.0), grey + warmth, grey, grey - warmth)
    no_drops = Particles(0, time=0, density=0, radius=1, opacity=0)
    return Style(haze, rain, snow, no_drops, Lens(), Camera(), draws.uniform(-0.3, 0.3), draws.uniform(0.05, 0.15))


def wide_style(rng: np.random.Generator, *, wet: bool) -> Style:
    """Everything drawn over the range that real footage shows. `wet` says that the haze comes with rain."""
    draws = RandomDraws(rng)
    lens = Lens(
        opacity=draws.uniform(0.8, 1.0),
        defocus=draws.log_uniform(1, 6) if rng.random() < 0.2 else draws.uniform(5, 26),
        refraction=draws.log_uniform(0.4, 2.0),
        rim=draws.uniform(0, 0.6),
        sky=draws.log_uniform(0.15, 3.0),
        warmth=draws.uniform(-0.18, 0.08),
        glare=draws.uniform(0, 3),
    )
    camera = Camera(
        draws.seed(),
        blur=draws.maybe(0.4, draws.uniform(-1, 1)),
        noise=draws.maybe(0.35, draws.log_uniform(0.003, 0.03)),
        compression=draws.maybe(0.4, draws.log_uniform(0.08, 0.7)),
    )
    # Up to 45° to either side of falling, or of crossing the frame, is every direction.
    slant = draws.uniform(-1, 1) if rng.random() < 0.25 else float(np.clip(rng.normal(0, 0.28), -0.9, 0.9))
    sideways = draws.maybe(0.1, 1.0)
    rain, snow = (particles._replace(sideways=sideways) for particles in (_wide_rain(draws), _wide_snow(draws)))
    rain = _distant_rain(draws, rain) if rng.random() < 0.12 else rain
    return Style(_wide_haze(draws, wet), rain, snow, _drops(draws, lens), lens, camera, slant, draws.uniform(0, 0.12))


def _wide_haze(draws: RandomDraws, wet: bool) -> Haze:
    grey = draws.uniform(0.4, 1.0) if wet else 1 - 0.62 * draws.uniform(0, 1) ** 1.9
    # From blue distance to yellow dust.
    warmth = draws.maybe(0.45, 0.07 * draws.rng.normal() + draws.maybe(0.2, draws.uniform(0.05, 0.2)))
    tints = (0.6 * warmth, draws.maybe(0.3, draws.uniform(-0.02, 0.03)), -warmth)
    red, green, blue = (min(1.0, grey * (1 + tint)) for tint in tints)
    veil = draws.maybe(0.7 if wet else 0.4, draws.uniform(0.2, 1.0))
    return Haze(
        draws.uniform(0.5, 1) ** 2 * draws.uniform(0.35, 1) * MAX_BETA * (1 - 0.3 * veil),
        red,
        green,
        blue,
        veil,
        patchiness=draws.maybe(0.4, draws.log_uniform(0.08, 1.0)),
        over=draws.maybe(0.6, draws.uniform(0.3, 1.0)),
        phase=draws.uniform(0, 100),
        clear_within=0.0 if veil else draws.maybe(0.5, draws.uniform(0.15, 0.5)),
        glow_x=draws.maybe(0.3, draws.uniform(-0.1, 0.1)),
        glow_y=draws.maybe(0.4, draws.uniform(-0.06, 0.2)),
        blue_above=draws.maybe(0.2, draws.uniform(0, 0.15)),
    )


def _wide_rain(draws: RandomDraws) -> Particles:
    radius = draws.log_uniform(0.65, 1.6) if draws.rng.random() < 0.8 else draws.uniform(1.6, 3.2)
    density, length = draws.log_uniform(350, 24000) / max(1, radius - 0.6), draws.log_uniform(10, 80)
    variety = draws.maybe(0.5, draws.uniform(0.3, 2.0))
    downpour = draws.rng.random() < 0.16  # Its streaks leave no pixel uncovered.
    if downpour:
        density, variety = min(60000, draws.log_uniform(3e5, 9e5) / (radius * length)), variety / 3
    # Where streaks cover much of the frame each must be faint, or nothing of the scene is left.
    strongest = min(0.9, 210 / math.sqrt(density * radius * length)) * (1 + 0.4 * variety)
    exposure = draws.uniform(0.3, 0.9)
    return Particles(
        draws.seed(),
        time=0,
        density=density,
        radius=radius,
        opacity=strongest * (draws.uniform(0.8, 1.7) if downpour else draws.log_uniform(0.35, 1.2)),
        fall=length / exposure,
        exposure=exposure,
        scatter=draws.log_uniform(0.01, 0.12) + draws.maybe(0.12, draws.uniform(0.1, 0.5)),
        softness=draws.uniform(0.7, 1.0),
        texture=draws.maybe(0.7, draws.uniform(0.1, 0.8)),
        defocus=draws.maybe(0.5, draws.uniform(0, 1.2)),
        flatness=draws.log_uniform(0.25, 3.0),
        reach=draws.log_uniform(0.1, 0.25 if downpour else 0.6),
        brightness=min(1, draws.uniform(0.75, 1.1)),
        additive=0.0 if downpour else draws.maybe(0.55, min(1, draws.uniform(0.5, 1.4))),
        variety=variety,
        fineness=draws.maybe(0.2, draws.uniform(0.1, 0.7)),
    )


def _distant_rain(draws: RandomDraws, rain: Particles) -> Particles:
    """So many faint streaks that they are only a grain in one direction, both lighter and darker than the scene."""
    length = draws.log_uniform(25, 160)
    return rain._replace(
        density=draws.log_uniform(2e5, 9e5) / (rain.radius * length),
        opacity=draws.log_uniform(0.05, 0.3),
        fall=length / rain.exposure,
        scatter=draws.log_uniform(0.01, 0.08),
        reach=0.0,
        additive=0.0,
        variety=rain.variety / 3,
        balanced=1.0,
    )


def _wide_snow(draws: RandomDraws) -> Particles:
    radius = draws.log_uniform(1.0, 4.5) if draws.rng.random() < 0.9 else draws.uniform(4.5, 9)
    dark = draws.rng.random() < 0.08  # Flakes are darker than a bright sky behind them.
    blizzard, fineness = draws.rng.random() < 0.3, draws.maybe(0.55, draws.uniform(0.5, 4))
    density = draws.uniform(2e4, 1e5) / radius**2 if blizzard else draws.log_uniform(700, 16000) / radius**1.5
    return Particles(
        draws.seed(),
        time=0,
        density=min(8e4, density * (1 + 1.5 * fineness)),
        radius=radius,
        opacity=draws.uniform(0.25, 0.9) if blizzard else draws.uniform(0.45, 1.0),
        fall=draws.log_uniform(2, 16),
        exposure=draws.log_uniform(0.03, 1.0),
        scatter=draws.log_uniform(0.15, 2.0),
        sway=draws.uniform(0, 8),
        softness=draws.uniform(0.4, 1.0),
        wobble=draws.uniform(0, 0.3),
        defocus=draws.maybe(0.6, draws.uniform(0.3, 3.5)),
        flatness=draws.log_uniform(0.04, 0.8),
        reach=draws.log_uniform(0.1, 0.6),
        brightness=draws.uniform(0.3, 0.65) if dark else min(1, draws.uniform(0.8, 1.08)),
        additive=0.0 if dark else draws.maybe(0.25, draws.uniform(0.3, 1.0)),
        variety=draws.maybe(0.8 if blizzard else 0.4, draws.uniform(0.2, 1.6)),
        fineness=fineness,
    )


def _drops(draws: RandomDraws, lens: Lens) -> Particles:
    # The nearer the glass, the larger both the drops and their blur.
    radius = (5 + lens.defocus) * draws.log_uniform(0.4, 2.0)
    return Particles(
        draws.seed(),
        time=0,
        density=draws.log_uniform(30000, 170000) / radius**2,
        radius=radius,
        opacity=1.0,
        fall=draws.maybe(0.3, draws.uniform(0, 0.3)),
        wobble=draws.uniform(0, 0.2),
        flatness=draws.log_uniform(0.25, 2.0),
        reach=0.0,
        variety=draws.maybe(0.5, draws.uniform(0.1, 0.5)),
    )
