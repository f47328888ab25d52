"""The one way from a network to restored frames, for the command line, Python, validation and testing."""

import inspect
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any, Self, overload

import numpy as np
import torch
from annotated_types import Ge, Gt, Le
from torch import Tensor, nn

from realweather.archs.base import RestorationNetwork
from realweather.archs.estimator.weather_estimator_arch import WeatherEstimator
from realweather.archs.plain import adapted
from realweather.archs.view import WHOLE
from realweather.inference.accelerated import COMPILE_AFTER_SECONDS, AcceleratedNetwork
from realweather.inference.files.running import restore_path
from realweather.inference.judging.haze import HazeChoice
from realweather.inference.judging.restoring import JudgedPass
from realweather.inference.memory import GIB, free_memory
from realweather.inference.planning import Plan, Planner
from realweather.inference.strength import blended, modulated
from realweather.inference.tiles import WindowRunner, smallest_side
from realweather.inference.transfers import RestoredFrame, computed_on, download, upload
from realweather.inference.weights.formats import load_network
from realweather.inference.windows import Frame, number_shots, peek, restore_shot
from realweather.options.schema import Count
from realweather.options.section import options_of
from realweather.utils.acceleration import choose_device, choose_dtype
from realweather.utils.errors import RealWeatherError

# The rest is for the allocator's waste, the codecs and other programs.
USABLE_SHARE = 0.7


