"""Weaker or stronger restoration. A strength of 1 is the network's own result."""

from torch import Tensor

from realweather.inference.pixels import gather
from realweather.inference.tiles import WindowRunner


def blended(
    run: WindowRunner, strength: float, frames: list[Tensor], keep: int
) -> tuple[list[Tensor], dict[str, Tensor]]:
    """Move from the input, at strength 0, towards the result and past it."""
    restored, estimates = run(frames, keep)
    for result, frame in zip(restored, frames[:keep], strict=True):
        result.lerp_(gather([frame])[0, 0], 1 - strength)
    return restored, estimates


def modulated(
    run: WindowRunner, strength: float, frames: list[Tensor], keep: int
) -> tuple[list[Tensor], dict[str, Tensor]]:
    """UtilityIR's section 4.4: restore again with the severity F + α(F′ − F), where α = 1 − strength.

    F is the input's severity, and F′ that of the plain result.
    """
    restored, estimates = run(frames, keep)
    remaining = run.estimate([frame.clamp_(0, 1) for frame in restored])["severity"]
    del restored
    severity = estimates["severity"].float().lerp(remaining.float(), 1 - strength)
    return run(frames, keep, severity=severity)[0], estimates
