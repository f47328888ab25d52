"""`python -m benchmarks.consistency WEIGHTS CLIP`: the promises of inference that only trained weights can show."""

import json
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import cv2
import numpy as np
import typer

from benchmarks.footprint import restore_footprint
from benchmarks.inputs import endless, tensors, weathered, write_images
from benchmarks.setting import Figures, rounded, size_name
from realweather import Restorer
from realweather.data.sources.clips import find_clips
from realweather.inference.memory import keep_freed_memory
from realweather.inference.tiles import smallest_side
from realweather.media.video.io import write_frames
from realweather.metrics.accumulator import MetricAccumulator, summarise
from realweather.metrics.protocols import protocol_named

RGB = protocol_named("rgb")
# A multiple of the usual windows and key intervals, so that two rounds of a loop differ only by their age.
LOOP = 48


@dataclass
class Trial:
    """Weights, and a clean clip (T, H, W, 3) to put weather on."""

    weights: str
    device: str
    clean: np.ndarray
    setting: int | str
    seed: int
    types: list[str] | None
    tile: int | None
    long: int
    folder: Path

    def restorer(self, **settings: Any) -> Restorer:
        return Restorer.load(self.weights, device=self.device, **settings)

    def weathered(self, clean: np.ndarray) -> np.ndarray:
        return weathered(clean, self.setting, self.seed, self.types)

    @cached_property
    def degraded(self) -> np.ndarray:
        return self.weathered(self.clean)

    @cached_property
    def restored(self) -> np.ndarray:
        return self.restorer()(self.degraded)


