"""Optical flow and warping (Eq. 9). `flow(reference, other)` says where in `other` each pixel of `reference` lies."""

import math
from functools import partial
from pathlib import Path

import torch
from basicsr.archs.spynet_arch import SpyNet
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

from realweather.utils.errors import RealWeatherError
from realweather.utils.resampling import pad_to_multiple
from realweather.utils.torch_files import load_checked

SPYNET_URL = "https://github.com/JingyunLiang/VRT/releases/download/v0.0/spynet_sintel_final-3d2a1287.pth"
SPYNET_FILE = "experiments/pretrained_models/spynet_sintel_final-3d2a1287.pth"
_WAYS_OUT = f"`realweather download spynet` saves {SPYNET_URL} as {SPYNET_FILE}"


def warp(images: Tensor, flow: Tensor) -> Tensor:
    """Sample images (N, C, H, W) at each pixel plus its flow (N, 2, H, W), x first.

    BasicSR's `flow_warp` builds its grid in the images' type, which in bf16 is pixels off. This one keeps to fp32.
    """
    height, width = images.shape[-2:]
    x = (flow[:, 0].float() + (torch.arange(width, device=flow.device) + 0.5)) * (2 / width) - 1
    y = (flow[:, 1].float() + (torch.arange(height, device=flow.device) + 0.5)[:, None]) * (2 / height) - 1
    grid = torch.stack([x, y], dim=-1).nan_to_num()  # On a CPU, a NaN makes the backward pass write out of bounds.
    sample = partial(F.grid_sample, padding_mode="border", align_corners=False)
    if torch.compiler.is_compiling() or torch.is_grad_enabled() or not images.is_cpu or len(images) > 1:
        return sample(images.float(), grid).to(images.dtype)
    # A CPU gives each image of a batch to one thread, so a lone image is sampled in bands.
    bands = math.gcd(height, torch.get_num_threads())
    warped = sample(images.float().expand(bands, -1, -1, -1), grid.view(bands, -1, width, 2))
    return rearrange(warped, "band c h w -> 1 c (band h) w").to(images.dtype)


def scale_flow(flow: Tensor, factor: int) -> Tensor:
    return F.interpolate(flow * factor, scale_factor=factor, mode="bilinear")


def _pyramid(images: Tensor, levels: int) -> list[Tensor]:
    """Coarsest first."""
    pyramid = [images]
    for _ in range(levels - 1):
        pyramid.insert(0, F.avg_pool2d(pyramid[0], 2))
    return pyramid


class SpyNetFlow(SpyNet):
    """BasicSR's SPyNet for any size and precision, with no copy to the device, at a quarter of the frame's size."""

    def load_pretrained(self, path: str) -> None:
        file = Path(path).expanduser()
        if not file.is_file():
            raise RealWeatherError(f"network_g.flow_weights: {file} is missing; {_WAYS_OUT}")
        try:
            parameters = load_checked(file)["params"]
            self.load_state_dict({**parameters, "mean": self.mean, "std": self.std})
        except (OSError, ValueError, TypeError, KeyError, RuntimeError) as error:
            raise RealWeatherError(f"network_g.flow_weights: {file} is not SPyNet; {_WAYS_OUT}") from error

    def shrink(self, frames: Tensor) -> Tensor:
        return F.avg_pool2d(frames, 4).clamp(0, 1)

    def forward(self, reference: Tensor, other: Tensor) -> Tensor:
        height, width = reference.shape[-2:]
        levels = len(self.basic_module)
        references, others = (
            _pyramid(self.preprocess(pad_to_multiple(images, 2 ** (levels - 1))), levels)
            for images in (reference, other)
        )
        flow = torch.zeros_like(references[0][:, :2])
        for level, refine in enumerate(self.basic_module):
            if level:
                flow = 2 * F.interpolate(flow, scale_factor=2, mode="bilinear", align_corners=True)
            flow = flow + refine(torch.cat([references[level], warp(others[level], flow), flow], dim=1))
        return flow[..., :height, :width]


