"""Reading a video file's packets, past any damage."""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import takewhile
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Stream

from realweather.media.video.damage import Damage, Loss
from realweather.media.video.timeline import WHOLE, Part, Seconds
from realweather.utils.errors import RealWeatherError

# Leaves out playlists and scripts, which would open other files or addresses.
_DEMUXERS = "mov,matroska,avi,flv,mpegts,mpeg,asf,mxf,ogg,dv,nut,ivf,yuv4mpegpipe,h264,hevc,m4v,mpegvideo,gif,apng"
# These skip to the next sound stretch, and say so only in the log.
_SKIPPING_DEMUXERS = ("matroska,webm", "flv", "asf", "nut", "ogg", "mpegts")
_SKIPS = "freeing incomplete packet"
_HINTS = ("Continuity check failed", "Packet corrupt", "Video codec", "Skipping flv packet")
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_MAX_FAILURES_IN_A_ROW = 1000

_log_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_log_lock.acquire, after_in_parent=_log_lock.release, after_in_child=_log_lock.release)
logging.getLogger("libav").addHandler(logging.NullHandler())


@contextmanager
def ffmpeg_log(level: int) -> Iterator[list[tuple[int, str, str]]]:
    """What FFmpeg says in this thread. The log is on only briefly, since a decoder's own threads can hang in it."""
    with _log_lock, av.logging.Capture() as messages:
        before = av.logging.get_level(), av.logging.get_skip_repeated()
        av.logging.set_level(level)
        av.logging.set_skip_repeated(False)
        try:
            yield messages
        finally:
            av.logging.set_skip_repeated(before[1])
            av.logging.set_level(before[0] or av.logging.PANIC)
            if not before[0]:  # With PyAV's own level of None, a message on its way from another thread would fail.
                av.logging.set_libav_level(av.logging.PANIC)
                av.logging.restore_default_callback()


@contextmanager
def ffmpeg_errors(path: Path, cause: str = "not a video, or a damaged one") -> Iterator[None]:
    try:
        yield
    except av.FFmpegError as error:
        raise RealWeatherError(f"{path}: {cause} ({error.strerror})") from error


def open_container(path: Path, **options: str) -> InputContainer:
    with ffmpeg_errors(path):
        # An absolute path is never taken for a protocol, as `rain:1.mp4` would be.
        settings = {"format_whitelist": _DEMUXERS, **options}
        container = av.open(str(path.absolute()), container_options=settings)
    if container.format.name == "avi" and not options and _has_whole_index(container):
        # Read straight through, AVI counts its chunks for their times, so that a lost one shifts all later ones.
        container.close()
        return open_container(path, fflags="+sortdts")
    return container


def _has_whole_index(container: InputContainer) -> bool:
    videos = container.streams.video
    if not videos or not len(entries := videos[0].index_entries) or entries[-1].timestamp + 1 < videos[0].frames:
        return False
    # An AVI of several gigabytes counts and lists its frames a gigabyte at a time.
    return (container.size or 0) - entries[-1].pos < min(2**26, 2**20 + entries[-1].size + 256 * len(entries))


def beginning(container: InputContainer) -> Fraction:
    """What the file's clock reads where its pictures or sound begin."""
    streams = (*container.streams.video, *container.streams.audio)
    starts = (each.start_time * each.time_base for each in streams if each.start_time is not None and each.time_base)
    return min(starts, default=Fraction())


def as_fraction(ratio: av.AVRational | Fraction | None) -> Fraction:
    """0 if FFmpeg has no value, for which its denominator may be 0 too."""
    return Fraction(ratio.numerator, ratio.denominator) if ratio else Fraction()


def stream_of(packet: av.Packet) -> Stream:
    assert packet.stream is not None  # Only a packet that was made by hand has none.
    return packet.stream


def time_of(packet: av.Packet) -> Fraction | None:
    ticks = packet.dts if packet.pts is None or stream_of(packet).container.format.name == "avi" else packet.pts
    return None if ticks is None else ticks * packet.time_base


def readable_packets(container: InputContainer, on_error: Callable[[], None] = lambda: None) -> Iterator[av.Packet]:
    """The packets of all tracks. Empty ones stand for dropped frames, and a decoder would take them for the end."""
    failures = 0
    while failures < _MAX_FAILURES_IN_A_ROW:
        try:
            # PyAV ends with blank packets, and fails on those of tracks that a damaged file seems to add midway.
            for packet in takewhile(lambda p: p.size or p.dts is not None or p.pos is not None, container.demux()):
                failures = 0
                if packet.size:
                    yield packet
            return
        except av.FFmpegError as error:
            failures += 1
            if not isinstance(error, BlockingIOError):  # Which only asks for another try.
                on_error()