def tiles(trial: Trial) -> Figures:
    """Tiled against whole; the promise is 40 dB."""
    size, restorer = trial.clean.shape[1:3], trial.restorer()
    side = trial.tile or max(smallest_side(restorer.limits), max(size) // 2)
    window = restorer.plan(*size).keep
    restorer = trial.restorer(tile=side, window=window)
    tiling = restorer.plan(*size).tiling
    if tiling is None:
        raise typer.BadParameter(f"the clip fits in one tile of {side} pixels")
    whole = trial.restorer(tile=max(size), window=window)(trial.degraded)
    tiled = restorer(trial.degraded)
    count = len(tiling.rows) * len(tiling.columns)
    return {"tile": side, "tiles": count, **_agreement(tiled, whole, trial.clean)}


def borders(trial: Trial) -> Figures:
    """Frames on either side of a window's border, against the same frames in mid-window; the promise is 0.2 dB."""
    restorer, length = trial.restorer(), len(trial.clean)
    keep = restorer.plan(*trial.clean.shape[1:3]).keep
    starts = range(keep, length - restorer.limits.lookahead + 1, keep)
    chosen = sorted({time for start in starts for time in (start - 1, start) if time < length})
    if not chosen:
        raise typer.BadParameter(f"the clip ends within its first window of {keep} frames; raise --frames")
    at_border = _psnrs(trial.restorer(window=keep)(trial.degraded)[chosen], trial.clean[chosen])
    inside = _psnrs(trial.restorer(window=length)(trial.degraded)[chosen], trial.clean[chosen])
    losses = [middle - border for middle, border in zip(inside, at_border, strict=True)]
    return {"window": keep, "frames": len(chosen), "mean_loss_db": fmean(losses), "worst_loss_db": max(losses)}


def drift(trial: Trial) -> Figures:
    """A still scene under a loop of weather, in its second round and once past a third of `--long` frames."""
    still = _shrunk(trial.clean[:1], 192).repeat(LOOP, axis=0)
    stream = trial.restorer().stream(tensors(cycle(trial.weathered(still))))

    def next_round() -> np.ndarray:
        return np.stack([frame.image.permute(1, 2, 0).numpy() for frame in islice(stream, LOOP)])

    rounds = max(3, math.ceil(trial.long / 3 / LOOP))
    next_round()
    early = late = next_round()
    for _ in range(rounds - 2):
        late = next_round()
    return {"frames": rounds * LOOP, "size": size_name(still.shape[1:3]), **_agreement(late, early, still)}


def tuning(trial: Trial) -> Figures:
    """Tuned, and on a GPU compiled, against plain fp32; the promises are 45 dB and a score within 0.05 dB."""
    window = trial.restorer(tune=False).plan(*trial.clean.shape[1:3]).keep
    plain, tuned = (trial.restorer(tune=tune, compile_after=0, window=window) for tune in (False, True))
    return {"precision": str(tuned.dtype), **_agreement(tuned(trial.degraded), plain(trial.degraded), trial.clean)}


def video(trial: Trial) -> Figures:
    """What restoring the frames together gains over restoring each alone."""
    restorer, figures = trial.restorer(), {}
    alone = np.stack([restorer(frame) for frame in trial.degraded])
    for name, frames in [("input", trial.degraded), ("frame_by_frame", alone), ("video", trial.restored)]:
        scores = MetricAccumulator(RGB, is_clip=True)
        for frame, truth in zip(frames, trial.clean, strict=True):
            scores.add(frame, truth)
        figures[name] = summarise([scores])
    return {**figures, "gain_db": figures["video"]["psnr"] - figures["frame_by_frame"]["psnr"]}


def length(trial: Trial) -> Figures:
    """Peak memory on `--long` frames against a tenth as many; the promise is a ratio within 1.1."""
    clip = _shrunk(trial.degraded, 192)
    short, long = (_video_footprint(trial, clip, frames) for frames in (trial.long // 10, trial.long))
    return {"short": short, "long": long, "ratio": long["peak_gib"] / short["peak_gib"]}


def video_4k(trial: Trial) -> Figures:
    """The promise is 8 GB, in time linear in pixels."""
    clips = (_resized(trial.degraded[:12], size) for size in [(1080, 1920), (2160, 3840)])
    return {size_name(clip.shape[1:3]): _video_footprint(trial, clip, len(trial.clean)) for clip in clips}


def photo_48mp(trial: Trial) -> Figures:
    """The promise is 8 GB, in time linear in pixels."""
    figures = {}
    for size in [(3000, 4000), (6000, 8000)]:
        (source,) = write_images(trial.folder / size_name(size), _resized(trial.degraded[-1:], size)).iterdir()
        figures[size_name(size)] = _footprint(trial, source, math.prod(size))
    return figures


CHECKS: dict[str, Callable[[Trial], Figures]] = {
    check.__name__: check for check in (tiles, borders, drift, tuning, video, length, video_4k, photo_48mp)
}


def _video_footprint(trial: Trial, clip: np.ndarray, frames: int) -> Figures:
    size = size_name(clip.shape[1:3])
    source = trial.folder / f"{frames}x{size}.mp4"
    write_frames(source, islice(endless(clip), frames))
    return {"frames": frames, "size": size, **_footprint(trial, source, frames * clip[0, ..., 0].size)}


def _footprint(trial: Trial, source: Path, pixels: int) -> Figures:
    figures = restore_footprint(source, trial.weights, trial.device)
    return figures | {"seconds_per_megapixel": figures["seconds"] / (pixels / 1e6)}


def _agreement(frames: np.ndarray, reference: np.ndarray, truth: np.ndarray) -> Figures:
    agreement = _psnrs(frames, reference)
    return {
        "agreement_db": RGB.decibels(fmean(map(RGB.squared_error, frames, reference))),
        "worst_frame_db": min(agreement),
        "score_change_db": fmean(_psnrs(frames, truth)) - fmean(_psnrs(reference, truth)),
        "mean_level_change": float(frames.mean() - reference.mean()),
    }


def _psnrs(frames: Iterable[np.ndarray], references: Iterable[np.ndarray]) -> list[float]:
    return [RGB.psnr(frame, reference) for frame, reference in zip(frames, references, strict=True)]


def _resized(clip: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    method = cv2.INTER_AREA if size[0] < clip.shape[1] else cv2.INTER_CUBIC
    return np.stack([cv2.resize(frame, size[::-1], interpolation=method) for frame in clip])


def _shrunk(clip: np.ndarray, height: int) -> np.ndarray:
    """The checks that take thousands of frames run on small ones."""
    return (
        _resized(clip, (height, clip.shape[2] * height // clip.shape[1] // 2 * 2)) if clip.shape[1] > height else clip
    )


def main(
    weights: Annotated[str, typer.Argument(help="A name or a file.")],
    clip: Annotated[str, typer.Argument(help="A clean video, a folder of its frames, or `builtin`.")],
    only: Annotated[list[str] | None, typer.Option(help=f"May be repeated: {', '.join(CHECKS)}.")] = None,
    frames: Annotated[int, typer.Option(min=2, help="Use at most this many frames of the clip.")] = 24,
    setting: Annotated[str, typer.Option(help="The weather: SEUD setting 1 to 5, or `wide`.")] = "4",
    seed: int = 0,
    types: Annotated[list[str] | None, typer.Option("--type", help="Draw only this weather. May be repeated.")] = None,
    tile: Annotated[int | None, typer.Option(help="For `tiles`; by default, half the longer side.")] = None,
    long: Annotated[int, typer.Option(min=10, help="Frames of the long video; `drift` takes a third.")] = 3000,
    device: str = "auto",
) -> None:
    """Put weather on a clean clip, and measure how far tiles, windows, length and tuning change the result."""
    if unknown := set(only or ()) - set(CHECKS):
        raise typer.BadParameter(f"no check is called {min(unknown)}; the checks are {', '.join(CHECKS)}")
    keep_freed_memory()
    clean = np.stack(list(islice(find_clips(clip)[0], frames)))
    report = {"format_version": 1, "weights": weights, "frames": len(clean), "size": size_name(clean.shape[1:3])}
    with TemporaryDirectory(prefix="realweather-consistency-") as scratch:
        weather = int(setting) if setting.isdecimal() else setting
        trial = Trial(weights, device, clean, weather, seed, types, tile, long, Path(scratch))
        for name in only or CHECKS:
            report[name] = CHECKS[name](trial)
            typer.echo(f"{name}: {rounded(report[name])}", err=True)
    typer.echo(json.dumps(rounded(report), indent=2))


if __name__ == "__main__":
    typer.run(main)
