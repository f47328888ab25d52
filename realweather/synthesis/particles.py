"""Where the particles are, and what they look like (Eq. 7). `u` is read as a position, so it has a closed form."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from realweather.synthesis.tables import RANDOM_ROWS, SHORT_SIDE, Canvas, Particles, random_rows
from realweather.utils.acceleration import send

# The depth, as a share of the reach, whose particles have the table's own size and speed.
MIDDLING = 0.7
GOLDEN = (math.sqrt(5) - 1) / 2


class Sprites(NamedTuple):
    """Slanted capsules, in the canvas's pixels: streaks when long, flakes when not. Each field is (P,)."""

    frame: Tensor
    x: Tensor
    y: Tensor
    distance: Tensor  # Z of Eq. 5.
    radius_x: Tensor
    radius_y: Tensor
    half_length: Tensor  # Measured vertically, without the round ends.
    slope: Tensor
    opacity: Tensor
    softness: Tensor
    texture: Tensor
    wobble: Tensor
    phase: Tensor


def enumerate_runs(counts: Tensor, device: torch.device) -> tuple[Tensor, Tensor]:
    """For runs of these lengths laid end to end: each element's run, and its place in that run."""
    total, counts = int(counts.sum()), send(counts, device)
    run = torch.repeat_interleave(counts, output_size=total)
    starts = counts.cumsum(0) - counts
    return run, torch.arange(total, device=device) - starts.index_select(0, run)


def place(table: Tensor, canvas: Canvas, size: tuple[int, int], thinning: int = 1) -> Sprites:
    """The particles of a table (N, columns) that touch arrays of `size` pixels.

    Particle k exists while f(t) times the frame's area exceeds k, and fades as the two meet. One that leaves the
    frame comes back as a new one on the other side. `thinning` draws only every n-th, for overviews.
    """
    style = Particles(*table.T.contiguous())
    population = style.density * canvas.height * canvas.width / (SHORT_SIDE**2 * thinning)
    frame, rank = enumerate_runs(population.ceil().long(), table.device)
    row = (style.seed.long().index_select(0, frame) + rank) % RANDOM_ROWS

    def own(values: Tensor) -> Tensor:
        return values.index_select(0, frame)

    def chance(which: int) -> Tensor:
        return random_rows(table.device)[which].index_select(0, row)

    # A view widens with distance, so most particles are far.
    depth = chance(0).sqrt()
    flatness = own(style.flatness)
    nearness = (MIDDLING + flatness) / (depth + flatness)
    time = own(style.time)
    fall = own(style.fall) * nearness * (0.8 + 0.4 * chance(1))
    sideways = fall * own(style.scatter) * (2 * chance(2) - 1)
    largeness = chance(3)
    spread = (0.6 + 0.8 * largeness) * (largeness ** own(style.fineness)).clamp(min=0.3)
    focused = own(style.radius) * nearness * spread
    radius = focused + own(style.defocus) * (nearness - 1.5).clamp(min=0) * 2
    half_length = fall * own(style.exposure) / 2
    phase = 2 * math.pi * chance(7)

    margin = 2 * (half_length + radius)
    height, width = own(canvas.height) + 2 * margin, own(canvas.width) + 2 * margin
    travelled = chance(4) + fall * time / height
    lap = travelled.floor()
    sway = own(style.sway) * nearness * torch.sin(0.15 * time + phase)
    across = chance(5) + lap * (GOLDEN + phase) + (own(style.drift) * nearness + sideways * time + sway) / width
    scale_x, scale_y = own(canvas.scale_x), own(canvas.scale_y)
    x = ((across - across.floor()) * width - margin) * scale_x - own(canvas.left)
    y = ((travelled - lap) * height - margin) * scale_y - own(canvas.top)

    touches = ((x - size[1] / 2).abs() < size[1] / 2 + margin * scale_x + 2) & (
        (y - size[0] / 2).abs() < size[0] / 2 + margin * scale_y + 2
    )
    kept = touches.nonzero()[:, 0]
    frame, rank, row, x, y, depth, nearness, fall, sideways, focused, radius, half_length, phase = (
        values.index_select(0, kept)
        for values in (frame, rank, row, x, y, depth, nearness, fall, sideways, focused, radius, half_length, phase)
    )

    scale_x, scale_y = own(canvas.scale_x), own(canvas.scale_y)
    slope = ((own(style.wind) * nearness + sideways) / fall.clamp(min=1e-3)).clamp(-1.5, 1.5)
    fade = ((own(population) - rank) / (0.05 * own(population) + 1)).clamp(max=1)
    opacity = own(style.opacity) * fade * (1 - 0.35 * depth) * (0.55 + 0.6 * chance(6)) * focused / radius
    opacity = opacity * chance(6) ** own(style.variety)
    # A sprite under a pixel wide is drawn a pixel wide and fainter, which keeps its light and avoids aliasing.
    true_x, true_y, half_length = radius * scale_x, radius * scale_y, half_length * scale_y
    radius_x, radius_y = true_x.clamp(min=1), true_y.clamp(min=1)
    opacity = opacity * true_x / radius_x * (half_length + true_y) / (half_length + radius_y)
    return Sprites(
        frame,
        x,
        y,
        distance=depth * own(style.reach),
        radius_x=radius_x,
        radius_y=radius_y,
        half_length=half_length,
        slope=slope * scale_x / scale_y,
        opacity=opacity.clamp(max=0.98),
        softness=torch.maximum(own(style.softness), (1.5 / radius_x).clamp(max=1)),
        texture=own(style.texture),
        wobble=own(style.wobble),
        phase=phase,
    )
