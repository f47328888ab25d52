"""Matrix products by oneDNN. Torch gives them to MKL, which runs at half that speed on AMD's AVX-512."""

import math

import torch
from torch import Tensor

# A block of scores this size stays in the cache.
QUERIES_AT_ONCE, KEYS_AT_ONCE = 2048, 512


def linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None, groups: int = 1) -> Tensor:
    """As `F.linear`, by a 1×1 convolution. Each of `groups` has its own part of the inputs and outputs."""
    pixels = rows.reshape(1, 1, -1, rows.shape[-1]).permute(0, 3, 1, 2)
    product = torch.mkldnn_convolution(pixels, weight[..., None, None], bias, (0, 0), (1, 1), (1, 1), groups)
    return product.permute(0, 2, 3, 1).reshape(*rows.shape[:-1], len(weight))


def pointwise_conv(images: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return linear(images.permute(0, 2, 3, 1), weight[..., 0, 0], bias).permute(0, 3, 1, 2)


def attention(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """As `F.scaled_dot_product_attention` without options, on (N, heads, positions, channels)."""
    answers, scale = [], math.log2(math.e) / math.sqrt(keys.shape[3])  # Powers of 2 are quicker than those of e.
    for query, key, value in zip(*(part.flatten(0, 1) for part in (queries, keys, values)), strict=True):
        columns = [block.T.contiguous() for block in value.split(KEYS_AT_ONCE)]
        blocks = list(zip((key * scale).split(KEYS_AT_ONCE), columns, strict=True))
        answers += [_attend(some.contiguous(), blocks) for some in query.split(QUERIES_AT_ONCE)]
    return torch.cat(answers).view(*queries.shape[:3], -1)


def _attend(queries: Tensor, blocks: list[tuple[Tensor, Tensor]]) -> Tensor:
    """A running softmax, whose sums are kept relative to the highest score so far."""
    highest, total, answers = (queries.new_full((), start) for start in (-torch.inf, 0, 0))
    for keys, values in blocks:
        scores = linear(queries, keys)
        before, highest = highest, highest.maximum(scores.amax(1, keepdim=True))
        weights, fading = scores.sub_(highest).exp2_(), (before - highest).exp2()
        total = torch.addcmul(weights.sum(1, keepdim=True), total, fading)
        answers = linear(weights, values).addcmul_(answers, fading)
    return answers / total
