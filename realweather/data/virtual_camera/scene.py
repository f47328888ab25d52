"""One random scene for the virtual camera: a photo, a moving cut-out in front of it, and their depth."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
import torch

from realweather.data.virtual_camera.depth_layouts import object_depth, random_layout
from realweather.data.virtual_camera.shot import Shot
from realweather.synthesis.styles import RandomDraws

# Overviews are filmed from a copy this many times smaller, as OpenCV's warps do not average.
THUMBNAIL_STEP = 3


@dataclass(frozen=True)
class Still:
    pixels: np.ndarray
    thumbnail: np.ndarray

    @classmethod
    def of(cls, pixels: np.ndarray) -> "Still":
        factor = 1 / THUMBNAIL_STEP
        return cls(pixels, cv2.resize(pixels, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA))

    @cached_property
    def depth(self) -> np.ndarray:
        """At the thumbnail's size."""
        return object_depth(self.thumbnail)


@dataclass(frozen=True)
class Viewport:
    """The samples of a frame to film, as `Shot.film` takes them."""

    size: tuple[int, int]
    corner: tuple[int, int] = (0, 0)
    step: tuple[float, float] = (1.0, 1.0)

    @classmethod
    def overview(cls, frame_size: tuple[int, int], size: tuple[int, int]) -> "Viewport":
        return cls(size, step=(frame_size[0] / size[0], frame_size[1] / size[1]))


@dataclass(frozen=True)
class Layer:
    still: Still
    shot: Shot

    @classmethod
    def draw(cls, draws: RandomDraws, still: Still, size: tuple[int, int], scale: float, speed: float) -> "Layer":
        height, width = still.pixels.shape[:2]
        slack = (max(0.0, width - scale * size[1]) / 2, max(0.0, height - scale * size[0]) / 2)
        centre = (width / 2 + draws.uniform(-1, 1) * slack[0], height / 2 + draws.uniform(-1, 1) * slack[1])
        pan = (speed * draws.uniform(-1, 1), speed * draws.uniform(-0.5, 0.5))
        roll, zoom = (speed * draws.maybe(0.5, draws.uniform(-0.0015, 0.0015)) for _ in range(2))
        return cls(still, Shot(centre, scale, size, pan, roll, zoom))

    def film(self, time: int, window: Viewport) -> np.ndarray:
        sharp = max(window.step) * self.shot.scale < 2
        photo, photo_step = (self.still.pixels, 1) if sharp else (self.still.thumbnail, THUMBNAIL_STEP)
        return self.shot.film(
            photo, time, size=window.size, corner=window.corner, step=window.step, photo_step=photo_step
        )


@dataclass(frozen=True)
class CutOut:
    """An ellipse of another photo that crosses the frame, close to the camera."""

    layer: Layer
    centre: tuple[float, float]
    radii: tuple[float, float]

    def mask(self, time: int, window: Viewport) -> np.ndarray:
        y, x = (
            (
                window.corner[axis]
                + (np.arange(window.size[axis], dtype=np.float32) + 0.5) * window.step[axis]
                - self.centre[axis]
                + time * pan
            )
            / self.radii[axis]
            for axis, pan in enumerate(self.layer.shot.pan[::-1])
        )
        inside = (1 - np.hypot(y[:, None], x)) * min(self.radii) / max(window.step)
        return np.clip(inside / 1.5 + 0.5, 0, 1).astype(np.float32)


