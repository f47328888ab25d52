"""What every network promises to training and inference."""

from dataclasses import dataclass, field
from typing import Any

from torch import Tensor, nn

from realweather.archs.view import WHOLE, View


@dataclass(frozen=True)
class Limits:
    """What inference must know to choose tiles and windows.

    Attributes:
        multiple: The network pads its input to this; tiles must start at multiples of it.
        halo: Pixels of context after which a tile's border no longer shows.
        values_per_pixel: Peak activation values for each input pixel while one frame is worked on.
        held_per_pixel: Values for each input pixel that stay alive for every frame of a window.
        lookahead: Later frames that a frame needs for full quality; 0 when frames are restored alone.
        overview_size: The size at which the network looks at the whole frame, if it does.
        gpu_share: The share of both counts that a GPU holds. A CPU's kernels and allocator take the rest.
        flow_per_pixel: Peak fp32 values for each pixel in `flow_between`; 0 if the network has none.
        state_per_pixel: Values for each pixel in the state that goes to the next window; by default, four frames.
    """

    multiple: int
    halo: int
    values_per_pixel: float
    held_per_pixel: float = 0
    lookahead: int = 0
    overview_size: tuple[int, int] | None = None
    gpu_share: float = 1
    flow_per_pixel: float = 0
    state_per_pixel: float = 12


@dataclass
class Restoration:
    """A network's full answer.

    Attributes:
        frames: (B, T, 3, H, W), RGB, not clamped.
        estimates: The weather as the network sees it, small and shaped (B, T, ...): `beta`, `airlight`, `score`...
        internals: Larger tensors for losses and plots: `depth`, `flow`, `type_map`... They may cover the padding too.
        state: What the next window needs in order to carry on.
    """

    frames: Tensor
    estimates: dict[str, Tensor] = field(default_factory=dict)
    internals: dict[str, Tensor] = field(default_factory=dict)
    state: Any = None


class RestorationNetwork(nn.Module):
    """Building a network reads no file; `load_pretrained_parts` does that, for a new training run alone."""

    limits: Limits

    def restore(self, frames: Tensor, view: View = WHOLE, *, state: Any = None, keep: int | None = None) -> Restoration:
        """Restore frames (B, T, 3, H, W) in [0, 1], of any size.

        `state` comes from the window before. Only the first `keep` frames are answered for, the rest being
        lookahead, and the new state is the one after them.
        """
        raise NotImplementedError

    def flow_between(self, pair: Tensor) -> Tensor:
        """The flow (B, 2, 2, h, w) of two whole frames to each other. Tiles get their part of it as `View.flow`."""
        raise NotImplementedError

    def forward(self, degraded: Tensor) -> Tensor:
        """Clips (B, T, 3, H, W) or images (B, 3, H, W) in and out, as BasicSR's own models expect."""
        if degraded.ndim == 4:
            return self.restore(degraded[:, None]).frames[:, 0]
        return self.restore(degraded).frames

    def load_pretrained_parts(self) -> None:
        """Load the parts that start from published weights."""

    def repeated_units(self) -> list[nn.Module]:
        """The modules worth compiling: small, and run many times."""
        return []