class LucasKanadeFlow(nn.Module):
    """Robust coarse-to-fine Lucas-Kanade: no weights, so no licence and no training, and far cheaper than SPyNet."""

    MAX_LEVELS, SMALLEST_SIDE = 5, 8
    # Wide windows, as a narrow one locks on to passing particles.
    WINDOW = 17
    # Differences in brightness beyond this are more likely weather than motion.
    TOLERANCE = 0.015
    # Keeps flat regions, where any motion fits, at their neighbours' flow.
    DAMPING = 1e-5

    def shrink(self, frames: Tensor) -> Tensor:
        """Grey at half size. Rain and snow are bright, so local minima follow the scene and not the weather."""
        grey = F.pad(F.avg_pool2d(frames.detach().mean(dim=1, keepdim=True), 2), (1, 1, 1, 1), mode="replicate")
        rows = torch.minimum(torch.minimum(grey[..., :-2, :], grey[..., 1:-1, :]), grey[..., 2:, :])
        return _window_mean(torch.minimum(torch.minimum(rows[..., :-2], rows[..., 1:-1]), rows[..., 2:]), 3)

    def forward(self, reference: Tensor, other: Tensor) -> Tensor:
        """Flow at half the size of the shrunken frames."""
        height, width = reference.shape[-2:]
        # An exported graph serves every size, so it has every level, and forgets the flow of those too small.
        exporting = torch.compiler.is_exporting()
        fitting = self.MAX_LEVELS if exporting else (min(height, width) // self.SMALLEST_SIDE).bit_length()
        levels = min(self.MAX_LEVELS, max(1, fitting))
        references, others = (_pyramid(pad_to_multiple(x, 2 ** (levels - 1)), levels) for x in (reference, other))
        flow = torch.zeros_like(references[0]).repeat(1, 2, 1, 1)
        for level in range(levels):
            flow = scale_flow(flow, 2) if level else flow
            coarseness = levels - 1 - level
            for _ in range(2 if coarseness else 1):
                flow = self._refine(references[level], others[level], flow, self.TOLERANCE * 1.5**coarseness)
            if exporting and coarseness:
                flow = flow * (torch.full((), torch.sym_min(height, width)) >= self.SMALLEST_SIDE * 2**coarseness)
        return F.avg_pool2d(flow[..., :height, :width], 2) / 2

    def _refine(self, reference: Tensor, other: Tensor, flow: Tensor, tolerance: float) -> Tensor:
        """Solve each window's weighted least squares for the whole flow, linearised at the present one."""
        padded = F.pad(reference, (1, 1, 1, 1), mode="replicate")
        dx = (padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]) / 2
        dy = (padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]) / 2
        error = reference - warp(other, flow)
        weight = 1 / (1 + (error / tolerance).square())
        target = error + dx * flow[:, :1] + dy * flow[:, 1:]
        normal = weight * torch.cat([dx * dx, dx * dy, dy * dy], dim=1)
        moments = torch.cat([dx, dy], dim=1) * (weight * target) + self.DAMPING * flow
        xx, xy, yy, x, y = _window_mean(torch.cat([normal, moments], dim=1), self.WINDOW).split(1, dim=1)
        xx, yy = xx + self.DAMPING, yy + self.DAMPING
        return torch.cat([yy * x - xy * y, xx * y - xy * x], dim=1) / (xx * yy - xy * xy)


def _window_mean(maps: Tensor, size: int) -> Tensor:
    """For a `size` of 2ⁿ + 1. Sums that double their length are several times quicker than a convolution."""
    maps = F.pad(maps, (size // 2,) * 4, mode="replicate")
    for _ in range(2):
        sums, length = maps, 1
        while 2 * length < size:
            sums, length = sums[..., :-length, :] + sums[..., length:, :], 2 * length
        maps = (sums[..., :-1, :] + maps[..., length:, :]).mT
    return maps / size**2


FLOW_ESTIMATORS: dict[str, type[SpyNetFlow | LucasKanadeFlow]] = {"spynet": SpyNetFlow, "lucas_kanade": LucasKanadeFlow}
