"""The weather of each frame as rows of numbers, which collate into batches.

Lengths are in units of 1/480 of the frame's shorter side, so that weather looks alike at every resolution.
Times are in frames. A table is a tensor (..., columns); these tuples name its columns.

Tables and canvases stay on the host, where every branch and count is worked out, so that nothing waits for a GPU.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from realweather.utils.acceleration import send

SHORT_SIDE = 480
RANDOM_ROWS = 2**17


class Haze(NamedTuple):
    beta: Any
    red: Any  # The airlight.
    green: Any
    blue: Any
    veil: Any = 0.0  # 1 makes the haze equally thick at every depth, as heavy rain does.
    patchiness: Any = 0.0
    over: Any = 0.0  # The share of the haze that lies in front of the particles.
    phase: Any = 0.0  # Moves the patches.
    clear_within: Any = 0.0  # The distance at which the haze begins.
    glow_x: Any = 0.0  # How much brighter the airlight is at the right edge than in the middle,
    glow_y: Any = 0.0  # and at the top.
    blue_above: Any = 0.0  # How much bluer it is at the top.


class Particles(NamedTuple):
    """Sizes, speeds and opacity are those of a particle at middling depth."""

    seed: Any
    time: Any
    density: Any  # f(t): particles in a square of the frame's shorter side.
    radius: Any
    opacity: Any
    fall: Any = 0.0  # g
    wind: Any = 0.0  # w(t)
    drift: Any = 0.0  # w summed over all earlier frames.
    exposure: Any = 0.0  # The share of a frame's motion that smears into a streak.
    scatter: Any = 0.0  # How much particles' headings differ.
    sway: Any = 0.0
    softness: Any = 1.0  # The share of the radius over which the edge fades.
    texture: Any = 0.0  # Flicker along a streak.
    wobble: Any = 0.0  # How far outlines are from round.
    defocus: Any = 0.0  # Extra radius for the nearest particles.
    flatness: Any = 0.2  # Small values make the nearest particles many times larger than the rest.
    reach: Any = 0.5  # The farthest particle's distance, on the scene's depth scale.
    brightness: Any = 1.0
    additive: Any = 0.0  # 0 blends as Eq. 6 does; 1 only adds light.
    sideways: Any = 0.0  # 1 makes them fall to the right, as in footage from a camera on its side.
    variety: Any = 0.0  # 0 makes particles about equally opaque; more leaves a few strong among many faint.
    fineness: Any = 0.0  # The same for their size: more leaves a few large among a dust of small ones.
    balanced: Any = 0.0  # 1 takes their mean opacity away. The veil of distant rain is haze, and only its grain is not.


class Lens(NamedTuple):
    """How the drops on the lens, which are a table of `Particles`, bend the light."""

    opacity: Any = 0.0
    defocus: Any = 1.0  # The radius of the disc that each point of a drop is spread over.
    refraction: Any = 0.0  # How far a drop's edge looks aside, in half frames.
    rim: Any = 0.0  # How dark that edge is.
    sky: Any = 0.0  # The light from above the frame, where white is 1.
    warmth: Any = 0.0  # Its tint.
    glare: Any = 0.0  # How much brighter than white the scene's highlights really are.


class Camera(NamedTuple):
    seed: Any = 0.0
    blur: Any = 0.0  # Below 0, it sharpens.
    noise: Any = 0.0
    compression: Any = 0.0  # Scales the quantisation steps; 1 is near JPEG quality 50.


class Canvas(NamedTuple):
    """Where an array of pixels lies in its frame. Each field is (N,)."""

    top: Tensor  # In pixels.
    left: Tensor
    scale_y: Tensor  # Pixels to a unit.
    scale_x: Tensor
    height: Tensor  # The whole frame, in units.
    width: Tensor

    def columns(self, device: torch.device) -> "Canvas":
        return Canvas(*columns(torch.stack(self, dim=1), device))


def columns(table: Tensor, device: torch.device) -> Tensor:
    """The columns of a table (N, columns) on a device, each shaped (N, 1, 1, 1) to go with frames."""
    return send(table, device).T[..., None, None, None]


def tabulate(fields: tuple[Any, ...], frames: int) -> Tensor:
    """A table (frames, columns) from values that are constant or given for each frame."""
    table = np.empty((frames, len(fields)), np.float32)
    for index, values in enumerate(fields):
        table[:, index] = values
    return torch.from_numpy(table)


@cache
def random_rows(device: torch.device) -> Tensor:
    """Fixed uniform numbers (8, RANDOM_ROWS). Devices' own generators differ, and so would the weather."""
    return send(torch.from_numpy(np.random.default_rng(0).random((8, RANDOM_ROWS), np.float32)), device)
