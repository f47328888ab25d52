"""Keeps degraded pictures from being taken for clean ones, on which more weather would be drawn."""

import shlex
from contextlib import suppress
from pathlib import Path

from realweather.data.sources.clips import BUILTIN
from realweather.data.sources.pairs import Partners, StoredImage
from realweather.data.sources.store import on_disk, open_store
from realweather.media.files import is_image, is_video
from realweather.options.schema import Options, as_list
from realweather.utils.errors import RealWeatherError

PHOTO_PAIRS = "realweather train -opt photo_pairs_finetune --force_yml"
CLIP_PAIRS = "realweather train -opt clip_pairs_finetune --force_yml"
_DRAWING_WEATHER = ("AllWeatherDataset", "FilmedPhotosDataset", "HazyOverviewsDataset", "SEUDDataset")


def refuse_pairs_as_clean(options: Options) -> None:
    """`options` are a data set's."""
    if options["type"] not in _DRAWING_WEATHER or options.get("dataroot_lq"):
        return
    for root in as_list(options.get("dataroot_gt")):
        if root != BUILTIN and on_disk(root).is_dir() and (pair := _first_pair(root, options.get("io_backend"))):
            advice = "Name its two halves as dataroot_lq and dataroot_gt"
            if options["phase"] == "train":
                advice = f"To train on the pairs, run\n  {_command(root, *pair)}"
            raise RealWeatherError(
                f"dataroot_gt: expected clean pictures, but {root} holds pairs, such as "
                f"{pair[0].name} and {pair[1].name}. {advice}"
            )


def _first_pair(root: str, io_backend: Options | None) -> tuple[StoredImage, StoredImage] | None:
    store = open_store(root, io_backend)
    partners = Partners(
        [StoredImage(store, name) for name in store.names() if is_image(Path(name)) or is_video(Path(name))]
    )
    for degraded in partners.degraded:
        with suppress(RealWeatherError):
            return degraded, partners.of(degraded)
    return None


def _command(root: str, degraded: StoredImage, clean: StoredImage) -> str:
    depth = next(
        at for at, (one, other) in enumerate(zip(degraded.path.parts, clean.path.parts, strict=False)) if one != other
    )
    has_clip_folders = len(degraded.path.parts) > depth + 2
    if not has_clip_folders and not is_video(Path(degraded.name)):
        return f"{PHOTO_PAIRS} {shlex.quote(f'datasets:train:dataroot={root}')}"
    halves = {"lq": degraded, "gt": clean}
    keys = (f"datasets:train:dataroot_{key}={Path(root, *one.path.parts[: depth + 1])}" for key, one in halves.items())
    return f"{CLIP_PAIRS} {shlex.join(keys)}"
