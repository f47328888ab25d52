"""Clear scenes that look like weather. A network that has never seen them would restore them."""

import string
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from realweather.data.virtual_camera.depth_layouts import smooth_noise
from realweather.data.virtual_camera.scene import Still
from realweather.synthesis.styles import RandomDraws


def look_alike(draws: RandomDraws, still: Still, other: Still) -> Still:
    """The photo as it is or, now and then, made into something that could be taken for rain, snow or haze."""
    kind = draws.uniform(0, 1)
    if kind < 0.1:
        return replace(still, pixels=_wires(draws, still.pixels.copy()))
    if kind < 0.13:
        return Still.of(_stars(draws, still.pixels))
    if kind < 0.155:
        return Still.of(_document(draws, still.pixels))
    if kind < 0.18:
        return Still.of(_night_camera(draws, still.pixels))
    if kind < 0.2:  # A dissolve.
        share = draws.uniform(0.25, 0.5)
        return Still.of(
            cv2.addWeighted(still.pixels, 1 - share, cv2.resize(other.pixels, still.pixels.shape[1::-1]), share, 0)
        )
    if kind < 0.26:
        return Still.of(_shallow_focus(draws, still.pixels))
    if kind < 0.3:
        return Still.of(_enlarged(draws, still.pixels))
    return still


def in_a_studio(draws: RandomDraws, still: Still) -> Still:
    """Parts of the photo, close up, before a pale backdrop. Such photos are often graded so that nothing is black."""
    if draws.uniform(0, 1) < 0.5:
        still = Still.of(_enlarged(draws, still.pixels))
    photo, small = still.pixels, still.thumbnail
    size, waves = photo.shape[1::-1], partial(smooth_noise, draws, small.shape[:2])
    # Thresholding the photo's own tones gives outlines that follow its objects.
    tones = cv2.GaussianBlur(small[..., draws.rng.integers(3)].astype(np.float32), (0, 0), draws.uniform(1, 4))
    y, x = np.indices(tones.shape, np.float32) / np.reshape(tones.shape, (2, 1, 1)) - 0.5
    nearness = (
        0.4 * waves(4, 5) - 6 * np.hypot(y, x) + draws.uniform(-1, 1) * (tones - tones.mean()) / (tones.std() + 8)
    )
    outline = cv2.resize(nearness - np.quantile(nearness, draws.uniform(0.5, 0.9)), size).astype(np.float32)
    subject = (draws.log_uniform(10, 100) * outline).clip(0, 1)
    folds = draws.uniform(0, 0.04) * waves(2, 3) + draws.maybe(0.5, 0.025) * waves(int(draws.uniform(5, 25)), 5)
    paper = draws.uniform(175, 245) * draws.rng.uniform(0.98, 1.02, 3) * (1 + folds[..., None])
    backdrop = cv2.resize(paper.clip(0, 255).astype(np.uint8), size)
    black = draws.maybe(0.7, draws.uniform(0, 40))
    graded = black + (255 - black) * np.linspace(0, 1, 256) ** draws.uniform(0.5, 1)
    return Still.of(cv2.blendLinear(cv2.LUT(photo, graded.astype(np.uint8)), backdrop, subject, 1 - subject))


def overcast(draws: RandomDraws, still: Still) -> Still:
    """Grey cloud in place of blue sky. Most published photos are sunny, so a grey sky alone would pass for haze."""
    photo, waves = still.pixels, partial(smooth_noise, draws, still.thumbnail.shape[:2])
    red, _, blue = cv2.split(photo)
    cool = (cv2.subtract(blue, red) / np.float32(15)).clip(0, 1)
    dull = cv2.blendLinear(cv2.cvtColor(cv2.extractChannel(photo, 1), cv2.COLOR_GRAY2RGB), photo, cool, 1 - cool)
    high = np.linspace(3, -1, len(photo), dtype=np.float32)[:, None].clip(0, 1)
    sky = ((blue - np.float32(110)) / 40).clip(0, 1) * cool * high
    billows = draws.uniform(0.01, 0.1) * (waves(4, 4) + waves(10, 8) / 2 + waves(24, 18) / 4)
    cloud = draws.uniform(160, 240) * draws.rng.uniform(0.98, 1.02, 3) * (1 + billows[..., None])
    cloud = cv2.resize(cloud.clip(0, 255).astype(np.uint8), photo.shape[1::-1])
    return Still.of(cv2.blendLinear(cloud, cv2.convertScaleAbs(dull, alpha=draws.uniform(0.6, 1)), sky, 1 - sky))


def faded(draws: RandomDraws, still: Still) -> Still:
    """A scan of film, or a matte filter. Its black is grey, but by less than haze that is worth removing leaves it."""
    black = draws.uniform(10, 30)
    return Still.of(cv2.convertScaleAbs(still.pixels, alpha=draws.uniform(0.9, 1) * (1 - black / 255), beta=black))


def _wires(draws: RandomDraws, pixels: np.ndarray) -> np.ndarray:
    """Bright lines and specks that belong to the scene: wires, railings, lights. Unlike weather they are regular."""
    height, width = pixels.shape[:2]
    for _ in range(draws.rng.integers(2, 8)):
        start = draws.rng.uniform(0, [width, height])
        angle, thickness = draws.maybe(0.6, draws.uniform(-1.6, 1.6)), int(draws.rng.integers(1, 4))
        heading = np.array([np.sin(angle), np.cos(angle)])
        spacing = draws.uniform(7, 30) * np.array([heading[1], -heading[0]])
        length = draws.maybe(0.7, draws.uniform(50, 400))
        colour = (255 * draws.uniform(0.7, 1) * draws.rng.uniform(0.75, 1, 3)).tolist()
        for index in range(draws.rng.integers(1, 10)):
            ends = [(start + index * spacing + along * heading).astype(int).tolist() for along in (0, length)]
            cv2.line(pixels, ends[0], ends[1], colour, thickness if length else 2 * thickness, cv2.LINE_AA)
    return pixels


