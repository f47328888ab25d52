"""Drops on the lens. Each shows a wide view upside down, and the camera sees them all out of focus."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from realweather.synthesis.particles import place
from realweather.synthesis.splat import splat
from realweather.synthesis.tables import Canvas, Lens, Particles, columns

# A sprite counts as water from this opacity on, so that neighbours run together.
SHORE = 0.25
VIEW_SIZE = (9, 12)


def add_lens_drops(frames: Tensor, drops: Tensor, table: Tensor, canvas: Canvas, scene: Tensor) -> Tensor:
    """Frames (N, 3, H, W) behind a table of `drops`. `scene` is the whole frame, at any size."""
    lens, on_device = Lens(*columns(table, frames.device)), canvas.columns(frames.device)
    # Drops beyond the border are blurred into the frame.
    margin = math.ceil((Lens(*table.T).defocus * canvas.scale_y.maximum(canvas.scale_x)).max()) + 2
    height, width = (side + 2 * margin for side in frames.shape[-2:])
    wider = canvas._replace(top=canvas.top - margin, left=canvas.left - margin)
    water = splat(place(drops, wider, (height, width)), frames.new_ones(len(frames), 1, height, width))
    cover = lens.opacity * ((water - SHORE) * 12 + 0.5).clamp(0, 1)
    light = _light(water, Particles(*columns(drops, frames.device)).radius, lens, wider.columns(frames.device), scene)

    discs = _discs(lens.defocus * on_device.scale_y, lens.defocus * on_device.scale_x, height, width)
    blurred = torch.fft.irfft2(torch.fft.rfft2(torch.cat([cover, cover * light], dim=1)) * discs, (height, width))
    cover, light = blurred[..., margin:-margin, margin:-margin].split([1, 3], dim=1)
    # Light adds up before the camera's gamma, which is about a square root.
    return torch.addcmul(light, frames.square(), 1 - cover).clamp(0, 1).sqrt().where(cover > 1e-3, frames)


def _light(water: Tensor, radius: Tensor, lens: Lens, canvas: Canvas, scene: Tensor) -> Tensor:
    """What the water shows at each pixel. Its slope points to a drop's middle, so the view is inverted."""
    slope_y, slope_x = torch.gradient(water, dim=(2, 3))
    tilt_y, tilt_x = radius * canvas.scale_y * slope_y, radius * canvas.scale_x * slope_x
    rows, across = (torch.arange(0.5, side, device=water.device) for side in water.shape[2:])
    y = 2 * (rows[:, None] + canvas.top) / (canvas.scale_y * canvas.height) - 1 + lens.refraction * tilt_y
    x = 2 * (across + canvas.left) / (canvas.scale_x * canvas.width) - 1 + lens.refraction * tilt_x

    view = F.adaptive_avg_pool2d(
        scene.square() * (1 + lens.glare * (5 * scene.amin(1, keepdim=True) - 4).clamp(min=0)), VIEW_SIZE
    )
    seen = F.grid_sample(
        view, torch.cat([x, y], dim=1).permute(0, 2, 3, 1), padding_mode="reflection", align_corners=False
    )
    sky = lens.sky * torch.cat([1 + lens.warmth, torch.ones_like(lens.warmth), 1 - lens.warmth], dim=1)
    seen = torch.lerp(seen, sky, (-2 * y - 2).clamp(0, 1))
    return seen * (1 - lens.rim * (3.5 - 1.5 * water / SHORE).clamp(0, 1))


def _discs(radius_y: Tensor, radius_x: Tensor, height: int, width: int) -> Tensor:
    """The spectra of the aperture's discs, whose edges are a pixel wide."""
    y, x = (torch.fft.fftfreq(side, 1 / side, device=radius_y.device) for side in (height, width))
    discs = ((1 - torch.hypot(y[:, None] / radius_y, x / radius_x)) * radius_y.minimum(radius_x) + 0.5).clamp(0, 1)
    return torch.fft.rfft2(discs / discs.sum((2, 3), keepdim=True))
