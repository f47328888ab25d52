"""Training steps through the launcher and BasicSR's loop, with real data loading."""

import gc
import json
import os
import time
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch

from benchmarks.inputs import footage, write_images
from benchmarks.setting import Figures, Results, Setting, size_name
from realweather.data.generate.lmdb_packing import pack
from realweather.host.launch import train
from realweather.models.base import WeatherModel

Options = dict[str, Any]


def orcanet(setting: Setting) -> Results:
    size = setting.pick((1080, 1920), (1080, 1920), (64, 96))
    frames, crop = setting.pick((12, 256), (3, 128), (2, 32))
    root, clip = setting.folder / "clips", footage(size, 16)
    for name in ("first", "second"):
        write_images(root / "gt" / name, clip)
        write_images(root / "lq" / name, clip // 2 + 100)
    database = _packed(root)
    sources = {
        "weather on the fly": {"dataroot_gt": str(root / "gt")},
        "JPEG pairs": {"dataroot_gt": str(root / "gt"), "dataroot_lq": str(root / "lq")},
        "LMDB": {"dataroot_gt": str(database / "gt"), "dataroot_lq": str(database / "lq")},
    }
    network: Options = {"depth_weights": None, "flow_weights": None}
    if setting.scale == "quick":
        network["overview_size"] = [28, 28]
    changes = {"extends": "orcanet_seud", "network_g": network, "train": {"flow_frozen_until": 0}}
    data = {"num_frame": frames, "gt_size": crop, "depth_model": None, "validation_share": None}
    for name, figures in _compare(setting, changes, sources, data):
        yield name, {"batch": f"1x{frames}x{crop}x{crop}", "files": size_name(size), **figures}


def utilityir(setting: Setting) -> Results:
    size, crop = setting.pick((480, 720), (480, 720), (64, 96)), setting.pick(256, 96, 32)
    root, photos = setting.folder / "photos", footage(size)
    for weather in ("rain", "snow", "raindrop"):
        write_images(root / weather / "gt", photos)
        write_images(root / weather / "input", photos // 2 + 100)
    sources: dict[str, Options] = {
        "JPEG pairs": {"dataroot": str(root)},
        "LMDB": {"dataroot": str(_packed(root))},
        "weather on the fly": {"dataroot": None, "dataroot_gt": str(root / "rain/gt")},
    }
    changes = {"extends": "utilityir_allweather", "train": {"perceptual_opt": {"weights": None}}}
    for name, figures in _compare(
        setting, changes, sources, {"gt_size": crop, "batch_size_per_gpu": 2, "held_out": []}
    ):
        yield name, {"batch": f"4x{crop}x{crop}", "files": size_name(size), **figures}


def lite(setting: Setting, recipe: str) -> Results:
    """A bundled network's recipe as it stands, on the built-in photos."""
    for variant in setting.variants():
        changes = {"extends": recipe, "datasets": {"train": {"dataroot_gt": "builtin"}}}
        yield variant, _time_steps(setting, changes, variant, compiles=False)


def _packed(root: Path) -> Path:
    pack(root, root.with_suffix(".lmdb"), overwrite=False)
    return root.with_suffix(".lmdb")


def _compare(setting: Setting, changes: Options, sources: dict[str, Options], data: Options) -> Results:
    """Every variant on the first source. The others show the wait for data, which matters at the tuned speed."""
    first, *others = sources
    runs = [(variant, first) for variant in setting.variants(graph=setting.gpu)]
    runs[2:2] = [("tuned", source) for source in others if not setting.priming]
    data = {**data, "num_worker_per_gpu": min(6, max(1, (os.cpu_count() or 1) // 2))}
    for variant, source in runs:
        recipe = {**changes, "datasets": {"train": data | sources[source]}}
        yield f"{variant}, {source}", _time_steps(setting, recipe, variant, compiles=setting.gpu)


class _EnoughError(Exception):
    """Ends a run before it saves or validates."""


@dataclass
class _Timeline:
    """Marks on the device's own clock, so that waiting for data counts only while the device is idle."""

    gpu: bool
    marks: list[Any] = field(default_factory=list)

    def mark(self) -> None:
        if self.gpu:
            self.marks.append(torch.cuda.Event(enable_timing=True))
            self.marks[-1].record()
        else:
            self.marks.append(time.perf_counter())

    def milliseconds(self) -> list[float]:
        """From each mark to the next."""
        if self.gpu:
            torch.cuda.synchronize()
        return [start.elapsed_time(end) if self.gpu else 1000 * (end - start) for start, end in pairwise(self.marks)]


def _time_steps(setting: Setting, changes: Options, variant: str, *, compiles: bool) -> Figures:
    tuned = variant != "plain"
    # Long enough to use up the batches that the workers prepared while the first steps compiled.
    warm_up, steps = setting.pick((15, 25) if tuned else (2, 4), (2, 4), (1, 1))
    last = 2 if setting.priming else warm_up + steps
    timeline, feed, optimize = _Timeline(setting.gpu), WeatherModel.feed_data, WeatherModel.optimize_parameters

    def timed_feed(model: WeatherModel, batch: Options) -> None:
        timeline.mark()
        feed(model, batch)

    def timed_optimize(model: WeatherModel, iteration: int) -> None:
        optimize(model, iteration)
        timeline.mark()
        if iteration == last:
            raise _EnoughError

    speed = {"tuned": tuned, "compile": tuned and compiles, "cuda_graph": variant == "graph"}
    recipe = setting.folder / f"run{time.monotonic_ns()}.yml"
    fixed = {"num_gpu": int(setting.gpu), "speed": speed, "val": None, "logger": {"use_tb_logger": False}}
    recipe.write_text(json.dumps(changes | fixed))
    with patch.multiple(WeatherModel, feed_data=timed_feed, optimize_parameters=timed_optimize), suppress(_EnoughError):
        train(["-opt", str(recipe)], setting.folder)
    spans = timeline.milliseconds()[-2 * steps :]  # A wait, then a step, and so on.
    gc.collect()
    return {
        "step_ms": sum(spans) / steps,
        "data_wait_share": sum(spans[::2]) / sum(spans),
        "compiled": speed["compile"],
        **setting.take_peak(),
    }