def _stars(draws: RandomDraws, photo: np.ndarray) -> np.ndarray:
    """Sharp points, mostly faint, on a dark sky above the photo's silhouette."""
    height, width = photo.shape[:2]
    count, points = int(draws.log_uniform(80, 3000)), np.zeros((height, width, 3), np.float32)
    strengths = draws.rng.random((count, 1)) ** draws.uniform(0.5, 5) * draws.rng.uniform(
        draws.uniform(0.6, 1), 1, (count, 3)
    )
    points[draws.rng.integers(height, size=count), draws.rng.integers(width, size=count)] = strengths
    sigma = draws.log_uniform(0.3, 1.3)
    stars = cv2.GaussianBlur(points, (0, 0), sigma) * (draws.uniform(200, 500) * max(1, 6 * sigma**2))
    if draws.uniform(0, 1) < 0.3:  # Overexposed or drawn, they are little discs.
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (int(draws.rng.integers(2, 6)),) * 2)
        stars = 255 * cv2.dilate(points, disc) ** 0.3
    glow = cv2.resize(cv2.resize(photo, (4, 3), interpolation=cv2.INTER_AREA), (width, height)) * draws.maybe(
        0.6, draws.uniform(0, 0.2)
    )
    sky = stars + glow + draws.uniform(0, 35) * np.array([draws.uniform(0.3, 1), draws.uniform(0.5, 1), 1.2])
    horizon = round(height * (1 - draws.maybe(0.6, draws.uniform(0.1, 0.4))))
    sky[horizon:] = photo[horizon:] * draws.uniform(0.05, 0.3)
    return sky.clip(0, 255).astype(np.uint8)


def _shallow_focus(draws: RandomDraws, photo: np.ndarray) -> np.ndarray:
    """Highlights swell to discs like drops on the lens. Unlike under drops, all around them is soft too."""
    size, side = photo.shape[1::-1], 2 * round(draws.log_uniform(4, 13)) + 1
    small = cv2.resize(photo, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA).astype(np.float32) / 255
    light = small**2
    glints = tuple(draws.rng.integers(small.shape[:2], size=(round(draws.log_uniform(5, 200)), 2)).T)
    light[glints] *= side**2 * draws.rng.uniform(0.1, 1.5, (len(glints[0]), 1))
    disc = (side / 2 - np.hypot(*np.indices((side, side)) - side // 2)).clip(0, 1)
    soft = (255 * cv2.filter2D(light, -1, disc / disc.sum()).clip(0, 1) ** 0.5).round().astype(np.uint8)
    nearness = cv2.resize(draws.rng.random((3, 4), np.float32), size, interpolation=cv2.INTER_CUBIC)
    sharp = (draws.log_uniform(5, 60) * (nearness - 0.6)).clip(0, 1)
    return cv2.blendLinear(photo, cv2.resize(soft, size), sharp, 1 - sharp)


def _enlarged(draws: RandomDraws, photo: np.ndarray) -> np.ndarray:
    """A part of the photo, so soft that its highlights look like flakes and drops."""
    factor = draws.uniform(2, 5)
    height, width = (max(1, round(side / factor)) for side in photo.shape[:2])
    top, left = draws.rng.integers([len(photo) - height + 1, photo.shape[1] - width + 1])
    return cv2.resize(photo[top : top + height, left : left + width], photo.shape[1::-1], interpolation=cv2.INTER_CUBIC)


def _document(draws: RandomDraws, photo: np.ndarray) -> np.ndarray:
    """Lines of text on paper, or on a dark screen."""
    paper = draws.uniform(170, 255) * np.array([1, draws.uniform(0.93, 1), draws.uniform(0.8, 1.02)])
    ink = draws.uniform(0, 130) * draws.rng.uniform(0.8, 1, 3)
    paper, ink = (ink / 2, paper) if draws.uniform(0, 1) < 0.15 else (paper, ink)
    page, size = np.full(photo.shape, paper.clip(0, 255), np.uint8), draws.log_uniform(0.3, 1.1)
    letters, font, margin = (
        list(string.ascii_lowercase + " " * 6 + "AT1,."),
        int(draws.rng.integers(5)),
        int(draws.uniform(5, 60)),
    )
    for row in range(margin + 10, len(page) - margin, round(size * draws.uniform(32, 70))):
        line = "".join(draws.rng.choice(letters, int(draws.uniform(0.4, 1) * photo.shape[1] / (16 * size))))
        cv2.putText(page, line, (margin, row), font, size, ink.tolist(), 1, cv2.LINE_AA)
    return page


def _night_camera(draws: RandomDraws, photo: np.ndarray) -> np.ndarray:
    """Grey, flat and noisy."""
    grey = cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY) * draws.uniform(0.25, 0.8) + draws.uniform(5, 60)
    noise = cv2.GaussianBlur(
        np.asarray(draws.rng.standard_normal(grey.shape, np.float32)), (0, 0), draws.uniform(0.2, 0.8)
    )
    grey += noise * draws.uniform(2, 14) / noise.std()
    return cv2.cvtColor(grey.clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2RGB)
