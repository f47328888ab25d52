"""Times torch's kernel against ours on the machine at hand, once for each kind of call, and keeps the faster."""

import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from realweather.inference.kernels import products, winograd

# Below these, ours never repay their extra copies.
LEAST_CHANNELS, LEAST_ROWS = 48, 512
# The timing takes this many pixels, or the queries that make this many scores.
TIMED_PIXELS, TIMED_SCORES = 8192, 2**23
# Near ties go to torch, so that a machine makes the same choice in every run.
MOST_TIME_SHARE = 0.85

Kernel = Callable[[Tensor], Tensor]
# Our kernel as a function of the first argument, and the part of that argument to time it on.
Rival = tuple[Kernel, Tensor] | None

_ours_wins: dict[tuple[Any, ...], bool] = {}


class FastestKernels(TorchFunctionMode):
    """For fp32 on a CPU, without gradients. A choice changes a result by rounding error only."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        suits = func in _RIVALS and len(args) > 1 and args[0].dtype == torch.float32
        if not (rival := suits and _RIVALS[func](*args, **kwargs)):
            return func(*args, **kwargs)
        (ours, sample), (first, *others) = rival, args

        def theirs(given: Tensor) -> Tensor:
            return func(given, *others, **kwargs)

        kind = (func, *(side.bit_length() for side in (*others[0].shape, sample.numel())), torch.get_num_threads())
        if kind not in _ours_wins:
            _ours_wins[kind] = _seconds(ours, sample) < MOST_TIME_SHARE * _seconds(theirs, sample)
        return (ours if _ours_wins[kind] else theirs)(first)


def _conv(images: Tensor, weight: Tensor, *settings: Any, **named: Any) -> Rival:
    if named or len(settings) != 5 or not _is_wide(images, weight):  # nn.Conv2d passes all five, in order.
        return None
    match weight.shape[2:], settings:
        case (1, 1), (bias, (1, 1), (0, 0), _, 1):
            return partial(products.pointwise_conv, weight=weight, bias=bias), _top(images)
        case (3, 3) | (5, 5), (bias, (1, 1), (int(above), left), (1, 1), 1) if above == left:
            return partial(winograd.conv, weight=weight, bias=bias, padding=left), _top(images)
    return None


def _linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Rival:
    if weight.ndim != 2 or min(weight.shape) < LEAST_CHANNELS or rows.shape[:-1].numel() < LEAST_ROWS:
        return None
    return partial(products.linear, weight=weight, bias=bias), rows.flatten(0, -2)[:LEAST_ROWS]


def _attention(queries: Tensor, keys: Tensor, *others: Tensor, **options: Any) -> Rival:
    if options or len(others) != 1 or queries.ndim != 4 or queries.shape[:2] != keys.shape[:2]:
        return None
    if min(queries.shape[2], keys.shape[2]) < LEAST_ROWS:
        return None
    sample = queries[:, :, : max(LEAST_ROWS // 2, TIMED_SCORES // keys.shape[2])]
    return partial(products.attention, keys=keys, values=others[0]), sample


def _is_wide(images: Tensor, weight: Tensor) -> bool:
    return images.ndim == 4 and min(weight.shape[:2]) >= LEAST_CHANNELS and images[0, 0].numel() >= LEAST_ROWS


def _top(images: Tensor) -> Tensor:
    rows = max(3 * winograd.TILE, TIMED_PIXELS // images.shape[3])
    return images[:1, :, :rows, : max(3 * winograd.TILE, TIMED_PIXELS // min(rows, images.shape[2]))]


def _seconds(kernel: Kernel, sample: Tensor) -> float:
    return min(timeit.repeat(partial(kernel, sample), number=1, repeat=2))  # The first call also prepares the kernel.


_RIVALS: dict[Any, Callable[..., Rival]] = {
    F.conv2d: _conv,
    F.linear: _linear,
    F.scaled_dot_product_attention: _attention,
}
