"""From gradients to new weights, with no wait for the device: clipping, and skipping what is not finite."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from realweather.options.schema import Optimizer
from realweather.training.muon import Muon
from realweather.utils.errors import RealWeatherError


@dataclass
class ParameterGroup:
    """Parameters that learn at `lr_scale` times the rate, after the first `frozen_until` iterations."""

    parameters: Iterable[nn.Parameter]
    lr_scale: float = 1.0
    frozen_until: int = 0


def build_optimizer(
    groups: list[ParameterGroup], options: Optimizer, *, fused: bool, bf16: bool = False
) -> torch.optim.Optimizer:
    """Rates are tensors on the device, so that a captured graph follows the schedule."""
    device = next(iter(groups[0].parameters)).device
    settings = [
        {"params": group.parameters, "initial_lr": options.lr * group.lr_scale, "lr": torch.zeros((), device=device)}
        for group in groups
    ]
    if options.type == "Muon":
        return Muon(settings, options.lr, options.betas, options.weight_decay, bf16=bf16)
    adam = torch.optim.AdamW if options.type == "AdamW" else torch.optim.Adam
    capturable = device.type == "cuda"
    return adam(
        settings,
        options.lr,
        options.betas,
        weight_decay=options.weight_decay,
        fused=fused or None,
        capturable=capturable,
    )


@torch.no_grad()
def guarded_step(optimizer: torch.optim.Optimizer, loss: Tensor, clip_norm: float | None) -> tuple[Tensor, Tensor]:
    """Returns whether the step was finite, and the gradient's norm. Any other step has no gradient and no rate."""
    groups = optimizer.param_groups
    gradients = [each.grad for group in groups for each in group["params"] if each.grad is not None]
    norm = nn.utils.get_total_norm(gradients)
    finite = loss.isfinite() & norm.isfinite()
    scale = 1.0 if clip_norm is None else (clip_norm / (norm + 1e-6)).clamp(max=1)
    torch._foreach_mul_([gradient.nan_to_num_(0, 0, 0) for gradient in gradients], torch.where(finite, scale, 0.0))
    for group in groups:
        group["lr"].mul_(finite)
    optimizer.step()
    return finite, norm


def load_moments(optimizer: torch.optim.Optimizer, saved: dict[str, Any]) -> None:
    """Take the moments from a saved optimiser. The rates and other settings stay the recipe's."""
    groups = optimizer.state_dict()["param_groups"]
    if [group["params"] for group in groups] != [group["params"] for group in saved["param_groups"]]:
        raise RealWeatherError("cannot resume: the recipe now trains other parameters than the saved run did")
    settings = [dict(group) for group in optimizer.param_groups]
    optimizer.load_state_dict({"state": saved["state"], "param_groups": groups})
    for group, own in zip(optimizer.param_groups, settings, strict=True):
        group.update(own)
    for parameter, moments in optimizer.state.items():
        for name, moment in moments.items():
            # Fused kernels walk raw memory, so each moment needs its parameter's layout.
            if torch.is_tensor(moment) and moment.ndim > 1 and moment.shape == parameter.shape:
                moments[name] = torch.empty_like(parameter, dtype=moment.dtype).copy_(moment)
