"""Synthesis, scoring and start-up, which have no tuned and plain variants."""

import subprocess
import sys
from functools import partial

import torch

from benchmarks.inputs import THREE_WEATHERS, footage, write_images
from benchmarks.setting import Results, Setting, size_name
from realweather.cli.app import app
from realweather.synthesis import plan_weather, prior_depth, render


def synthesis(setting: Setting, size: tuple[int, int]) -> Results:
    """Three weathers at once on frames that are on the device, then the command, from JPEG to PNG."""
    batch, clip = setting.pick(16, 2, 2), footage(size, setting.pick(16, 8, 2))
    clean = torch.from_numpy(clip[:batch]).to(setting.device).permute(0, 3, 1, 2).contiguous() / 255
    depth, plan = prior_depth(clean), plan_weather(4, seed=0, frames=80, types=THREE_WEATHERS)
    # Types come and go; time the stretch in which the weakest of the three is strongest.
    weakest = torch.tensor([min(label["intensity"][name] for name in THREE_WEATHERS) for label in plan.labels()])
    start = int(weakest.unfold(0, batch, 1).amin(1).argmax())
    seconds = setting.median_seconds(lambda: render(clean, depth, plan.window(start, start + batch)))
    least = float(weakest[start : start + batch].min())
    yield "render", {"size": size_name(size), "frames_per_s": batch / seconds, "least_intensity": least}

    source = write_images(setting.folder / "clean", clip)
    options = ["--types", ",".join(THREE_WEATHERS), "--device", setting.device, "--overwrite"]
    seconds = setting.median_seconds(
        partial(_run, "synthesize", source, "-o", setting.folder / "set", *options), warm_up=0
    )
    yield "command", {"size": size_name(size), "frames_per_s": len(clip) / seconds}


def evaluate(setting: Setting, size: tuple[int, int]) -> Results:
    clip = footage(size, setting.pick(12, 12, 2))
    folders = [write_images(setting.folder / name, frames, ".png") for name, frames in [("a", clip // 2), ("b", clip)]]
    seconds = setting.median_seconds(partial(_run, "evaluate", *folders, "--json"), warm_up=0)
    yield "command", {"size": size_name(size), "frames_per_s": len(clip) / seconds}


def start_up(setting: Setting) -> Results:
    """Seconds in a new interpreter. BasicSR imports torchvision, so that is the floor."""
    photo = write_images(setting.folder / "photo", footage((64, 96), 1)) / "00000.jpg"
    restore = ["restore", photo, "-o", setting.folder / "restored.jpg", "--overwrite", "--device", setting.device]
    for name, arguments in [
        ("import torchvision", ["-c", "import torchvision"]),
        ("realweather --help", ["-m", "realweather", "--help"]),
        ("restore a small photo", ["-m", "realweather", *restore]),
    ]:
        command = partial(subprocess.run, [sys.executable, *arguments], check=True)  # type: ignore[misc]
        yield name, {"seconds": setting.median_seconds(command, warm_up=0)}


def _run(*arguments: object) -> None:
    app([str(argument) for argument in arguments], standalone_mode=False)