class Demuxer:
    """An open file, whose `packets` tell `damage` of all that is wrong with the container."""

    def __init__(self, path: Path, part: Part = WHOLE, *, strict: bool) -> None:
        # Only the debugging log tells of a transport packet that is lost between two frames.
        self._level = av.logging.WARNING if strict else av.logging.DEBUG
        with ffmpeg_log(self._level) as messages:  # Opening reads ahead.
            self.path, self.container = path, open_container(path)
        zero = beginning(self.container)
        self.damage = Damage(path, zero, part.shifted(zero), strict=strict)
        # Program streams skip damage without a sign, but have a fixed rate.
        self.damage.suspect = self.container.format.name == "mpeg" and not strict
        self._troubled = self._hear(messages)

    def packets(self, video: av.VideoStream) -> Iterator[av.Packet]:
        damage = self.damage
        now: Seconds = damage.zero
        video_end, end, last_byte = now, now, 0
        packets = readable_packets(self.container, lambda: damage.note(Loss.DATA, now))
        while True:
            packet, skipped = self._next(packets)
            if skipped:
                damage.note(Loss.DATA, now)
            if packet is None:
                break
            last_byte = max(last_byte, (packet.pos or 0) + packet.size)
            time, length = time_of(packet), (packet.duration or 0) * packet.time_base
            if time is not None:
                end = max(end, time + length)
            if packet.stream_index == video.index:
                now = now + length if time is None else time
                video_end = max(video_end, now + length)
            if packet.is_corrupt:
                damage.note(Loss.SOUND if stream_of(packet).type == "audio" else Loss.DATA, now)
            if packet.stream_index == video.index:
                yield packet
        if self._ends_early(video, video_end, end) or self._ends_abruptly(last_byte):
            damage.note(Loss.END, video_end)
        elif self._troubled:
            damage.note(Loss.DATA, damage.zero, video_end)

    def _next(self, packets: Iterator[av.Packet]) -> tuple[av.Packet | None, bool]:
        if self.container.format.name not in _SKIPPING_DEMUXERS:
            return next(packets, None), False
        with ffmpeg_log(self._level) as messages:
            packet = next(packets, None)
        return packet, self._hear(messages)

    def _hear(self, messages: list[tuple[int, str, str]]) -> bool:
        """Whether the demuxer says that it skipped something. A lesser remark only makes gaps suspect."""
        name = self.container.format.name
        heard = [(level, text) for level, speaker, text in messages if speaker == name and name in _SKIPPING_DEMUXERS]
        self.damage.suspect |= (skipped := any(level <= av.logging.ERROR or _SKIPS in text for level, text in heard))
        self.damage.suspect |= any(text.startswith(_HINTS) for _, text in heard)
        return skipped

    def _ends_early(self, video: av.VideoStream, video_end: Seconds, end: Seconds) -> bool:
        """Whether the header or the index promises more than there was."""
        container, name, suspect = self.container, self.container.format.name, self.damage.suspect
        last_entries = (stream.index_entries[-1] for stream in container.streams if len(stream.index_entries))
        if any(entry.pos + entry.size > (container.size or 0) for entry in last_entries):
            return True
        step = 1 / (video.guessed_rate or Fraction(25))
        slack = 0 if suspect else Fraction(1, 4)  # Intact files may end in frames that the camera dropped.
        if name == "avi":
            return video_end + step <= video.frames * (video.time_base or 0) - slack * self.damage.strict
        # Elsewhere the length is a guess, or one that intact files fall short of.
        is_stated = name in ("flv", "asf") or (suspect and name == "matroska,webm")
        return is_stated and end < (container.duration or 0) / av.time_base - max(3 * step, slack)

    def _ends_abruptly(self, last_byte: int) -> bool:
        """The cuts that FFmpeg takes for a proper end."""
        name, size = self.container.format.name, self.container.size or 0
        with self.path.open("rb") as file:
            head = file.read(2**16)
            file.seek(last_byte)
            box = file.read(8)
            file.seek(max(0, size - 408))
            tail = file.read().rjust(408)
        if name == "mpegts":  # Packets of 188 bytes begin with a G. Camcorders and tuners add 4 or 16 bytes.
            layouts = (188, 188), (188, 192), (204, 204)
            return not any(tail[-last] == tail[-last - length] == ord("G") for last, length in layouts)
        if name == "asf":
            return int.from_bytes(head.partition(_ASF_FILE_PROPERTIES)[2][24:32], "little") > size
        if "mp4" in name and b"mvex" in head:  # What follows the last whole fragment.
            return bool(box) and (box[4:] == b"moof" or not box[4:].isalnum())
        return name == "mpeg" and not any(tail[-64:])  # Room that a recorder set aside.
