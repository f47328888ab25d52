"""Muon for convolutions. torch's own takes matrices alone and has no rule for the other parameters."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F


def orthogonalise(matrices: Tensor) -> Tensor:
    """Push all singular values of (N, rows, columns) towards 1, by five steps of Jordan's quintic iteration."""
    tall = matrices.shape[-2] > matrices.shape[-1]
    wide = matrices.mT if tall else matrices
    # A dead unit's momentum decays into subnormal numbers, whose products take a CPU tens of times as long.
    wide = F.hardshrink(wide / (wide.norm(dim=(-2, -1), keepdim=True) + 1e-12), 1e-9)
    for _ in range(5):
        gram = wide @ wide.mT
        wide = torch.baddbmm(wide, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), wide, beta=3.4445)
    return wide.mT if tall else wide


class Muon(torch.optim.Optimizer):
    """Orthogonalised momentum for weight matrices and kernels, and Adam for the rest.

    Updates are scaled to Adam's typical size, so one rate serves both. Weight decay is decoupled, on matrices only.
    With `bf16`, the orthogonalisation is rounded as in torch's Muon, and several times quicker.
    """

    # Layers with fewer outputs than this are heads, whose rows have no reason to be orthogonal.
    FEWEST_ROWS = 16

    def __init__(
        self,
        params: Iterable[Any],
        lr: float | Tensor,
        betas: tuple[float, float] = (0.9, 0.99),
        weight_decay: float = 0,
        *,
        bf16: bool = False,
    ) -> None:
        self.bf16 = bf16
        super().__init__(params, {"lr": lr, "betas": betas, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            alike: dict[torch.Size, list[Tensor]] = {}
            others = []
            for parameter in group["params"]:
                if parameter.grad is not None and parameter.ndim > 1 and len(parameter) >= self.FEWEST_ROWS:
                    alike.setdefault(parameter.shape, []).append(parameter)
                elif parameter.grad is not None:
                    others.append(parameter)
            for matrices in alike.values():
                self._muon_step(matrices, group)
            if others:
                self._adam_step(others, group)

    def _buffers(self, parameters: list[Tensor], name: str) -> list[Tensor]:
        for parameter in parameters:
            if name not in self.state[parameter]:
                self.state[parameter][name] = torch.zeros_like(parameter)
        return [self.state[parameter][name] for parameter in parameters]

    def _muon_step(self, parameters: list[Tensor], group: dict[str, Any]) -> None:
        gradients: list[Any] = [parameter.grad for parameter in parameters]
        momenta = self._buffers(parameters, "momentum")
        torch._foreach_lerp_(momenta, gradients, 1 - group["betas"][0])
        ahead = torch.stack(torch._foreach_lerp(gradients, momenta, group["betas"][0]))  # Nesterov's look ahead.
        matrices = ahead.flatten(2)
        orthogonal = orthogonalise(matrices.bfloat16() if self.bf16 else matrices).to(matrices.dtype)
        updates = orthogonal * (group["lr"] * 0.2 * max(matrices.shape[1:]) ** 0.5)
        torch._foreach_mul_(parameters, 1 - group["lr"] * group["weight_decay"])
        torch._foreach_sub_(parameters, updates.reshape(ahead.shape).unbind())

    def _adam_step(self, parameters: list[Tensor], group: dict[str, Any]) -> None:
        """Without bias correction, which with betas of 0.9 and 0.99 changes the first steps by up to about twofold."""
        gradients: list[Any] = [parameter.grad for parameter in parameters]
        means, squares = self._buffers(parameters, "momentum"), self._buffers(parameters, "square")
        torch._foreach_lerp_(means, gradients, 1 - group["betas"][0])
        torch._foreach_lerp_(squares, torch._foreach_mul(gradients, gradients), 1 - group["betas"][1])
        updates = torch._foreach_div(means, torch._foreach_add(torch._foreach_sqrt(squares), 1e-8))
        torch._foreach_sub_(parameters, torch._foreach_mul(updates, group["lr"]))