@dataclass(frozen=True)
class Scene:
    background: Layer
    cut_out: CutOut | None
    tones: np.ndarray  # A look-up table (1, 256, 3).
    colours: np.ndarray  # A 3×3 matrix.
    mirrored: bool
    layout: np.ndarray | None  # Rough depth at PRIOR_SIZE, or None for depth that follows the photo's objects.

    @classmethod
    def draw(cls, draws: RandomDraws, still: Still, other: Still, smallest: int, enlarged: float = 1.0) -> "Scene":
        """A scene whose frame has sides of at least `smallest` pixels."""
        height, width = still.pixels.shape[:2]
        scale, share = (
            1.0 if draws.uniform(0, 1) < 0.4 else draws.log_uniform(0.7, 1.3),
            draws.uniform(0.6, 1.05) / 1.05,
        )
        if draws.uniform(0, 1) < 0.15:  # Close-ups are often flat and without black, yet not hazy.
            scale, share = draws.log_uniform(0.35, 0.8), draws.uniform(0.12, 0.35)
        scale /= enlarged
        aspect = draws.uniform(1.3, 1.8) if draws.uniform(0, 1) < 0.7 else draws.uniform(0.6, 1.3)
        frame_height = share * min(height, width / aspect) / scale
        size = (max(smallest, round(frame_height)), max(smallest, round(frame_height * aspect)))
        background = Layer.draw(draws, still, size, scale, draws.maybe(0.8, draws.log_uniform(0.5, 28)))
        cut_out = None
        if draws.uniform(0, 1) < 0.25:
            layer = Layer.draw(draws, other, size, 1.0, draws.log_uniform(1, 14))
            centre = (size[0] * draws.uniform(0.4, 0.9), size[1] * draws.uniform(0.1, 0.9))
            cut_out = CutOut(layer, centre, (size[0] * draws.uniform(0.15, 0.5), size[1] * draws.uniform(0.08, 0.3)))
        return cls(background, cut_out, _tones(draws), _colours(draws), draws.uniform(0, 1) < 0.5, random_layout(draws))

    @property
    def size(self) -> tuple[int, int]:
        return self.background.shot.size

    def film(self, frames: int, window: Viewport) -> np.ndarray:
        """(T, height, width, 3) uint8."""
        if self.mirrored:
            left = round(self.size[1] - window.corner[1] - window.size[1] * window.step[1])
            window = replace(window, corner=(window.corner[0], left))
        clip = []
        for time in range(frames):
            frame = self.background.film(time, window)
            if self.cut_out and (mask := self.cut_out.mask(time, window)).any():
                frame = cv2.blendLinear(self.cut_out.layer.film(time, window), frame, mask, 1 - mask)
            frame = cv2.LUT(cv2.transform(frame, self.colours), self.tones)
            clip.append(cv2.flip(frame, 1) if self.mirrored else frame)
        return np.stack(clip)

    def depth(self, frames: int, size: tuple[int, int]) -> torch.Tensor:
        """Rough depth (T, 1, *size), with the cut-out in front."""
        window, step = Viewport.overview(self.size, size), -1 if self.mirrored else 1
        if self.layout is None:
            shot, depth = self.background.shot, self.background.still.depth
            maps = [
                shot.film(depth, time, size=size, step=window.step, photo_step=THUMBNAIL_STEP) for time in range(frames)
            ]
        else:
            maps = [cv2.resize(self.layout, size[::-1])] * frames
        layouts = np.stack(maps)
        if self.cut_out:
            layouts *= 1 - 0.6 * np.stack([self.cut_out.mask(time, window) for time in range(frames)])
        return torch.from_numpy(layouts[:, None, :, ::step].copy())


def _tones(draws: RandomDraws) -> np.ndarray:
    """Exposure, contrast and white balance. Black mostly stays black, or the clean picture would look hazy."""
    levels = np.linspace(0, 1, 256)[:, None]
    exposure = draws.log_uniform(0.3, 0.8) if draws.uniform(0, 1) < 0.12 else draws.log_uniform(0.8, 1.25)
    # If every clear scene were tinted, grey itself would give away the weather that is added later.
    balance = np.array([draws.log_uniform(0.92, 1.08) for _ in range(3)]) ** draws.maybe(0.4, 1.0)
    black = draws.maybe(0.25, draws.uniform(0, 0.04))
    gamma = draws.log_uniform(0.8, 1.3)
    if draws.uniform(0, 1) < 0.08:  # Overexposed, which is not haze either.
        exposure, gamma = draws.uniform(1.1, 1.5), draws.uniform(0.5, 0.8)
    curve = black + (1 - black) * exposure * balance * levels**gamma
    if draws.uniform(0, 1) < 0.05:  # Walls and title cards, which are flatter than haze leaves a scene.
        curve = draws.uniform(0, 1) * balance + draws.maybe(0.7, draws.uniform(0, 0.2)) * (levels - 0.5)
    return (255 * curve.clip(0, 1)).round().astype(np.uint8)[None]


def _colours(draws: RandomDraws) -> np.ndarray:
    """Saturation, and now and then swapped channels, so that a few photos' colours cannot be learned by heart."""
    saturation = draws.maybe(0.96, draws.uniform(0.5, 1.25))
    order = draws.rng.permutation(3) if draws.uniform(0, 1) < 0.12 else np.arange(3)
    return saturation * np.eye(3)[order] + (1 - saturation) / 3
