"""Runs a network the fast way: bf16, channels-last and, once a job has earned it, compiled."""

import copy
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.backends import mkldnn
from torch.utils._pytree import tree_map_only

from realweather.archs.base import Restoration, RestorationNetwork
from realweather.archs.view import View, unshared
from realweather.inference.kernels.choosing import FastestKernels
from realweather.utils.acceleration import arithmetic, can_compile, compile_units, to_channels_last
from realweather.utils.errors import RealWeatherError

# Compiling takes about a minute. A job that has run for twice that on one size is likely to win it back.
COMPILE_AFTER_SECONDS = 120.0


class AcceleratedNetwork:
    """A private copy of a network, so that one which is being trained keeps its mode, layout and device."""

    def __init__(
        self,
        network: RestorationNetwork,
        device: torch.device,
        dtype: torch.dtype,
        *,
        tune: bool,
        compile_after: float | None,
        cuda_graphs: bool,
    ) -> None:
        # Autocast reuses its casts only of weights that require gradients.
        self.network = copy.deepcopy(network).to(device, torch.float32).eval().requires_grad_()
        self.device, self.dtype, self._compile_after, self._cuda_graphs = device, dtype, compile_after, cuda_graphs
        self._seconds: dict[torch.Size, float] = {}
        if tune:
            to_channels_last(self.network)
        self._choose_kernels = tune and device.type == "cpu" and dtype == torch.float32 and mkldnn.is_available()
        if compile_after is not None:
            compile_units(self.network.repeated_units(), mode="reduce-overhead" if cuda_graphs else None)

    def restore(self, frames: Tensor, view: View, **arguments: Any) -> Restoration:
        """As `RestorationNetwork.restore`."""
        size, start = frames.shape[-2:], time.perf_counter()
        spent = self._seconds.get(size, 0.0)
        with self._running() as stack:
            if self._compile_after is not None:
                # Each size is compiled apart, so each must earn it. A compiler cannot follow the tiles' replay.
                earned = spent >= self._compile_after and view.share is unshared
                self._choose_path(stack, compiled=earned and can_compile(self.device))
            result = self.network.restore(frames, view, **arguments)
        self._seconds[size] = spent + time.perf_counter() - start
        return result

    def flow_between(self, pair: Tensor) -> Tensor:
        with self._running():
            return self.network.flow_between(pair)

    @contextmanager
    def _running(self) -> Iterator[ExitStack]:
        with ExitStack() as stack:
            # Not inference mode: a grid that the network caches now may later be used in training.
            stack.enter_context(torch.no_grad())
            stack.enter_context(torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16))
            stack.enter_context(arithmetic(self.dtype))
            if self._choose_kernels:
                stack.enter_context(FastestKernels())
            try:
                yield stack
            except torch.OutOfMemoryError as error:
                raise RealWeatherError(f"{self.device} ran out of memory; set a smaller memory or tile") from error

    def _choose_path(self, stack: ExitStack, *, compiled: bool) -> None:
        stack.enter_context(torch.compiler.set_stance("default" if compiled else "force_eager"))
        # A layer that the compiler cannot take must not end a job that was running well.
        stack.enter_context(torch._dynamo.config.patch(suppress_errors=True))
        for unit in self.network.repeated_units() if compiled and self._cuda_graphs else ():
            stack.enter_context(unit.register_forward_pre_hook(lambda *_: torch.compiler.cudagraph_mark_step_begin()))
            # The next replay overwrites the graph's outputs.
            stack.enter_context(unit.register_forward_hook(torch.compiler.disable(_cloned)))


def _cloned(unit: object, inputs: object, outputs: Any) -> Any:
    return tree_map_only(Tensor, Tensor.clone, outputs)
