"""Chooses the window and the tiles for a frame size and an amount of memory."""

import math
from dataclasses import dataclass

from realweather.archs.base import Limits
from realweather.inference.memory import GIB
from realweather.inference.tiles import Tiling, round_up, smallest_side
from realweather.utils.errors import RealWeatherError

# Above this, frames are tiled whatever the memory, because attention over a whole frame is quadratic in its pixels.
LARGEST_WHOLE_AREA = 1920 * 1088
LARGEST_TILE_SIDE = 1440
# Frames kept for each frame of lookahead, whose work is done twice.
KEEP_PER_LOOKAHEAD = {"cpu": 8, "cuda": 12, "mps": 8}
LONGEST_KEEP = 64
FLOAT_RGB_BYTES = 12
# More than this buys little speed, so it is taken only for frames that need it.
MODEST_MEMORY = {"cpu": 5 * GIB, "cuda": 22 * GIB, "mps": 5 * GIB}


@dataclass(frozen=True)
class Plan:
    """Each window restores `keep` frames, whole if `tiling` is None, and needs about `memory` bytes."""

    keep: int
    tiling: Tiling | None
    memory: int


@dataclass(frozen=True)
class Planner:
    """Plans for one network on one device.

    Attributes:
        value_bytes: The size of one of the network's activations.
        passes: How many windows are open at once.
        tile: The side of a tile, if the user chose it.
        window: The frames kept from each window, if the user chose them.
        sample_bytes: The size of one colour value of the frames as they are given.
    """

    limits: Limits
    device_type: str
    value_bytes: float
    passes: int = 1
    tile: int | None = None
    window: int | None = None
    sample_bytes: int = 1

    @property
    def shortest_keep(self) -> int:
        """With fewer frames kept, more than half of the work would be lookahead."""
        return self.window or max(1, self.limits.lookahead)

    @property
    def longest_keep(self) -> int:
        return self.window or min(max(1, KEEP_PER_LOOKAHEAD[self.device_type] * self.limits.lookahead), LONGEST_KEEP)

    def plan(self, size: tuple[int, int], budget: int, length: int | None = None) -> Plan:
        """The least work that fits `budget` bytes. `length` is the number of frames, if they are known to be few."""
        fixed_keep = length or self.window
        keeps = [fixed_keep] if fixed_keep else range(1, self.longest_keep + 1)
        small = (max(size) <= self.tile) if self.tile else (math.prod(size) <= LARGEST_WHOLE_AREA)
        whole = [self._sized(size, keep, None, length) for keep in keeps if small]
        long_enough = [plan for plan in whole if length or plan.keep >= self.shortest_keep]
        if plan := self._best(long_enough, size, budget):
            return plan
        sides = [self.tile] if self.tile else range(smallest_side(self.limits), LARGEST_TILE_SIDE + 1, 32)
        tilings = [Tiling.of(size, side, self.limits) for side in sides if side < max(size)]
        plans = whole + [self._sized(size, keep, tiling, length) for tiling in tilings for keep in keeps]
        if plan := self._best(plans, size, budget):
            return plan
        raise RealWeatherError(
            f"frames of {size[1]}×{size[0]} need at least {min(plan.memory for plan in plans) / GIB:.2g} GiB of "
            f"{self.device_type} memory with these settings, and {budget / GIB:.2g} GiB can be used"
        )

    def _best(self, plans: list[Plan], size: tuple[int, int], budget: int) -> Plan | None:
        fitting = [plan for plan in plans if plan.memory <= budget]
        if not fitting:
            return None
        modest = max(MODEST_MEMORY[self.device_type], 1.25 * min(plan.memory for plan in fitting))

        def work(plan: Plan) -> float:
            area = plan.tiling.total_area if plan.tiling else size[0] * size[1]
            return area * (1 + self.limits.lookahead / plan.keep)

        return min((plan for plan in fitting if plan.memory <= modest), key=work)

    def _sized(self, size: tuple[int, int], keep: int, tiling: Tiling | None, length: int | None) -> Plan:
        limits, frames = self.limits, length or keep + self.limits.lookahead
        area = round_up(size[0], limits.multiple) * round_up(size[1], limits.multiple)
        largest, total = (tiling.largest_area, tiling.total_area) if tiling else (area, area)
        largest = max(largest, math.prod(limits.overview_size or [0]))
        network = largest * (limits.values_per_pixel + frames * limits.held_per_pixel) * self.value_bytes
        network *= limits.gpu_share if self.device_type == "cuda" else 1
        network += largest * (frames + keep) * FLOAT_RGB_BYTES
        network = max(network, 4 * area * limits.flow_per_pixel * (frames > 1))
        states = 0 if length or not limits.lookahead else 4 * total * limits.state_per_pixel
        results = (keep + 1) + (self.passes - 1) * (frames + keep)
        waiting = area * ((frames + 1) * 3 * self.sample_bytes + results * FLOAT_RGB_BYTES)
        return Plan(keep, tiling, int(network + self.passes * states + waiting))
