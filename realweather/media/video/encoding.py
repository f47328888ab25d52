"""Writing a video."""

import math
import struct
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from functools import partial
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.frame import PictureType

from realweather.media.files import Publish
from realweather.media.video.colour import corrected, painted
from realweather.media.video.containers import (
    DEFAULT_CRF,
    Container,
    add_video_stream,
    container_for,
    fit_to_container,
    muxer_options,
)
from realweather.media.video.decoding import Picture, VideoReader
from realweather.media.video.demuxing import ffmpeg_errors, open_container
from realweather.media.video.muxing import open_output
from realweather.media.video.style import VideoStyle
from realweather.media.video.tracks import Tracks
from realweather.utils.errors import RealWeatherError

_RECORD = struct.Struct("<qq?")  # Before an encoded frame: its time, its duration and whether it is a key frame.


@contextmanager
def create_video(
    path: Path,
    style: VideoStyle,
    crf: int | None,
    publish: Publish,
    origin: Fraction = Fraction(),
    tracks: Tracks | None = None,
) -> Iterator["VideoWriter"]:
    """The file appears at `path` only once the block has succeeded. The source's time `origin` becomes its zero."""
    container = container_for(path)
    style, _ = fit_to_container(style, container)
    options = muxer_options(style, container) | (tracks.muxer_options if tracks else {})
    with publish(path) as hidden, open_output(hidden, container, options, bool(tracks and tracks.tee)) as output:
        with _writing(path):
            stream = add_video_stream(output, style, container, DEFAULT_CRF if crf is None else crf)
            if tracks:
                tracks.add_to(output)
            output.start_encoding()
        writer = VideoWriter(path, output, stream, style, tracks, origin)
        try:
            yield writer
        except (KeyboardInterrupt, SystemExit):
            if writer.on_frame:  # What the encoder still holds need not be restored again.
                with suppress(RealWeatherError, OSError):
                    writer.flush()
            raise
        writer.finish()


@contextmanager
def create_copy(
    path: Path, video: VideoReader, drop_tracks: bool, crf: int | None, publish: Publish
) -> Iterator[tuple["VideoWriter", list[str]]]:
    """A video that is like the source in all but its pixels, and a description of each way in which it is not."""
    container = container_for(path)
    origin = origin_of(video, container)
    with open_container(video.path) as source:
        tracks = Tracks(video, source, container, origin)
        if tracks.unfit and not drop_tracks:
            suffix = tracks.fitting_suffix()
            raise RealWeatherError(
                f"{path}: a {path.suffix} file cannot hold {' or '.join(tracks.unfit)} of {video.path}; "
                f"{f'write a {suffix} file, or ' if suffix else ''}pass --drop-tracks"
            )
        lost = [*tracks.unfit, *tracks.not_kept, *video.not_kept, *fit_to_container(video.style, container)[1]]
        with create_video(path, video.style, crf, publish, origin, tracks) as writer:
            yield writer, lost


def origin_of(video: VideoReader, container: Container) -> Fraction:
    """The time in the source at which its copy begins."""
    if video.part.start > -math.inf or container.muxer == "avi":  # AVI would hold its first frame until its time.
        return video.first_time
    # A broadcast's clock may read anything. Other containers would begin with that long a blank, or hide frames.
    zero = min(Fraction(video.damage.zero), video.first_time)
    return zero if video.first_time < 0 or (zero >= 1 and container.muxer not in ("mpegts", "vob")) else Fraction()


_writing = partial(ffmpeg_errors, cause="cannot be written")


class VideoWriter:
    """`on_frame` is given each encoded frame, as a record that `replay` takes in a later run."""

    def __init__(
        self,
        path: Path,
        output: OutputContainer,
        stream: av.VideoStream,
        style: VideoStyle,
        tracks: Tracks | None,
        origin: Fraction,
    ) -> None:
        self._path, self._output, self._stream, self._style, self._tracks = path, output, stream, style, tracks
        self._origin = round(origin / style.time_base)
        self._last_pts: int | None = None
        self._times: deque[tuple[int, int]] = deque()
        self._last_tick: int | None = None
        self.on_frame: Callable[[bytes], None] | None = None

    def write(self, pixels: np.ndarray, source: Picture | None = None) -> None:
        """Append upright RGB (H, W, 3), at the time of the `source` or else one tick after the last."""
        style = self._style
        with _writing(self._path):
            if source is not None and source.pixels.shape == pixels.shape:
                frame = corrected(source.frame, source.style, source.pixels, pixels, style)
            else:
                frame = painted(pixels, style)
            frame.colorspace, frame.color_range = style.matrix, style.color_range
            frame.pict_type = PictureType.NONE  # Or the encoder copies the source's choice of key frames.
            self._set_time(frame, source.frame if source else None)
            self._encode(frame)

    def replay(self, record: bytes) -> None:
        """Append a frame that was encoded earlier. No frame refers to a later one, so `write` can follow any."""
        packet = av.Packet(record[_RECORD.size :])
        self._last_pts, duration, packet.is_keyframe = _RECORD.unpack_from(record)
        packet.stream = self._stream
        with _writing(self._path):
            self._mux(packet, self._last_pts or 0, duration)

    def flush(self) -> None:
        with _writing(self._path):
            self._encode(None)

    def finish(self) -> None:
        self.flush()
        with _writing(self._path):
            if self._tracks:
                self._tracks.copy_until(self._output, math.inf)
            self._output.close()

    def _set_time(self, frame: av.VideoFrame, source: av.VideoFrame | None) -> None:
        pts, duration = 0, 1
        if source is not None and source.pts is not None and source.time_base:
            scale = source.time_base / self._style.time_base
            pts, duration = round(source.pts * scale), max(1, round(source.duration * scale))
        self._last_pts = _after(self._last_pts, pts - self._origin)
        self._times.append((self._last_pts, duration))
        frame.time_base = clock = self._stream.codec_context.time_base
        frame.pts = self._last_tick = _after(self._last_tick, round(self._last_pts * self._style.time_base / clock))

    def _encode(self, frame: av.VideoFrame | None) -> None:
        # Encoders may round times and drop durations, and without the last duration MP4 hides the last frame.
        for packet in self._stream.encode(frame):
            pts, duration = self._times.popleft()
            if self.on_frame:
                self.on_frame(_RECORD.pack(pts, duration, packet.is_keyframe) + bytes(packet))
            self._mux(packet, pts, duration)

    def _mux(self, packet: av.Packet, pts: int, duration: int) -> None:
        packet.pts, packet.dts, packet.duration, packet.time_base = pts, pts, duration, self._style.time_base
        if self._tracks:
            self._tracks.copy_until(self._output, pts * self._style.time_base)
        self._output.mux(packet)


def _after(last: int | None, wanted: int) -> int:
    return wanted if last is None else max(wanted, last + 1)
