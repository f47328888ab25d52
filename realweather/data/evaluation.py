"""What validation and testing ask of a data set: whole frames, streamed."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from torch import Tensor


@dataclass(frozen=True)
class Pair:
    """One frame or photo: RGB uint8 (3, H, W), a name without suffix, and its true weather where known."""

    name: str
    lq: Tensor
    gt: Tensor
    labels: dict[str, float] = field(default_factory=dict)


@runtime_checkable
class EvaluationSet(Protocol):
    """A sequence is a clip, or a single photo."""

    def sequence_names(self) -> list[str]: ...

    def sequence(self, index: int) -> Iterator[Pair]: ...
