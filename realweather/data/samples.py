"""Training samples. Workers crop them as uint8; `degrade` draws their weather, on whichever device holds them."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils._pytree import tree_map_only

from realweather.archs.view import View
from realweather.synthesis.camera import expose
from realweather.synthesis.depth import PRIOR_SIZE, depth_from_fit, fit_to_edges, ground_plane
from realweather.synthesis.haze import haze_depth
from realweather.synthesis.plan import WEATHER_TYPES
from realweather.synthesis.rendering import add_haze_alone, add_weather, record
from realweather.synthesis.tables import SHORT_SIDE, Canvas, Haze
from realweather.utils.acceleration import send
from realweather.utils.resampling import make_overview, sample_at

Frames = np.ndarray | Sequence[np.ndarray]
Sample = dict[str, Any]


class Crop:
    """A random square of a frame, mirrored half of the time. Frames smaller than it are extended by reflection."""

    def __init__(self, rng: np.random.Generator, frame_size: Sequence[int], side: int) -> None:
        self.side, self.height, self.width = side, frame_size[0], frame_size[1]
        self.top, self.left = (int(rng.integers(max(size - side, 0) + 1)) for size in (self.height, self.width))
        self.step = int(rng.choice([1, -1]))

    def cut(self, frames: Frames) -> Tensor:
        rows, columns = slice(self.top, self.top + self.side), slice(self.left, self.left + self.side)
        parts = np.stack([frame[:, :: self.step][rows, columns] for frame in frames])
        missing = [(0, self.side - size) for size in parts.shape[1:3]]
        return channels_first(np.pad(parts, [(0, 0), *missing, (0, 0)], mode="symmetric"))

    def overview(self, frames: Frames, size: Sequence[int]) -> Tensor:
        small = np.stack([shrink(frame, size) for frame in frames])
        return channels_first(small.reshape(*small.shape[:3], -1)[:, :, :: self.step])

    def box(self) -> Tensor:
        """Top, left, the frame's height and width, and the pixels to a unit of the weather."""
        return torch.tensor([self.top, self.left, self.height, self.width, min(self.height, self.width) / SHORT_SIDE])