class Restorer:
    """Removes weather from photos and videos of any size and length.

    Args:
        network: Any module of images or of clips. It is copied as it is now, and never changed.
        device: `cpu`, `cuda`, `cuda:N` or `mps`. By default the network's own.
        precision: `auto`, `bf16` or `fp32`.
        passes: How often each frame goes through the network.
        strength: 1 is the network's own result, less is gentler and more is harsher. It applies to every pass.
        haze: `remove` and `keep` overrule the weather estimator, in weights that have one, as the bundled do.
        memory: GiB that frames and activations may take on the device. By default it follows what is free.
        tile: The largest side of a tile, in pixels. By default it follows the memory.
        window: The frames restored at once, besides lookahead. By default it follows the memory.
        find_cuts: Whether a hard cut resets the network's state.
        tune: False turns off bf16 (unless `precision` names it), channels-last, faster kernels, compiling and
            pinned transfers.
        compile_after: Seconds of work on one frame size after which a GPU compiles; None for never.
        cuda_graphs: Also replay what is compiled as CUDA graphs.
    """

    def __init__(
        self,
        network: nn.Module,
        *,
        device: torch.device | str | None = None,
        precision: str = "auto",
        passes: Annotated[int, Ge(1), Le(16)] = 1,
        strength: Annotated[float, Ge(0), Le(4)] = 1.0,
        haze: HazeChoice = "auto",
        memory: Annotated[float, Gt(0), Le(1_000_000)] | None = None,
        tile: Count | None = None,
        window: Count | None = None,
        find_cuts: bool = True,
        tune: bool = True,
        compile_after: float | None = COMPILE_AFTER_SECONDS,
        cuda_graphs: bool = False,
    ) -> None:
        network = adapted(network)
        self.limits = network.limits
        given = {"passes": passes, "strength": strength, "haze": haze, "memory": memory, "tile": tile, "window": window}
        options_of(Restorer, ("network", "device")).parse(given, strict=True)
        if tile is not None and tile < smallest_side(self.limits):
            raise RealWeatherError(f"tile: expected at least {smallest_side(self.limits)} for this network, got {tile}")
        self.device = choose_device(device or next(network.parameters(), torch.empty(0)).device, mps=True)
        self.dtype = choose_dtype("fp32" if precision == "auto" and not tune else precision, self.device)
        self.passes, self.strength, self.memory, self.find_cuts = passes, strength, memory, find_cuts
        self._pinned = tune and self.device.type == "cuda"
        # Autocast leaves norms and sums of mixed types in fp32, so bf16 does not quite halve the memory.
        value_bytes = 4 if self.dtype == torch.float32 else 3
        self._planner = Planner(self.limits, self.device.type, value_bytes, passes, tile, window)
        self._accelerated = AcceleratedNetwork(
            network,
            self.device,
            self.dtype,
            tune=tune,
            compile_after=compile_after if self._pinned else None,
            cuda_graphs=cuda_graphs,
        )
        self.haze, self.estimator = haze, getattr(self.network, "estimator", None)
        if not isinstance(self.estimator, WeatherEstimator):
            self.estimator = None
            if haze != "auto":
                raise RealWeatherError(f"haze: {haze} needs weights with a weather estimator, such as the bundled ones")

    @classmethod
    def load(cls, name_or_path: str | Path, *, device: torch.device | str | None = None, **settings: Any) -> Self:
        """A restorer with these weights, on a GPU if there is one. `settings` are the constructor's."""
        device = choose_device(device, mps=True)
        return cls(load_network(name_or_path), device=device, **settings)

    @property
    def network(self) -> RestorationNetwork:
        return self._accelerated.network

    def plan(self, height: int, width: int, frames: int | None = None) -> Plan:
        """The window and tiles that 8-bit frames of this size would get now. For a photo, `frames` is 1."""
        return self._planner.plan((height, width), self._budget(), frames)

    def stream(self, frames: Iterable[Tensor]) -> Iterator[RestoredFrame]:
        """Restore RGB frames (3, H, W) of uint8, uint16 or floats in [0, 1], one for one, in bounded memory."""
        send = partial(upload, device=self.device, pinned=self._pinned)
        restored = self._restore_shots(number_shots(frames, send, find_cuts=self.find_cuts))
        return download(computed_on(self.device, restored), lag=self._planner.longest_keep if self._pinned else 0)

    @overload
    def __call__(self, source: Tensor) -> Tensor: ...
    @overload
    def __call__(self, source: np.ndarray) -> np.ndarray: ...
    @overload
    def __call__(self, source: str | Path, output: str | Path, **options: Any) -> Any: ...

    def __call__(self, source: Any, output: str | Path | None = None, **options: Any) -> Any:
        """Restore a tensor ([T,] 3, H, W), an array ([T,] H, W, 3), or a file or folder into `output`."""
        if isinstance(source, str | Path):
            if output is None:
                raise RealWeatherError(f"{source}: give the path to write as well, as in restorer(source, output)")
            return restore_path(Path(source), Path(output), lambda kind: self.stream, **options)
        if output is not None or options:
            raise RealWeatherError("an output and its options go with a path; arrays and tensors are returned")
        if isinstance(source, np.ndarray):
            if source.ndim not in (3, 4) or source.shape[-1] != 3 or source.dtype.kind not in "uf":
                raise RealWeatherError(
                    f"expected RGB ([T,] H, W, 3) of uint8, uint16 or floats, got {source.shape} of {source.dtype}"
                )
            # Torch takes neither read-only memory, nor the negative strides of `bgr[..., ::-1]`, nor big-endian.
            array = np.require(source, source.dtype.newbyteorder("="), ["C", "W"])
            return self(torch.from_numpy(array).movedim(-1, -3)).movedim(-3, -1).numpy()
        if not isinstance(source, Tensor) or source.ndim not in (3, 4):
            given = tuple(source.shape) if isinstance(source, Tensor) else type(source).__name__
            raise RealWeatherError(f"expected a tensor ([T,] 3, H, W), an array or a path, got {given}")
        result = torch.empty_like(source)
        clip, targets = (source, result) if source.ndim == 4 else (source[None], result[None])
        for index, frame in enumerate(self.stream(clip)):
            targets[index].copy_(frame.image)
        return result

    def _budget(self) -> int:
        return int(USABLE_SHARE * free_memory(self.device) if self.memory is None else self.memory * GIB)

    def _restore_shots(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        budget = self._budget()  # Measured once: memory that the allocator keeps after a shot is still ours to use.
        for _, group in groupby(frames, key=lambda frame: frame.shot):
            shot: Iterator[Frame] = group
            if self.estimator is None:
                shot = self._run_network(shot, budget, self.passes, self.strength)
            else:
                run, tried = (
                    partial(self._run_network, budget=budget, passes=1, strength=1),
                    1 + bool(self.limits.lookahead),
                )
                for _ in range(self.passes):
                    shot = JudgedPass(self.estimator, run, self._try_network, tried, self.haze, self.strength)(shot)
            yield from shot

    def _run_network(self, shot: Iterator[Frame], budget: int, passes: int, strength: float) -> Iterator[Frame]:
        lookahead = self.limits.lookahead
        shortest = self._planner.shortest_keep + lookahead
        count, first, shot = peek(shot, shortest + 1)
        length = count if count <= shortest else None
        planner = replace(self._planner, sample_bytes=first.pixels.dtype.itemsize)
        plan = planner.plan((first.pixels.shape[1], first.pixels.shape[2]), budget, length)
        takes_severity = "severity" in inspect.signature(self.network.restore).parameters
        for _ in range(passes):
            run = WindowRunner(self._accelerated, self.limits, plan.tiling, carry=length is None)
            adjusted = run if strength == 1 else partial(modulated if takes_severity else blended, run, strength)
            shot = restore_shot(shot, adjusted, plan.keep, lookahead)
        return shot

    def _try_network(self, clips: Tensor) -> Tensor:
        return self._accelerated.restore(clips, WHOLE, keep=1).frames
