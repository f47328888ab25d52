"""What the losses share. Masks stand in for selection, so that shapes are fixed and nothing waits for the device."""

import torch
from torch import Tensor
from torch.nn import functional as F


def masked_mean(values: Tensor, mask: Tensor, dim: int | None = None) -> Tensor:
    """The mean of `values` where `mask` is set, and zero where it is set nowhere."""
    mask = mask.bool()
    return values.where(mask, 0).sum(dim) / mask.sum(dim).clamp(min=1)


def off_diagonal(pairs: Tensor) -> Tensor:
    """A square mask without the pairs of a sample with itself."""
    return pairs & ~torch.eye(len(pairs), dtype=torch.bool, device=pairs.device)


def same_weather(types: Tensor) -> Tensor:
    """Which of N multi-hot labels (N, K) are equal, as (N, N)."""
    return (types[:, None] == types).all(2)


def cosine_matrix(vectors: Tensor) -> Tensor:
    """The cosine of every pair of rows, in fp32."""
    with torch.autocast(vectors.device.type, enabled=False):
        unit = F.normalize(vectors.float(), dim=1, eps=1e-6)
        return unit @ unit.T