def shrink(frame: np.ndarray, size: Sequence[int]) -> np.ndarray:
    """Average a frame down. OpenCV is many times quicker at exact halving than at other ratios."""
    while frame.shape[0] >= 4 * size[0] and frame.shape[1] >= 4 * size[1]:
        frame = cv2.resize(frame, (frame.shape[1] // 2, frame.shape[0] // 2), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(frame, (size[1], size[0]), interpolation=cv2.INTER_AREA)


def channels_first(frames: np.ndarray) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(frames.transpose(0, 3, 1, 2)))


def pair_sample(
    lq: Frames,
    gt: Frames,
    rng: np.random.Generator,
    *,
    crop: int,
    overview_size: Sequence[int] | None = None,
    labels: Sequence[dict[str, Any]] | None = None,
) -> Sample:
    """A raw sample from degraded and clean frames (T, H, W, 3), with `WeatherPlan.labels` where they are known."""
    window = Crop(rng, gt[0].shape, crop)
    known = labels or [{"beta": 0.0, "types": [0] * len(WEATHER_TYPES)}] * len(gt)
    sample = {
        "lq": window.cut(lq),
        "gt": window.cut(gt),
        "box": window.box(),
        "beta": torch.tensor([label["beta"] for label in known], dtype=torch.float32),
        "types": torch.tensor([label["types"] for label in known], dtype=torch.float32),
        "labelled": torch.full((len(gt),), float(labels is not None)),
    }
    return sample | ({"overview": window.overview(lq, overview_size)} if overview_size else {})


def weather_sample(
    clean: Frames,
    window: dict[str, Tensor],
    rng: np.random.Generator,
    *,
    crop: int,
    overview_size: Sequence[int] | None = None,
    depth: Frames | None = None,
) -> Sample:
    """A raw sample from clean frames (T, H, W, 3), the weather to put on them, and their depth (T, h, w) if known."""
    cropping, size = Crop(rng, clean[0].shape, crop), overview_size or PRIOR_SIZE
    sample = {
        "gt": cropping.cut(clean),
        "gt_overview": cropping.overview(clean, size),
        "box": cropping.box(),
        "weather": window,
    }
    if depth is None:
        return sample | {"depth_layout": ground_plane().repeat(len(clean), 1, 1, 1)}
    full_size = [cv2.resize(frame, (cropping.width, cropping.height))[..., None] for frame in depth]
    return sample | {"depth": cropping.cut(full_size), "depth_overview": cropping.overview(depth, size)}


def send_batch(batch: Sample, device: torch.device) -> Sample:
    """A loader's batch on the device, but for what `degrade` reads on the host."""
    tables = () if batch["gt"].is_floating_point() else ("box", "weather")
    return {
        key: value if key in tables else tree_map_only(Tensor, lambda tensor: send(tensor, device), value)
        for key, value in batch.items()
    }


def degrade(raw: Sample) -> Sample:
    """Turn a raw sample, or a batch of them, into float `lq` and `gt` (..., T, 3, H, W) with their labels."""
    box = send(raw["box"], raw["gt"].device)
    height, width = raw["gt"].shape[-2:]
    rows = (box[..., 0:1] + torch.arange(0.5, height, device=box.device)) / box[..., 2:3]
    columns = (box[..., 1:2] + torch.arange(0.5, width, device=box.device)) / box[..., 3:4]
    used = {"box", "weather", "gt_overview", "depth", "depth_layout", "layout_trust", "keep_haze"}
    sample = {key: value for key, value in raw.items() if key not in used} | {"rows": rows, "columns": columns}
    if "weather" in raw:
        return sample | _draw_weather(raw, rows, columns)
    return sample | {key: raw[key] / 255 for key in ("lq", "gt", "overview") if key in raw}


def view_of(batch: Sample) -> View:
    """Where a degraded batch's crops lie in their frames."""
    return View(batch.get("overview"), batch.get("rows"), batch.get("columns"))


def _draw_weather(raw: Sample, rows: Tensor, columns: Tensor) -> Sample:
    leading = raw["gt"].shape[:-3]

    def flat(values: Tensor) -> Tensor:
        return values.flatten(0, len(leading) - 1)

    def for_each_frame(values: Tensor) -> Tensor:
        return flat(values[..., None, :].expand(*leading, -1))

    clean, small = flat(raw["gt"]) / 255, flat(raw["gt_overview"]) / 255
    weather = {name: flat(table).cpu() for name, table in raw["weather"].items()}
    if "depth" in raw:
        depth, small_depth = flat(raw["depth"]), flat(raw["depth_overview"])
    else:
        layout, place = flat(raw["depth_layout"]), (for_each_frame(rows), for_each_frame(columns))
        fit = fit_to_edges(make_overview(layout, PRIOR_SIZE), small)
        depth, small_depth = depth_from_fit(fit, clean, *place), depth_from_fit(fit, small)
        if "layout_trust" in raw:  # A layout that has the scene's own edges needs no fitting.
            trust = for_each_frame(raw["layout_trust"])[..., None, None]
            depth, small_depth = depth.lerp(sample_at(layout, *place), trust), small_depth.lerp(layout, trust)

    top, left, frame_height, frame_width, scale = for_each_frame(raw["box"].cpu()).T
    height, width = frame_height / scale, frame_width / scale
    canvas = Canvas(top, left, scale, scale, height, width)
    small_canvas = Canvas(0 * top, 0 * left, small.shape[-2] / height, small.shape[-1] / width, height, width)
    degraded = record(add_weather(clean, depth, weather, canvas, scene=small), weather["camera"])
    degraded = (degraded * 255).round() / 255
    types = send((weather["intensity"] > 0).float(), clean.device)
    if "keep_haze" in raw:
        clean, types = add_haze_alone(clean, depth, weather["haze"], canvas), F.pad(types[:, 1:], (1, 0))
        overview = add_haze_alone(small, small_depth, weather["haze"], small_canvas)
    else:
        overview = add_weather(small, small_depth, weather, small_canvas, max(1, SHORT_SIDE // small.shape[-2]))
    # A frame without weather must come back as it is, compression and all.
    target = torch.lerp(degraded, expose(clean, weather["camera"]).clamp(0, 1), types.amax(1)[:, None, None, None])

    haze = Haze(*send(weather["haze"], clean.device).T)
    finished = {
        "lq": degraded,
        "gt": target,
        "overview": overview,
        "gt_overview": small,
        "depth_overview": haze_depth(weather["haze"], small_depth, small_canvas),
        "beta": haze.beta,
        "airlight": torch.stack([haze.red, haze.green, haze.blue], dim=1),
        "types": types,
        "labelled": torch.ones_like(haze.beta),
    }
    return {key: value.unflatten(0, leading) for key, value in finished.items()}
