"""Haze by the scattering model (Eq. 3 and 4)."""

import torch
from torch import Tensor

from realweather.synthesis.tables import Canvas, Haze


def haze_depth(table: Tensor, depth: Tensor, canvas: Canvas) -> Tensor:
    """The depth of haze in front of each pixel (N, 1, H, W): the scene's, unless the style veils it or has patches."""
    haze = Haze(*table.T[..., None, None, None])
    if not (haze.veil.any() or haze.patchiness.any()):
        return depth
    top, left, scale_y, scale_x, height, width = (field[:, None, None, None] for field in canvas)
    y = (torch.arange(0.5, depth.shape[-2], device=depth.device)[:, None] + top) / (scale_y * height)
    x = (torch.arange(0.5, depth.shape[-1], device=depth.device) + left) / (scale_x * width)
    patches = sum(
        torch.sin(waves * x + shift * haze.phase) * torch.sin(0.8 * waves * y + 1.7 * shift * haze.phase) / 2
        for waves, shift in ((4.0, 1.0), (9.0, -1.3))
    )
    return (torch.lerp(depth, depth.new_tensor(0.85), haze.veil) * (1 + haze.patchiness * patches)).clamp(max=1)


def add_haze(frames: Tensor, depth: Tensor, beta: Tensor, airlight: Tensor) -> Tensor:
    """Eq. 3 with Eq. 4. Shapes: (N, 3, H, W), (N, 1, H, W), (N,) and (N, 3)."""
    scattered = 1 - torch.exp(-beta[:, None, None, None] * depth)
    return torch.lerp(frames, airlight[..., None, None], scattered)
