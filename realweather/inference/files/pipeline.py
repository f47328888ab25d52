"""Running one job: decoding, the network and encoding, each in its own thread."""

import json
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import cv2
import numpy as np
import torch

from realweather.inference.files.jobs import Job, refuse_existing
from realweather.inference.files.resuming import Workspace, workspace
from realweather.inference.files.weather_file import readable, weather_writer
from realweather.inference.streams import Stream, with_results
from realweather.media.files import Publish, atomic_output
from realweather.media.photo.io import Photo, fit_to_format, open_photo, photo_format, read_photo, write_photo
from realweather.media.video.io import frame_writer
from realweather.media.video.timeline import Part
from realweather.utils.errors import RealWeatherError
from realweather.utils.threads import computed_ahead, read_ahead, write_behind

if TYPE_CHECKING:
    from realweather.media.video.decoding import Picture, VideoReader
    from realweather.media.video.encoding import VideoWriter

logger = logging.getLogger(__name__)
Item = TypeVar("Item")

# The network takes and gives frames a window at a time; a queue of that order keeps the codecs busy meanwhile.
_QUEUED_FRAMES = 32
_QUEUED_PIXELS = 40_000_000
_IMAGE_THREADS = min(8, os.cpu_count() or 1)


@dataclass(frozen=True)
class Pipeline:
    """What the jobs of one run share.

    Attributes:
        advance: Called with no argument for each frame done, and with `total=` and `completed=` as a video begins.
        fail: Told of a bad frame in a folder, which does not stop the others.
        damaged: Told what a video that was restored had lost.
        found: Told the weather of each frame that is written.
        finished: Outputs that were there when the run began, and are not written again.
    """

    stream: Stream
    advance: Callable[..., None]
    fail: Callable[[str], None]
    damaged: Callable[[str], None]
    found: Callable[[dict[str, Any]], None]
    finished: set[Path]
    overwrite: bool
    drop_tracks: bool
    crf: int | None
    fps: float
    part: Part
    settings: str | None

    def run(self, job: Job) -> None:
        if job.frames:
            self._restore_frames(job)
        elif job.kind == "photo":
            self._restore_photo(job)
        else:
            self._restore_video(job)

    def _restore_photo(self, job: Job) -> None:
        output, side_by_side = self._wanted(job.output), self._wanted(job.side_by_side)
        for path in filter(None, (output, side_by_side)):
            photo_format(path)
        photo = read_photo(job.source)
        if output:
            _announce_losses(output, fit_to_format(photo, output)[1])
        with weather_writer(self._wanted(job.weather_file), job.source, self._publish(job)) as record:
            for _, pixels, weather in self._restored([photo], lambda photo: photo.pixels):
                self._write_photos(photo, pixels, output, side_by_side)
                record(weather)

    def _restore_frames(self, job: Job) -> None:
        with ExitStack() as stack:
            record = stack.enter_context(weather_writer(self._wanted(job.weather_file), job.source, self._publish(job)))
            write = self._video_sink(job, stack) if job.joined else self._folder_sink(job)
            depth = _queue_depth(_frame_pixels(job.frames))
            submit = stack.enter_context(write_behind(depth, 1 if job.joined else _IMAGE_THREADS))
            reads = (partial(self._read_frame, job, path) for path in job.frames)
            frames = filter(None, stack.enter_context(computed_ahead(reads, depth, _IMAGE_THREADS)))
            # A change of size starts a new clip.
            for _, clip in groupby(frames, lambda frame: (frame[1].pixels.shape, frame[1].pixels.dtype)):
                for (path, photo), pixels, weather in self._restored(clip, lambda frame: frame[1].pixels):
                    submit(write, path.name, photo, pixels)
                    record({"file": path.name, **weather})

    def _read_frame(self, job: Job, path: Path) -> tuple[Path, Photo] | None:
        try:
            return path, read_photo(path)
        except RealWeatherError as error:
            if job.joined:  # The gap would not show in a video.
                raise
            self.fail(str(error))
            return None

    def _folder_sink(self, job: Job) -> Callable[[str, Photo, np.ndarray], None]:
        def write(name: str, photo: Photo, pixels: np.ndarray) -> None:
            paths = (self._wanted(folder and folder / name) for folder in (job.output, job.side_by_side))
            self._write_photos(photo, pixels, *paths)

        return write

    def _video_sink(self, job: Job, stack: ExitStack) -> Callable[[str, Photo, np.ndarray], None]:
        main, both = (
            path and stack.enter_context(frame_writer(path, self.fps, self.crf, self.overwrite))
            for path in (job.output, job.side_by_side)
        )

        def write(name: str, photo: Photo, pixels: np.ndarray) -> None:
            if main:
                main(pixels)
            if both:
                both(np.hstack([photo.pixels, pixels]))

        return write

    def _restore_video(self, job: Job) -> None:
        from realweather.media.video.decoding import open_video

        output, side_by_side, weather_file = map(self._wanted, (job.output, job.side_by_side, job.weather_file))
        job = replace(job, output=output, side_by_side=side_by_side, weather_file=weather_file)
        with open_video(job.source, self.part, strict=False) as video:
            with workspace(job.targets, self._fingerprint(job)) as space:
                if not self.overwrite:
                    refuse_existing(job.targets)  # Before hours of work, rather than after.
                if space.started_over:
                    logger.warning("%s: starts over, as the input or the settings have changed", job.targets[0])
                try:
                    self._write_video(job, video, space)
                except (KeyboardInterrupt, SystemExit):
                    if space.frames_done:
                        logger.warning(
                            "%s: the same command continues after frame %d", job.targets[0], space.frames_done
                        )
                    raise
            if report := video.damage.report():
                self.damaged(report)

    def _fingerprint(self, job: Job) -> str | None:
        """All that must be the same for an interrupted video to be continued."""
        import av

        status = job.source.stat()
        source = job.source.resolve(), status.st_size, status.st_mtime_ns
        return self.settings and repr((source, self.settings, self.part, self.crf, av.library_versions))

    def _write_video(self, job: Job, video: "VideoReader", space: Workspace) -> None:
        def write(picture: "Picture", pixels: np.ndarray) -> None:
            if job.side_by_side:
                writers[job.side_by_side].write(np.hstack([picture.pixels, pixels]), picture)
            if job.output:
                writers[job.output].write(pixels, picture)

        with ExitStack() as stack:
            record = stack.enter_context(weather_writer(job.weather_file, job.source, self._publish(job, space)))
            writers = self._video_writers(job, video, space, stack)
            done = space.frames_done
            self.advance(total=video.expected_frames, completed=done)
            if done:
                logger.warning("%s: continues after frame %d", job.targets[0], done)
            for path, journal in space.journals.items():
                for entry in journal.rewind_to(done):
                    writers[path].replay(entry) if path in writers else record(json.loads(entry))
                if path in writers:
                    writers[path].on_frame = journal.append
            for _ in range(done):  # Decoded again, since only that gives the same times and the same report.
                video.skip_frame()

            depth = _queue_depth(video.style.width * video.style.height)
            submit = stack.enter_context(write_behind(depth))
            lead_in = video.lead_in
            pictures = stack.enter_context(read_ahead(video.pictures(), depth))
            for picture, pixels, weather in self._restored(pictures, lambda picture: picture.pixels, lead_in):
                weather = {"time": round(picture.frame.time or 0.0, 6), **readable(weather)}
                record(weather)
                if job.weather_file in space.journals:
                    space.journals[job.weather_file].append(json.dumps(weather).encode())
                submit(write, picture, pixels)

    def _video_writers(
        self, job: Job, video: "VideoReader", space: Workspace, stack: ExitStack
    ) -> dict[Path, "VideoWriter"]:
        from realweather.media.video.containers import container_for
        from realweather.media.video.encoding import create_copy, create_video, origin_of

        writers, publish = {}, self._publish(job, space)
        if path := job.side_by_side:
            upright = video.style.stored_upright()
            style = replace(upright, width=2 * upright.width, field_order=None)
            origin = origin_of(video, container_for(path))
            writers[path] = stack.enter_context(create_video(path, style, self.crf, publish, origin))
        if path := job.output:
            writers[path], lost = stack.enter_context(create_copy(path, video, self.drop_tracks, self.crf, publish))
            _announce_losses(path, lost)
        return writers

    def _publish(self, job: Job, space: Workspace | None = None) -> Publish:
        def publish(path: Path) -> AbstractContextManager[Path]:
            # In the workspace, the next run clears away what a killed one leaves.
            folder = space.folder if space and path.parent == space.folder.parent else None
            return atomic_output(path, durable=job.kind == "video", overwrite=self.overwrite, folder=folder)

        return publish

    def _restored(
        self, items: Iterable[Item], pixels_of: Callable[[Item], np.ndarray], lead_in: int = 0
    ) -> Iterator[tuple[Item, np.ndarray, dict[str, Any]]]:
        """Each item with its restored pixels (H, W, 3) and its weather, but for the first `lead_in`."""

        def image_of(item: Item) -> torch.Tensor:
            return torch.from_numpy(pixels_of(item)).permute(2, 0, 1)

        for item, restored in islice(with_results(self.stream, items, image_of), lead_in, None):
            self.found(restored.weather)
            yield item, _interleaved(restored.image), restored.weather
            self.advance()

    def _write_photos(self, photo: Photo, pixels: np.ndarray, output: Path | None, side_by_side: Path | None) -> None:
        restored = replace(photo, pixels=pixels)
        if side_by_side:
            write_photo(side_by_side, photo.beside(restored), self.overwrite)
        if output:
            write_photo(output, restored, self.overwrite)

    def _wanted(self, path: Path | None) -> Path | None:
        return path if path and path not in self.finished else None


def _queue_depth(frame_pixels: int) -> int:
    return min(_QUEUED_FRAMES, max(2, _QUEUED_PIXELS // max(1, frame_pixels)))


def _frame_pixels(frames: Iterable[Path]) -> int:
    for path in frames:
        with suppress(RealWeatherError), open_photo(path) as image:
            return image.width * image.height
    return 0


def _interleaved(image: torch.Tensor) -> np.ndarray:
    """(3, H, W) as a contiguous (H, W, 3). OpenCV interleaves planes many times faster than NumPy or torch."""
    return cv2.merge(list(image.numpy())) if image.is_contiguous() else image.permute(1, 2, 0).contiguous().numpy()


def _announce_losses(output: Path, lost: list[str]) -> None:
    if lost:
        logger.warning("%s: will not keep %s", output, "; ".join(lost))
