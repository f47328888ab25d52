"""Figures that take further runs of the network on one frame."""

import cv2
import numpy as np
import torch
from mmcv import flow2rgb

from realweather.evaluation.loop import as_array
from realweather.inference.judging.haze import overview_of
from realweather.inference.restorer import Restorer
from realweather.metrics.protocols import Protocol
from realweather.reports.analysis.figures import Drawing
from realweather.reports.analysis.observing import Moment, shrunk
from realweather.reports.analysis.panels import Panel, lay_out
from realweather.reports.table import INPUT, Value
from realweather.utils.resampling import make_overview

LONGEST_SIDE = 640
GRID_SIDE = 128
"""The maps' CSV samples them on a grid of at most this side."""
_CHANNELS = {"depth": 1, "transmission": 1, "flow": 2}


def sweep(restorer: Restorer, moment: Moment, protocol: Protocol, setting: str, values: tuple[float, ...]) -> Drawing:
    """The frame restored alone, with each value of `strength` or `passes` (UtilityIR's Fig. 8 and 10)."""
    panels = []
    data: list[list[Value]] = [[setting.capitalize(), "PSNR"]]
    for value in values:
        options: dict = {setting: value}
        restored = as_array(Restorer(restorer.network, **options)(moment.pair.lq))
        psnr = protocol.psnr(restored, as_array(moment.pair.gt))
        panels.append(Panel(restored, (f"{setting.capitalize()}: {value:g}", f"{psnr:.2f} dB")))
        data.append([value, psnr])
    return Drawing(lay_out([panels]), data)


def internals(restorer: Restorer, moment: Moment) -> Drawing | None:
    """Whichever of depth, transmission and flow the network has."""
    if not (maps := _maps(restorer, moment)):
        return None
    frame = as_array(moment.pair.lq)
    size = shrunk(frame, LONGEST_SIDE).shape[1::-1]
    panels = [Panel(frame, (INPUT,))]
    for name, label in (("depth", ("Depth", "(1 is far)")), ("transmission", ("Transmission", "(1 is clear)"))):
        if name in maps:
            panels.append(Panel(cv2.resize(maps[name], size), label))
    if "flow" in maps:
        longest = f"up to {np.linalg.norm(maps['flow'], axis=2).max():.1f} pixels"
        panels.append(Panel(_flow_picture(cv2.resize(maps["flow"], size)), ("Flow to the frame before,", longest)))

    height, width = shrunk(frame, GRID_SIDE).shape[:2]
    y, x = (np.mgrid[:height, :width].reshape(2, -1) + 0.5) * [[frame.shape[0] / height], [frame.shape[1] / width]]
    sampled = [cv2.resize(values, (width, height)).reshape(height * width, -1) for values in maps.values()]
    names = [heading for name in maps for heading in (["flow x", "flow y"] if name == "flow" else [name])]
    rows = np.column_stack([x, y, *sampled]).round(4).tolist()
    return Drawing(lay_out([panels]), [["x", "y", *names], *rows])


@torch.inference_mode()
def _maps(restorer: Restorer, moment: Moment) -> dict[str, np.ndarray]:
    """Each is (h, w, C), and flow is in pixels of the frame. A user's network may give these names other shapes."""
    frames = torch.stack([frame for frame in (moment.pair.lq, moment.before) if frame is not None]) / 255
    # At a size that needs no padding, which the maps would cover too.
    share, multiple = min(1, LONGEST_SIDE / max(frames.shape[-2:])), restorer.limits.multiple
    height, width = (max(1, round(side * share / multiple)) * multiple for side in frames.shape[-2:])
    frames_seen = make_overview(frames, (height, width)).to(restorer.device)
    restoration = restorer.network.restore(frames_seen[None])
    found = dict(restoration.internals)
    if restorer.estimator:
        cleared = restoration.frames[0, :1].clamp(0, 1)  # Haze is judged once the particles are gone.
        thickness, _ = restorer.estimator.haze(overview_of(cleared[0])).maps(cleared)
        found["transmission"] = torch.exp(-thickness)[None]
    maps = {
        name: as_array(found[name][0, 0].float().nan_to_num(0, 0, 0).cpu())
        for name, channels in _CHANNELS.items()
        if name in found and found[name].ndim == 5 and found[name].shape[2] == channels and found[name].numel()
    }
    if (flow := maps.pop("flow", None)) is not None and moment.before is not None:
        maps["flow"] = flow * np.divide(frames.shape[-2:], flow.shape[:2])[::-1]
    return maps


def _flow_picture(flow: np.ndarray) -> np.ndarray:
    """Middlebury's colours, with their wheel in a corner."""
    picture = flow2rgb(flow)
    side = min(picture.shape[:2]) // 4 + 1
    directions = np.dstack(np.meshgrid(*[np.linspace(-1, 1, side)] * 2))
    radii = np.linalg.norm(directions, axis=2, keepdims=True)
    wheel = flow2rgb(directions * (radii <= 1)) * (radii < 0.94)
    picture[-side:, -side:] = np.where(radii <= 1, wheel, picture[-side:, -side:])
    return (255 * picture.clip(0, 1)).round().astype(np.uint8)
