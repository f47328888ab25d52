"""From gradients to new weights, with no wait for the device: averaging over ranks, clipping, skipping, EMA."""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from itertools import accumulate

import torch
from torch import Tensor, nn

from realweather.archs.base import RestorationNetwork
from realweather.host.schema import Optimizer
from realweather.models.ranks import average_

# Fused kernels take their quick path only on aligned memory.
_ALIGNMENT = 16


@dataclass
class ParameterGroup:
    """Parameters that learn at `lr_scale` times the rate, after the first `frozen_until` iterations."""

    parameters: Iterable[nn.Parameter]
    lr_scale: float = 1.0
    frozen_until: int = 0


def build_optimizer(groups: list[ParameterGroup], options: Optimizer, *, fused: bool) -> torch.optim.Optimizer:
    """Rates are tensors on the device, so that a captured graph follows the schedule."""
    device = next(iter(groups[0].parameters)).device
    settings = [
        {"params": group.parameters, "initial_lr": options.lr * group.lr_scale, "lr": torch.zeros((), device=device)}
        for group in groups
    ]
    betas = (float(options.betas[0]), float(options.betas[1]))
    if options.type == "Muon":
        from realweather.models.muon import Muon

        return Muon(settings, options.lr, betas, options.weight_decay)
    adam = torch.optim.AdamW if options.type == "AdamW" else torch.optim.Adam
    capturable = device.type == "cuda"
    return adam(
        settings, options.lr, betas, weight_decay=options.weight_decay, fused=fused or None, capturable=capturable
    )


class GuardedUpdate:
    """An optimiser step on gradients gathered into one buffer.

    One all-reduce of that buffer stands in for DistributedDataParallel. A recurrent network's gradients are complete
    only at the end of the backward pass, so little overlap is lost, and parameters may freeze or go unused at will.
    """

    def __init__(self, optimizer: torch.optim.Optimizer, clip_norm: float | None) -> None:
        self.optimizer, self.clip_norm = optimizer, clip_norm
        self.parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
        sizes = (each.numel() + -each.numel() % _ALIGNMENT for each in self.parameters)
        *offsets, total = accumulate(sizes, initial=0)
        self.buffer = self.parameters[0].new_zeros(total)
        self.views = [
            self.buffer.as_strided(parameter.shape, parameter.stride(), offset)
            for parameter, offset in zip(self.parameters, offsets, strict=True)
        ]
        self.rates = [self.buffer.new_zeros(()) for _ in optimizer.param_groups]

    def set_rates(self, rates: list[float]) -> None:
        for tensor, rate in zip(self.rates, rates, strict=True):
            tensor.fill_(rate)

    @torch.no_grad()
    def __call__(self, loss: Tensor) -> tuple[Tensor, Tensor]:
        """Returns whether the step was sound, and the gradient's norm. An unsound step has no gradient and no rate."""
        used = [(each, view) for each, view in zip(self.parameters, self.views, strict=True) if each.grad is not None]
        self.buffer.zero_()
        torch._foreach_copy_([view for _, view in used], [parameter.grad for parameter, _ in used])  # type: ignore[misc]
        for parameter, view in used:
            parameter.grad = view
        average_(self.buffer)
        norm = torch.linalg.vector_norm(self.buffer)
        sound = loss.isfinite() & norm.isfinite()
        scale = 1.0 if self.clip_norm is None else (self.clip_norm / (norm + 1e-6)).clamp(max=1)
        self.buffer.nan_to_num_(0, 0, 0).mul_(torch.where(sound, scale, 0.0))
        for group, rate in zip(self.optimizer.param_groups, self.rates, strict=True):
            group["lr"].copy_(rate * sound)
        self.optimizer.step()
        return sound, norm


class MovingAverage:
    """An exponential moving average of a network's weights, with a copy of its buffers."""

    def __init__(self, network: RestorationNetwork, decay: float) -> None:
        self.decay = decay
        self.network = deepcopy(network).eval().requires_grad_(False)
        self._parameters: list[Tensor] = list(network.parameters())
        self._averages: list[Tensor] = list(self.network.parameters())
        saved = network.state_dict().keys()
        pairs = zip(network.named_buffers(), self.network.buffers(), strict=True)
        self._buffers = [(buffer, copy) for (name, buffer), copy in pairs if name in saved]

    @torch.no_grad()
    def update(self, iteration: int, sound: Tensor) -> None:
        # Without the warm-up, a run of 1,000 iterations would still be a third random weights.
        decay = min(self.decay, (1 + iteration) / (10 + iteration))
        torch._foreach_lerp_(self._averages, self._parameters, 1 - decay)
        for buffer, copy in self._buffers:
            # Running statistics change in the forward pass, so after an unsound one the copy mends them.
            buffer.copy_(copy.copy_(torch.where(sound, buffer, copy)))
