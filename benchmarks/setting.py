"""What a row is told: the device, the sizes and how long to measure."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any, Literal, TypeVar

import torch

T = TypeVar("T")
Figures = dict[str, Any]
# A row yields each variant's name and figures as soon as it has them.
Results = Iterator[tuple[str, Figures]]


@dataclass(frozen=True)
class Setting:
    """`priming` asks a row only to run its compiled variant, which fills the compiler's cache on disk."""

    device: str
    scale: Literal["full", "reduced", "quick"]
    folder: Path
    priming: bool = False

    @property
    def gpu(self) -> bool:
        return self.device == "cuda"

    @property
    def seconds(self) -> float:
        """The least time for which anything repeatable is repeated."""
        return 0 if self.priming else self.pick(1.5, 1.5, 0)

    def pick(self, full: T, reduced: T, quick: T) -> T:
        return {"full": full, "reduced": reduced, "quick": quick}[self.scale]

    def variants(self, *, graph: bool = False) -> list[str]:
        return ["tuned"] if self.priming else ["plain", "tuned", "graph"] if graph else ["plain", "tuned"]

    def median_seconds(self, work: Callable[[], object], *, warm_up: int = 1) -> float:
        for _ in range(warm_up):
            work()
        times: list[float] = []
        while not times or sum(times) < self.seconds:
            self.wait()
            start = time.perf_counter()
            work()
            self.wait()
            times.append(time.perf_counter() - start)
        return median(times)

    def wait(self) -> None:
        if self.gpu:
            torch.cuda.synchronize()

    def take_peak(self) -> Figures:
        """The most GPU memory held in tensors since the last call."""
        if not self.gpu:
            return {}
        peak = torch.cuda.max_memory_allocated()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        return {"peak_gpu_gib": peak / 2**30}


def rounded(value: Any) -> Any:
    """Figures at four significant digits."""
    if isinstance(value, dict):
        return {key: rounded(inner) for key, inner in value.items()}
    return float(f"{value:.4g}") if isinstance(value, float) else value


def size_name(size: tuple[int, int]) -> str:
    return f"{size[0]}x{size[1]}"
