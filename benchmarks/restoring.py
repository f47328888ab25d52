"""`Restorer` on frames in memory, and from file to file."""

import time
from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np

from benchmarks.inputs import THREE_WEATHERS, endless, footage, random_weights, tensors, weathered
from benchmarks.setting import Figures, Results, Setting, size_name
from realweather import Restorer
from realweather.inference.memory import keep_freed_memory
from realweather.media.video.io import read_frames, write_frames


def video(setting: Setting, recipe: str, size: tuple[int, int], *, compiles: bool, graph: bool = False) -> Results:
    """A long video in its steady state, lookahead and transfers counted; then the same through the codecs."""
    clip = weathered(footage(size), 3, 0, THREE_WEATHERS)
    for variant, restorer in _restorers(setting, recipe, compiles, graph):
        plan = restorer.plan(*size)
        rate = _stream_rate(setting, restorer, clip, plan.keep)
        figures = {"size": size_name(size), "frames_per_s": rate, "window": plan.keep, "tiled": bool(plan.tiling)}
        yield variant, figures | setting.take_peak()
        if variant == "tuned" and not setting.priming:
            windows = max(1, round(3 * setting.seconds * min(rate, 100) / plan.keep))
            frames = windows * plan.keep + restorer.limits.lookahead
            yield "tuned, file to file", _file_to_file(setting, restorer, clip, frames, rate) | setting.take_peak()


def photo(setting: Setting, recipe: str, size: tuple[int, int], *, compiles: bool, graph: bool = False) -> Results:
    """One photo, from an array to an array."""
    image = weathered(footage(size, 1), 3, 0, THREE_WEATHERS)[0]
    for variant, restorer in _restorers(setting, recipe, compiles, graph):
        seconds = setting.median_seconds(partial(restorer, image), warm_up=3 if setting.gpu else 1)
        yield variant, {"size": size_name(size), "ms": 1000 * seconds, **setting.take_peak()}


def _restorers(setting: Setting, recipe: str, compiles: bool, graph: bool) -> Iterator[tuple[str, Restorer]]:
    weights = recipe.replace("_", "-") if recipe.endswith("_lite") else random_weights(recipe, setting.folder)
    for variant in ["graph"] if graph else setting.variants():
        if variant != "plain":
            keep_freed_memory()  # As `realweather restore` does.
        restorer = Restorer.load(
            weights,
            device=setting.device,
            tune=variant != "plain",
            compile_after=0 if compiles else None,
            cuda_graphs=variant == "graph",
            # Rows prime side by side, and must choose the same windows then as they do alone.
            memory=22 if setting.gpu and compiles else None,
            window=2 if setting.scale == "quick" else None,
        )
        yield variant, restorer


def _stream_rate(setting: Setting, restorer: Restorer, clip: np.ndarray, keep: int) -> float:
    stream = restorer.stream(tensors(endless(clip)))

    def window() -> None:
        deque(islice(stream, keep), maxlen=0)

    # The first window has no state, and so compiles apart from the rest. The judging of haze reads well ahead.
    if setting.gpu or restorer.estimator:
        window()
        window()
    else:
        restorer(clip[0])
    frames, start = 0, time.perf_counter()
    while not frames or time.perf_counter() - start < setting.seconds:
        window()
        frames += keep
    return frames / (time.perf_counter() - start)


def _file_to_file(setting: Setting, restorer: Restorer, clip: np.ndarray, frames: int, network: float) -> Figures:
    source, output = setting.folder / "source.mp4", setting.folder / "restored.mp4"
    rates = {}
    for name, work in [
        ("encoder", lambda: write_frames(source, islice(endless(clip), frames))),
        ("decoder", lambda: deque(read_frames(source), maxlen=0)),
        ("whole", lambda: restorer(source, output)),
    ]:
        start = time.perf_counter()
        work()
        rates[name] = frames / (time.perf_counter() - start)
    return {
        "frames": frames,
        "frames_per_s": rates["whole"],
        "decoder_frames_per_s": rates["decoder"],
        "encoder_frames_per_s": rates["encoder"],
        "share_of_slowest": rates["whole"] / min(network, rates["decoder"], rates["encoder"]),
    }
