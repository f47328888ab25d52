"""Generated inputs: filmed built-in photos, and networks with random weights."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
import torch
from basicsr.archs import build_network

from realweather.data.sources.builtin import builtin_clips
from realweather.inference.weights.formats import checkpoint_contents
from realweather.options.loader import find_recipe, read_recipe
from realweather.synthesis import plan_weather, prior_depth, render

THREE_WEATHERS = ("haze", "rain", "snow")


def footage(size: tuple[int, int], frames: int = 8) -> np.ndarray:
    """A clip (T, H, W, 3) with grain, without which enlarged photos would be unfairly quick to encode and decode."""
    clip = builtin_clips("val", frames, size)["motorcycle"]
    grain = np.random.default_rng(0).integers(0, 6, (size[0] + frames, size[1], 3), dtype=np.uint8)
    return np.stack([cv2.add(frame, grain[time : time + size[0]]) for time, frame in enumerate(clip)])


def weathered(clean: np.ndarray, setting: int | str, seed: int, types: Sequence[str] | None) -> np.ndarray:
    plan, frames = plan_weather(setting, seed=seed, frames=len(clean), types=types), []
    for time, pixels in enumerate(tensors(clean)):
        frame = pixels[None] / 255
        frames.append(render(frame, prior_depth(frame), plan.window(time, time + 1))[0].mul(255).round().byte())
    return np.stack([frame.permute(1, 2, 0).numpy() for frame in frames])


def endless(clip: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """The clip played forwards and backwards for ever, so that it has no cut."""
    frames = list(clip)
    return cycle([*frames, *frames[-2:0:-1]])


def tensors(frames: Iterable[np.ndarray]) -> Iterator[torch.Tensor]:
    return (torch.from_numpy(frame).permute(2, 0, 1) for frame in frames)


def write_images(folder: Path, frames: Iterable[np.ndarray], suffix: str = ".jpg") -> Path:
    folder.mkdir(parents=True)
    for index, frame in enumerate(frames):
        cv2.imwrite(str(folder / f"{index:05}{suffix}"), cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
    return folder


def random_weights(recipe: str, folder: Path) -> Path:
    """A checkpoint of the recipe's network. Its speed does not depend on what it has learnt."""
    options, path = read_recipe(find_recipe(recipe))["network_g"], folder / f"{recipe}.pth"
    torch.manual_seed(0)
    torch.save(checkpoint_contents(options, build_network(options).state_dict()), path)
    return path
