"""Reading a video's pictures."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain, pairwise, takewhile
from pathlib import Path

import av
import numpy as np
from av.codec.context import Flags
from av.container import InputContainer
from av.stream import Disposition

from realweather.media.limits import MAX_PIXELS, check_pixels
from realweather.media.video.colour import to_rgb
from realweather.media.video.crop import read_crop
from realweather.media.video.damage import Damage, Loss
from realweather.media.video.demuxing import Demuxer, as_fraction, ffmpeg_errors, time_of
from realweather.media.video.style import VideoStyle, side_data, style_of_frame
from realweather.media.video.timeline import WHOLE, Part, Seconds, clock_time, in_order
from realweather.utils.errors import RealWeatherError

_UNCOPIED_SIDE_DATA = {
    "DOVI_RPU_BUFFER": "the Dolby Vision layer",
    "DYNAMIC_HDR_PLUS": "the HDR10+ metadata",
    "SPHERICAL": "the 360° projection tag",
    "ICC_PROFILE": "the ICC profile",
}
# Tags that describe the old encoding.
_STALE_TAGS = ("encoder", "duration", "bps", "number_of_", "_statistics_", "vendor_id", "alpha_mode")
_LEAD_IN_FRAMES = 30
_MAX_HELD_PACKETS = 2000


@dataclass(eq=False)
class Picture:
    """`pixels` is upright RGB (H, W, 3), uint8 or uint16. `frame` has its own samples, time and captions."""

    pixels: np.ndarray
    frame: av.VideoFrame
    style: VideoStyle


@contextmanager
def open_video(path: Path, part: Part = WHOLE, *, strict: bool = True) -> Iterator["VideoReader"]:
    """Damage is an error if `strict`. Otherwise every frame that decodes is given, and `damage` tells of the rest."""
    demuxer = Demuxer(path, part, strict=strict)
    with demuxer.container:
        yield VideoReader(demuxer, part)


class VideoReader:
    """The main video track of a file.

    Attributes:
        part: What was asked for, on the file's own clock.
        first_time: That of the part's first frame.
        expected_frames: Exact where the container counts them, else an estimate or None.
        not_kept: What the pictures have that an encoder cannot be given.
    """

    def __init__(self, demuxer: Demuxer, part: Part) -> None:
        path, container = demuxer.path, demuxer.container
        self.path, self.stream = path, main_stream(path, container)
        # Frame threads lose the last frames of a cut file, and older codecs' slice threads hide damage.
        is_safe = self.stream.codec_context.codec.intra_only or self.stream.name in ("hevc", "vp9", "libdav1d")
        self.stream.codec_context.thread_type = "SLICE" if is_safe else "NONE"
        self.damage = demuxer.damage
        self.part = own_part = self.damage.part
        packets = _from_key_frames(demuxer.packets(self.stream), own_part.start - 1)
        packets = _expected(packets, self.stream, self.damage)
        frames = _timed(decode(packets, self.stream, self.damage), self.stream, self.damage)
        self._frames: Iterator[av.VideoFrame] = takewhile(lambda frame: _time(frame) < own_part.end, frames)
        self._passed: deque[av.VideoFrame] = deque(maxlen=_LEAD_IN_FRAMES)
        first = self._first_frame(part)
        self._frames, self.first_time = chain([first], self._frames), _time(first)

        self.style = replace(_style_of(self.stream, first), crop=read_crop(container, self.stream))
        self.not_kept = [name for key, name in _UNCOPIED_SIDE_DATA.items() if key in side_data(first)]
        # WebM keeps its transparency beside the pictures, and says so in a tag.
        has_alpha = any(key.lower() == "alpha_mode" and value != "0" for key, value in self.stream.metadata.items())
        self.not_kept += ["the transparency"] * (has_alpha or any(plane.is_alpha for plane in first.format.components))
        length = min(part.end, (container.duration or 0) / av.time_base or part.end) - max(0, part.start)
        estimate = round(length * self.style.rate) if 0 < length < 10**9 else None
        self.expected_frames = (part == WHOLE and self.stream.frames) or estimate

    def skip_frame(self) -> None:
        self._passed.append(next(self._frames))

    def pictures(self) -> Iterator[Picture]:
        """The first `lead_in` of them come before the part, or were skipped: a network learns the weather from them."""
        while self._passed:
            yield self._picture(self._passed.popleft())
        yield from map(self._picture, self._frames)

    @property
    def lead_in(self) -> int:
        return len(self._passed)

    def _picture(self, frame: av.VideoFrame) -> Picture:
        with ffmpeg_errors(self.path):
            return Picture(to_rgb(frame, self.style), frame, self.style)

    def _first_frame(self, part: Part) -> av.VideoFrame:
        for frame in self._frames:
            if _time(frame) >= self.part.start:
                return frame
            self._passed.append(frame)
        if part == WHOLE or not self._passed:
            raise RealWeatherError(f"{self.path}: has no frames that can be decoded")
        last = clock_time(_time(self._passed[-1]) - self.damage.zero)
        raise RealWeatherError(
            f"{self.path}: has no frames in the part from {clock_time(part.start)}; the last before it is at {last}"
        )


def main_stream(path: Path, container: InputContainer) -> av.VideoStream:
    """The first video track that is no cover picture."""
    streams = [stream for stream in container.streams.video if Disposition.attached_pic not in stream.disposition]
    if not streams or streams[0].codec_context is None:
        raise RealWeatherError(f"{path}: has no video track that can be decoded")
    codec = streams[0].codec_context
    check_pixels(path, codec.width, codec.height)
    codec.options["max_pixels"] = str(2 * MAX_PIXELS)  # For later sizes, with their padding.
    return streams[0]


# None of these is a method: a generator that held its reader would keep the decoder's threads until a garbage
# collection, and a forked process hangs when it collects those.
def decode(packets: Iterable[av.Packet], stream: av.VideoStream, damage: Damage) -> Iterator[av.VideoFrame]:
    if not damage.strict:
        stream.codec_context.flags |= Flags.output_corrupt  # Or HEVC drops all frames up to the next key frame.
    now: Seconds = damage.zero
    for packet in chain(packets, [None]):
        now = (packet is not None and time_of(packet)) or now
        try:
            frames = stream.decode(packet)
        except av.FFmpegError:
            damage.note(Loss.DATA, now)
            continue
        for frame in frames:
            frame.time_base = stream.time_base
            if frame.is_corrupt:
                damage.note(Loss.FLAWED, now if frame.pts is None else _time(frame))
            yield frame


def _from_key_frames(packets: Iterator[av.Packet], start: Seconds) -> Iterator[av.Packet]:
    """Leave out what comes before the last two key frames up to `start`. Seeking is inexact in most containers."""
    earlier: list[av.Packet] = []
    latest: list[av.Packet] = []
    for packet in packets:
        time = time_of(packet)
        if (time is None and packet.is_keyframe) or (time is not None and time >= start):
            latest.append(packet)
            break
        if packet.is_keyframe:
            earlier, latest = latest, []
        latest.append(packet)
        if len(latest) > _MAX_HELD_PACKETS:
            break
    held = deque(earlier + latest)
    del earlier, latest
    while held:
        yield held.popleft()
    yield from packets


def _expected(packets: Iterable[av.Packet], stream: av.VideoStream, damage: Damage) -> Iterator[av.Packet]:
    for number, packet in enumerate(packets):
        # MPEG-4 repeats a frame by a few bytes that give none. AVI's first times are those of frames still to come.
        is_shown = not packet.is_discard and not (stream.name == "mpeg4" and packet.size < 20)
        is_early = stream.container.format.name == "avi" and number < stream.codec_context.reorder_depth
        if is_shown and not is_early and (time := time_of(packet)) is not None:
            damage.expect_frame(time)
        yield packet


def _timed(frames: Iterable[av.VideoFrame], stream: av.VideoStream, damage: Damage) -> Iterator[av.VideoFrame]:
    """Give each frame a duration, and a time after the last one's."""
    is_avi = stream.container.format.name == "avi"  # It stores no presentation times, and FFmpeg guesses badly.
    rate, time_base = _clock_of(stream)
    step, previous = max(1, round(1 / (rate * time_base))), None
    stamped = ((frame, frame.dts if is_avi else frame.best_effort_timestamp) for frame in frames)
    for (frame, time), (_, following) in pairwise(chain(stamped, [(None, None)])):
        assert frame is not None
        frame.pts = previous = in_order(damage.path, (previous, time, following), step, time_base)
        frame.duration = frame.duration if frame.duration > 0 else step
        # Where each field has a packet, the frame's duration is that of one field.
        is_field = frame.interlaced_frame and rate > 31
        damage.got_frame(_time(frame), max(step * (1 + is_field), frame.duration) * time_base)
        yield frame
    damage.got_all_frames()


def _time(frame: av.VideoFrame) -> Fraction:
    return (frame.pts or 0) * (frame.time_base or Fraction())


def _clock_of(stream: av.VideoStream) -> tuple[Fraction, Fraction]:
    rate = as_fraction(stream.guessed_rate or stream.average_rate) or Fraction(25)
    return rate, as_fraction(stream.time_base) or 1 / rate


def _style_of(stream: av.VideoStream, first: av.VideoFrame) -> VideoStyle:
    rate, time_base = _clock_of(stream)
    return replace(
        style_of_frame(first),
        rate=rate,
        time_base=time_base,
        pixel_aspect=as_fraction(stream.sample_aspect_ratio) or Fraction(1),
        field_order=stream.codec_context.field_order if first.interlaced_frame else None,
        metadata={key: value for key, value in stream.metadata.items() if not key.lower().startswith(_STALE_TAGS)},
    )
