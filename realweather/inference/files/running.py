"""Restoring a photo, a video, a folder of frames or a whole tree."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import torch
from rich.progress import Progress
from torch import Tensor

from realweather.inference.files.jobs import Job, Kind, plan_jobs, refuse_existing
from realweather.inference.files.pipeline import Pipeline
from realweather.inference.files.ranks import ALONE, Rank
from realweather.inference.streams import Stream
from realweather.media.video.timeline import WHOLE, Part
from realweather.utils.errors import RealWeatherError

logger = logging.getLogger(__name__)

DEFAULT_WEIGHTS: dict[Kind, str] = {"photo": "utilityir-lite", "video": "orcanet-lite"}


@dataclass
class Summary:
    """Photos, videos and folders of frames by what became of them; `ignored` are files that are neither.

    `damaged` has a line for each restored video that had lost something, which says what and where. `found`
    counts the photos and frames that were `judged`, and those with `haze` and with `particles`.
    """

    restored: list[Path] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)
    ignored: list[Path] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)
    found: Counter[str] = field(default_factory=Counter)

    def __str__(self) -> str:
        others = {"skipped as already done": self.skipped, "ignored as neither photo nor video": self.ignored}
        parts = (f"{len(paths)} {fate}" for fate, paths in others.items() if paths)
        damaged = f" ({len(self.damaged)} damaged)" * bool(self.damaged)
        counts = ", ".join([f"{len(self.restored)} restored{damaged}", *parts])
        return f"{counts}; {self.weather}" if self.found else counts

    @property
    def weather(self) -> str:
        """What was found and removed, in words."""
        total = self.found["judged"]
        names = {"haze": "haze", "particles": "rain, snow or drops"}
        parts = [
            name + f" in {self.found[key]} of {total} pictures" * (total > 1)
            for key, name in names.items()
            if self.found[key]
        ]
        return f"removed {', and '.join(parts)}" if parts else "found nothing to remove"

    def count(self, weather: dict[str, Tensor]) -> None:
        if "haze" in weather:
            self.found.update(["judged", *(key for key in ("haze", "particles") if weather[key])])


def restore_path(
    source: str | Path,
    output: str | Path,
    stream_for: Callable[[Kind], Stream],
    *,
    overwrite: bool = False,
    treat_as: Kind | None = None,
    side_by_side: str | Path | None = None,
    weather_file: str | Path | None = None,
    drop_tracks: bool = False,
    crf: int | None = None,
    fps: float = 25,
    start: str | float | None = None,
    duration: str | float | None = None,
    settings: str | None = None,
    rank: Rank = ALONE,
    progress: Progress | None = None,
) -> Summary:
    """Restore `source` to `output`; the options are those of `realweather restore`.

    `stream_for` is asked once for each kind of input that there is. In a folder, bad files are passed over, and
    named in one error once the rest is done. `settings` names the weights and all else that shapes a video's frames;
    an interrupted video is continued under the same `settings`, and never without any.
    """
    extras = (Path(path) if path else None for path in (side_by_side, weather_file))
    part = Part.parse(start, duration)
    plan = plan_jobs(Path(source), Path(output), next(extras), next(extras), treat_as)
    if part != WHOLE and (others := [job for job in plan.jobs if job.kind == "photo" or job.frames]):
        raise RealWeatherError(f"{others[0].source}: not a video file, which --start and --duration need")
    plan = rank.share_of(plan)
    summary, jobs, failures = Summary(ignored=plan.ignored), [], plan.failures
    finished: set[Path] = set()
    for job in plan.jobs:
        if not overwrite and plan.resumable:
            finished.update(filter(os.path.lexists, job.targets))
        elif not overwrite:
            refuse_existing(job.targets)
        if finished.issuperset(job.targets):
            summary.skipped.append(job.source)
        else:
            jobs.append(job)

    def damaged(report: str) -> None:
        logger.warning("%s", report)
        summary.damaged.append(report)

    # Bad weights end the run here, rather than failing once for every file.
    streams = {kind: stream_for(kind) for kind in sorted({job.kind for job in jobs})}
    progress = progress or Progress(disable=True)
    whole = progress.add_task("files", total=len(jobs), visible=len(jobs) > 1)
    options = finished, overwrite, drop_tracks, crf, fps, part, settings
    for job in jobs:
        try:
            with _frames_bar(progress, job, keep=len(jobs) == 1) as advance, _naming(job):
                Pipeline(streams[job.kind], advance, failures.append, damaged, summary.count, *options).run(job)
            summary.restored.append(job.source)
        except RealWeatherError as error:
            if not plan.resumable:
                raise
            failures.append(str(error))
        progress.advance(whole)
    if failures:
        raise RealWeatherError("\n  ".join([f"{summary}, {len(failures)} failed:", *failures]))
    return summary


@contextmanager
def _frames_bar(progress: Progress, job: Job, keep: bool) -> Iterator[Callable[..., None]]:
    """A bar for one job. It stays only after success, so that an error is all that a failure prints."""
    task = progress.add_task(job.source.name, total=len(job.frames) or (1 if job.kind == "photo" else None))
    progress.advance(task, 0)  # The rate counts from here, and not from the first burst of frames.
    done = 0

    def advance(total: int | None = None, completed: int | None = None) -> None:
        nonlocal done
        if completed is None:
            progress.update(task, completed=(done := done + 1))
        else:  # Frames from an earlier run do not count toward the speed.
            progress.reset(task, total=total, completed=(done := completed))
            progress.advance(task, 0)

    try:
        yield advance
    except BaseException:
        progress.remove_task(task)
        raise
    if keep:
        progress.update(task, total=done)  # The total was an estimate.
    else:
        progress.remove_task(task)


@contextmanager
def _naming(job: Job) -> Iterator[None]:
    """Make every failure of a job a RealWeatherError that names its file."""
    try:
        yield
    except (MemoryError, torch.OutOfMemoryError) as error:
        raise RealWeatherError(f"{job.source}: out of memory") from error
    except (RealWeatherError, OSError) as error:
        paths = (job.source, job.output, job.side_by_side, job.weather_file)
        if isinstance(error, RealWeatherError) and str(error).startswith(tuple(str(path) for path in paths if path)):
            raise
        raise RealWeatherError(f"{job.source}: {error}") from error
