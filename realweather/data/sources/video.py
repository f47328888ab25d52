"""Video files with frame-exact random access."""

import mmap
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from realweather.data.sources.frames import Clip, require_size
from realweather.media.video.damage import Damage
from realweather.media.video.io import frame_to_rgb
from realweather.utils.errors import RealWeatherError

if TYPE_CHECKING:
    from av import VideoFrame


@dataclass(frozen=True)
class _Index:
    length: int
    key_frames: dict[int, int]
    """The frame number at each timestamp from which decoding can start. Empty if the timestamps cannot be trusted."""


class VideoClip(Clip):
    """Frame n is the n-th that playing the file from its start gives, whatever the frame rate does."""

    def __len__(self) -> int:
        return self._index.length

    def stream(self, frames: range) -> Iterator[np.ndarray]:
        if not frames:
            return
        for number, frame in self._decode_from(frames.start):
            if number >= frames.start:
                pixels = frame_to_rgb(frame)
                if number:
                    require_size(pixels.shape[:2], self.size, f"{self.origin}, frame {number}")
                yield pixels
            if number == frames[-1]:
                return
        raise RealWeatherError(f"{self.origin}: damaged video: fewer than its {len(self)} frames can be decoded")

    def _decode_from(self, start: int) -> Iterator[tuple[int, "VideoFrame"]]:
        """Numbered frames from `start` or earlier."""
        key_frames = self._index.key_frames
        passed = bisect_right(list(key_frames.values()), start)
        # MPEG streams seek by decoding time and land a key frame late, hence a second try.
        for timestamp in reversed(list(key_frames)[max(1, passed - 2) : passed]):
            with self._open() as (track, decoded):
                track.container.seek(timestamp, stream=track)
                first = next((frame for frame in decoded if frame.key_frame), None)
                if first is not None and first.pts in key_frames and key_frames[first.pts] <= start:
                    yield key_frames[first.pts], first
                    yield from enumerate(decoded, key_frames[first.pts] + 1)
                    return
        with self._open() as (track, decoded):
            yield from enumerate(decoded)

    @cached_property
    def _index(self) -> _Index:
        """Made from the packets' headers, without decoding. A cut or damaged container is an error."""
        from realweather.media.video.decoding import main_stream
        from realweather.media.video.demuxing import Demuxer

        demuxer = Demuxer(self.origin, strict=True)
        with demuxer.container as container:
            track = main_stream(self.origin, container)
            reorders = track.codec_context.has_b_frames
            packets = [(p.pts, p.is_keyframe, p.is_discard) for p in demuxer.packets(track)]
        shown = [time for time, _, is_discarded in packets if time is not None and not is_discarded]
        in_order = sorted(set(shown))
        starts_cleanly = bool(shown) and packets[0][1] and (packets[0][2] or packets[0][0] == in_order[0])
        # AVI numbers its packets in decoding order, which is not the order of display if the codec reorders.
        is_timed = len(in_order) == sum(not packet[2] for packet in packets) and not (reorders and shown == in_order)
        if starts_cleanly and is_timed:
            keys = {time for time, is_key, _ in packets if is_key}
            return _Index(len(shown), {time: number for number, time in enumerate(in_order) if time in keys})

        with self._open() as (track, decoded):
            length = sum(1 for _ in decoded)
        if not length:
            raise RealWeatherError(f"{self.origin}: the video has no frames")
        return _Index(length, {})

    @contextmanager
    def _open(self) -> Iterator[tuple[Any, Iterator["VideoFrame"]]]:
        """The track, and its frames from wherever its container stands when the first is asked for."""
        from av.stream import Discard

        from realweather.media.video.decoding import decode, main_stream
        from realweather.media.video.demuxing import beginning, ffmpeg_errors, open_container

        with open_container(self.origin) as container, ffmpeg_errors(self.origin):
            track = main_stream(self.origin, container)
            track.codec_context.thread_type = "AUTO"
            for stream in container.streams:
                stream.discard = Discard.default if stream is track else Discard.all
            packets = (packet for packet in container.demux(track) if packet.size)
            yield track, decode(packets, track, Damage(self.origin, beginning(container), strict=True))


class CachedClip(Clip):
    """A clip that is decoded whole on first use, into memory that forked loader workers share."""

    def __init__(self, clip: Clip) -> None:
        super().__init__(clip.name, clip.origin)
        self.clip = clip
        # Untouched pages cost nothing. The last byte says that the frames are in.
        self.memory = mmap.mmap(-1, decoded_bytes(clip) + 1)

    def __reduce__(self) -> tuple[Any, ...]:
        """A spawned worker cannot share the memory, and fills its own."""
        return CachedClip, (self.clip,)

    def __len__(self) -> int:
        return len(self.clip)

    def stream(self, frames: range) -> Iterator[np.ndarray]:
        pixels = np.frombuffer(self.memory, np.uint8)[:-1].reshape(len(self), *self.clip.size, 3)
        if not self.memory[-1]:
            # Workers that race here write the same bytes.
            for index, frame in enumerate(self.clip):
                pixels[index] = frame
            self.memory[-1] = 1
        return iter(pixels[frames.start : frames.stop])


def decoded_bytes(clip: Clip) -> int:
    return len(clip) * clip.size[0] * clip.size[1] * 3
