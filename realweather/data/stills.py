"""The clean pictures that the virtual camera films."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from realweather.data.sample_key import SampleKey
from realweather.data.sources.builtin import builtin_photos
from realweather.data.sources.clips import BUILTIN
from realweather.data.sources.store import Store, on_disk, open_store
from realweather.data.sources.video import VideoClip
from realweather.data.virtual_camera.scene import Still
from realweather.media.files import is_image, is_video
from realweather.options.schema import as_list
from realweather.utils.errors import RealWeatherError

# Larger photos are shrunk to this shorter side, which is about that of the footage that the weather is made for.
LONGEST_SHORT_SIDE = 720
SMALLEST_SIDE = 32
STILLS_FROM_A_VIDEO = 3


@dataclass(frozen=True)
class StillFile:
    """A built-in photo, a photo in a store, or one frame of a video file there."""

    store: Store | None
    name: str
    frame: int | None = None


def find_stills(roots: str | list[str], io_backend: dict[str, Any] | None) -> list[StillFile]:
    return [source for root in as_list(roots) for source in _stills_in(root, io_backend)]


def draw_stills(sources: list[StillFile], key: SampleKey, rng: np.random.Generator) -> tuple[Still, Still]:
    """A sample's own still, and a random one to cut its foregrounds from."""
    return _load(sources[key.index(len(sources))]), _load(sources[rng.integers(len(sources))])


def _stills_in(root: str, io_backend: dict[str, Any] | None) -> list[StillFile]:
    if root == BUILTIN:
        return [StillFile(None, name) for name in builtin_photos("train")]
    if not on_disk(root).exists():
        raise RealWeatherError(f"{root}: no such folder. Put clean photos there, or name another dataroot_gt.")
    store, sources = open_store(root, io_backend), []
    for name in store.names():
        if is_image(Path(name)):
            if min(store.image_size(name)) < SMALLEST_SIDE:
                raise RealWeatherError(f"{store.root / name}: under {SMALLEST_SIDE} pixels a side is too small to film")
            sources.append(StillFile(store, name))
        elif is_video(Path(name)):
            last = len(VideoClip(name, store.root / name)) - 1
            sources += [StillFile(store, name, int(frame)) for frame in np.linspace(0, last, STILLS_FROM_A_VIDEO)]
    if not sources:
        raise RealWeatherError(f"{root}: found no photos and no videos")
    return sources


@lru_cache(maxsize=2048)
def _load(source: StillFile) -> Still:
    if source.store is None:
        pixels = builtin_photos("train")[source.name]
    elif source.frame is None:
        pixels = source.store.image(source.name)
    else:
        pixels = VideoClip(source.name, source.store.root / source.name).read(source.frame, source.frame + 1)[0]
    if (factor := LONGEST_SHORT_SIDE / min(pixels.shape[:2])) < 1:
        pixels = cv2.resize(pixels, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    return Still.of(np.ascontiguousarray(pixels))
