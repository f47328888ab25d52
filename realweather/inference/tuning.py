"""Runs a network the fast way: bf16, channels-last and, once a job has earned it, compiled."""

import copy
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from realweather.archs.base import Restoration, RestorationNetwork
from realweather.archs.view import View, unshared
from realweather.errors import RealWeatherError

# Compiling takes about a minute. A job that has run for twice that on one size is likely to win it back.
COMPILE_AFTER_SECONDS = 120.0


class TunedNetwork:
    """A private copy of a network, so that one which is being trained keeps its mode, layout and device."""

    def __init__(
        self,
        network: RestorationNetwork,
        device: torch.device,
        dtype: torch.dtype,
        *,
        channels_last: bool,
        compile_after: float | None,
        cuda_graphs: bool,
    ) -> None:
        # Autocast reuses its casts only of weights that require gradients.
        self.network = copy.deepcopy(network).to(device, torch.float32).eval().requires_grad_()
        self.device, self.dtype = device, dtype
        self._compile_after = compile_after
        self._seconds: dict[torch.Size, float] = {}
        self._compiled_now = False
        if channels_last:
            for module in self.network.modules():
                if isinstance(module, nn.Conv2d | nn.ConvTranspose2d):
                    module.weight.data = module.weight.data.contiguous(memory_format=torch.channels_last)
        if compile_after is not None:
            for unit in self.network.repeated_units():
                unit.forward = self._switched(unit.forward, cuda_graphs)

    def restore(self, frames: Tensor, view: View, **arguments: Any) -> Restoration:
        """As `RestorationNetwork.restore`."""
        # Each size is compiled apart, so each must earn it. Tiles never are: a compiler cannot follow the replay.
        size = frames.shape[-2:]
        spent, start = self._seconds.get(size, 0.0), time.perf_counter()
        self._compiled_now = self._compile_after is not None and spent >= self._compile_after and view.share is unshared
        # Not inference mode: a grid that the network caches now may later be used in training.
        with torch.no_grad(), torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16):
            try:
                result = self.network.restore(frames, view, **arguments)
            except torch.OutOfMemoryError as error:
                raise RealWeatherError(
                    f"{self.device} ran out of memory; set a smaller memory budget or tile"
                ) from error
        self._seconds[size] = spent + time.perf_counter() - start
        return result

    def _switched(self, plain: Callable[..., Any], cuda_graphs: bool) -> Callable[..., Any]:
        compiled = None

        def forward(*args: Any, **kwargs: Any) -> Any:
            nonlocal compiled
            if not self._compiled_now:
                return plain(*args, **kwargs)
            compiled = compiled or _compile(plain, cuda_graphs)
            return compiled(*args, **kwargs)

        return forward


def _compile(function: Callable[..., Any], cuda_graphs: bool) -> Callable[..., Any]:
    compiled = torch.compile(function, dynamic=False, mode="reduce-overhead" if cuda_graphs else None)
    # A missing compiler must not end a job that was running well. Units of one class count against one limit.
    compiled = torch._dynamo.config.patch(suppress_errors=True, recompile_limit=64)(compiled)

    def replay(*args: Any, **kwargs: Any) -> Any:
        torch.compiler.cudagraph_mark_step_begin()
        # The next replay overwrites the graph's outputs.
        return tree_map_only(Tensor, Tensor.clone, compiled(*args, **kwargs))

    return replay if cuda_graphs else compiled
