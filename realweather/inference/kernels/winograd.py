"""Convolution by Winograd's minimal filtering (Lavin and Gray, 2016), with 5 to 6 times fewer multiplications."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

from realweather.inference.kernels.products import linear

# Tiles and kernels are polynomials, multiplied at these points and at infinity. More points would lose precision.
POINTS = (0, 1, -1, 2, -2, 1 / 2, -1 / 2)
TILE = len(POINTS) + 1
TILES_AT_ONCE = 480  # With 256 channels these take under 32 MiB, the largest block that glibc reuses by default.


@cache
def _transforms(size: int) -> tuple[Tensor, ...]:
    """Lavin's Bᵀ, G ⊗ G and Aᵀ, for kernels of this size."""

    def evaluation(terms: int) -> Tensor:
        powers = torch.vander(torch.tensor(POINTS, dtype=torch.float64), terms, increasing=True)
        return torch.cat([powers, torch.eye(terms)[-1:]])

    matrices = evaluation(TILE).inverse().T, evaluation(size).kron(evaluation(size)), evaluation(TILE - size + 1).T
    return tuple(matrix.float().contiguous() for matrix in matrices)


def _apply(matrix: Tensor, batch: Tensor, out: Tensor | None = None) -> Tensor:
    return torch.bmm(matrix.expand(len(batch), -1, -1), batch, out=out)  # `matmul` would copy the batch first.


def conv(images: Tensor, weight: Tensor, bias: Tensor | None, padding: int) -> Tensor:
    """As `F.conv2d` with a square kernel and a stride of 1. The result is channels-last."""
    outputs, inputs, size, _ = weight.shape
    step = TILE - size + 1
    height, width = (side + 2 * padding - size + 1 for side in images.shape[2:])
    of_tile, of_kernel, of_product = _transforms(size)
    kernels = (of_kernel @ weight.permute(3, 2, 0, 1).reshape(size**2, -1)).view(-1, inputs)
    bias = images.new_zeros(()) if bias is None else bias

    result = images.new_empty(len(images), height, width, outputs)
    across = -(-width // step)
    # A strip is one row of tiles, which stays in the cache between its two transforms.
    places = [(index, top) for index in range(len(images)) for top in range(0, height, step)]
    at_once = max(1, TILES_AT_ONCE // across)
    for first in range(0, len(places), at_once):
        strips = places[first : first + at_once]
        tiles = images.new_empty(len(strips), across, TILE, TILE * inputs)
        for (index, top), transformed in zip(strips, tiles, strict=True):
            rows = images[index, :, max(0, top - padding) : top - padding + TILE].permute(1, 2, 0)
            above = max(0, padding - top)
            margins = (0, 0, padding, padding + -width % step, above, TILE - above - len(rows))
            columns = _apply(of_tile, F.pad(rows, margins).transpose(0, 1))
            _apply(of_tile, columns.flatten(1).unfold(0, TILE, step).mT, transformed)
        products = linear(tiles.flatten(2), kernels, groups=TILE**2).unflatten(2, (TILE, -1))
        for (index, top), product in zip(strips, products, strict=True):
            columns = _apply(of_product, _apply(of_product, product).view(-1, TILE, outputs))
            torch.add(columns.transpose(0, 1)[: height - top, :width], bias, out=result[index, top : top + step])
    return result.permute(0, 3, 1, 2)
