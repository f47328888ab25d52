"""What a camera adds after the weather: softness or sharpening, sensor noise, and compression."""

import math

import torch
from einops import rearrange
from torch import Tensor
from torch.nn import functional as F

from realweather.synthesis.tables import RANDOM_ROWS, Camera, columns, random_rows
from realweather.utils.acceleration import send

BLOCK = 8
RGB_TO_YCBCR = ((0.299, 0.587, 0.114), (-0.168736, -0.331264, 0.5), (0.5, -0.418688, -0.081312))


def expose(frames: Tensor, table: Tensor) -> Tensor:
    """Soften or sharpen frames (N, 3, H, W) and add noise. Neither is weather, so training targets get both too."""
    known, camera = Camera(*table.T), Camera(*columns(table, frames.device))
    if known.blur.any():
        padded = F.pad(frames, (1, 1, 1, 1), mode="replicate")
        rows = padded[..., :-2, :] + padded[..., 2:, :] + 2 * padded[..., 1:-1, :]
        frames = torch.lerp(frames, (rows[..., :-2] + rows[..., 2:] + 2 * rows[..., 1:-1]) / 16, camera.blur)
    if known.noise.any():
        uniform = random_rows(frames.device)
        pixels = torch.arange(frames[0, 0].numel(), device=frames.device)
        index = ((camera.seed.long().view(-1, 1) * 7919 + pixels) % RANDOM_ROWS).flatten()
        # A part that all channels share and one of each channel's own, together near a Gaussian of deviation 1.
        grain = (uniform[:3] + uniform[3] + uniform[4] - 1.5).index_select(1, index) * 2
        frames = frames + camera.noise * grain.view(3, len(frames), *frames.shape[-2:]).transpose(0, 1)
    return frames


def compress(frames: Tensor, table: Tensor) -> Tensor:
    """JPEG's loss on frames (N, 3, H, W): each 8×8 block's cosine coefficients are rounded, colour more coarsely."""
    height, width = frames.shape[-2:]
    frequency = torch.arange(BLOCK)
    cosines = torch.cos((frequency + 0.5) * frequency[:, None] * math.pi / BLOCK)
    cosines = F.normalize(cosines, dim=1)
    transform = torch.kron(torch.tensor(RGB_TO_YCBCR, dtype=frames.dtype), torch.kron(cosines, cosines))
    # Straight lines through the standard's tables.
    order = (frequency[:, None] + frequency).flatten()
    colour_steps = (17 + 18 * order).clamp(max=99)
    # Colour is stored at half the size, so steps that round its finer cosines to nothing stand for that.
    colour_steps[torch.maximum(frequency[:, None], frequency).flatten() >= BLOCK // 2] = 10**5
    steps = torch.cat([10 + 7 * order, colour_steps, colour_steps]) / 255
    steps = Camera(*table.T).compression[:, None, None, None] * steps
    forward, back, steps = (send(part, frames.device) for part in (transform.T, transform.inverse().T, steps))

    padded = F.pad(frames, (0, -width % BLOCK, 0, -height % BLOCK), mode="replicate")
    blocks = rearrange(padded, "n c (y i) (x j) -> n y x (c i j)", i=BLOCK, j=BLOCK)
    rounded = (blocks @ forward / steps).round() * steps @ back
    return rearrange(rounded, "n y x (c i j) -> n c (y i) (x j)", i=BLOCK, j=BLOCK)[..., :height, :width]
