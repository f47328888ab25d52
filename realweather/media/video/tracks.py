"""Copying all of a video file but its pictures: sound, subtitles, cover art, attachments, chapters and tags."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import cast

import av
from av.container import InputContainer, OutputContainer
from av.stream import Discard, Disposition, Stream

from realweather.media.video.containers import CONTAINERS, Container
from realweather.media.video.damage import Loss
from realweather.media.video.decoding import VideoReader
from realweather.media.video.demuxing import as_fraction, ffmpeg_errors, open_container, readable_packets, stream_of
from realweather.media.video.muxing import add_copy, can_hold, codec_of, mux_unless_damaged, needs_tee
from realweather.media.video.timeline import Part, Seconds, in_order

_STALE_TAGS = ("major_brand", "minor_version", "compatible_brands", "encoder")
_ROOMY_SUFFIXES = (".mkv", ".mov", ".mp4", ".m2ts", ".avi", ".wmv", ".flv", ".mpg")
# Tracks lie side by side in a file, so pictures this far beyond a part's end mean that its sound is over too.
_SECONDS_PAST_THE_END = 60


class Tracks:
    """The rest of a file, read through a handle of its own so that no packet waits in memory for the network.

    Attributes:
        unfit: Sound and subtitles that the chosen container cannot hold.
        not_kept: Lesser things that are left out.
    """

    def __init__(self, video: VideoReader, source: InputContainer, container: Container, origin: Fraction) -> None:
        """`origin` is the time in the source that becomes the output's zero."""
        self.path, self.source, self.container = video.path, source, container
        self._damage, self._origin = video.damage, origin
        self._part = Part(origin if video.part.start > -math.inf else -math.inf, video.part.end)
        self.unfit: list[str] = []
        self.not_kept: list[str] = []
        self._kept: list[Stream] = []
        self._essential: list[int] = []
        for stream in source.streams:
            if stream.index != video.stream.index and not self._is_rebuilt_by_muxer(stream):
                self._sort(stream)
        self.tee = any(needs_tee(container, stream) for stream in self._kept if stream.index in self._essential)
        self._keeps_chapters = container.chapters and not self.tee
        self.not_kept += ["the chapters"] * (bool(source.chapters()) and not self._keeps_chapters)
        self._copies: dict[int, Stream] = {}
        self._packets = self._moved(self._in_order())
        self._waiting: av.Packet | None = None

    def fitting_suffix(self) -> str | None:
        """That of a container which holds all the sound and subtitles."""
        fitting = (s for s in _ROOMY_SUFFIXES if all(can_hold(CONTAINERS[s], self.path, i) for i in self._essential))
        return next(fitting, None)

    @property
    def muxer_options(self) -> dict[str, str]:
        # Phones keep the place and the camera in keys such as com.apple.quicktime.make, which MP4 omits unless asked.
        # Asking costs the cover art.
        has_own_keys = any("." in key for key in self.source.metadata)
        if self.container.is_mp4 and has_own_keys and not any(map(_is_cover, self._kept)):
            return {"movflags": "use_metadata_tags"}
        return {}

    def add_to(self, output: OutputContainer) -> None:
        output.metadata.update({key: text for key, text in self.source.metadata.items() if key not in _STALE_TAGS})
        if created := output.metadata.get("creation_time"):
            # FFmpeg joins MP4's two records of it with a semicolon, and then cannot read that as a time.
            output.metadata["creation_time"] = created.partition(";")[0]
        if self._keeps_chapters:
            chapters = self.source.chapters()
            for chapter in chapters:
                unit = as_fraction(chapter["time_base"]) or Fraction(1)
                chapter["start"], chapter["end"] = self._clipped(chapter["start"], chapter["end"], unit)
            output.set_chapters([chapter for chapter in chapters if 0 <= chapter["start"] <= chapter["end"]])
        covers = [stream for stream in self._kept if _is_cover(stream) and self.container.muxer == "matroska"]
        # Matroska numbers its tracks by position, so attachments come last.
        for stream in sorted(self._kept, key=lambda stream: stream.type == "attachment" or stream in covers):
            if stream in covers:
                self._attach_cover(output, stream)
            else:
                self._copies[stream.index] = add_copy(output, stream)

    def copy_until(self, output: OutputContainer, seconds: Seconds) -> None:
        while (packet := self._waiting or next(self._packets, None)) is not None:
            time = (packet.dts or 0) * packet.time_base
            if time > seconds:
                self._waiting = packet
                return
            self._waiting = None
            if not mux_unless_damaged(output, packet):
                self._damage.note(Loss.SOUND, time + self._origin)

    def _in_order(self) -> Iterator[av.Packet]:
        """Muxers refuse timestamps that step back, and repeated ones in sound, which recordings have after a glitch."""
        last: dict[int, int] = {}
        held: dict[int, av.Packet] = {}

        def placed(packet: av.Packet, following: int | None) -> av.Packet:
            index, step = packet.stream_index, max(1, packet.duration or 1)
            previous, kind = last.get(index), stream_of(packet).type
            if previous is not None and kind not in ("audio", "video"):
                previous -= 1
            last[index] = dts = in_order(
                self.path, (previous, packet.dts, following), step, as_fraction(packet.time_base)
            )
            delay = packet.pts - packet.dts if packet.pts is not None and packet.dts is not None else 0
            packet.pts, packet.dts = dts + max(0, delay) * (kind == "video"), dts
            return packet

        for packet in readable_packets(self.source) if self._copies else ():
            if packet.stream_index not in self._copies:
                if 1 < ((packet.dts or 0) * packet.time_base - self._part.end) / _SECONDS_PAST_THE_END < 2:
                    break
            elif stream_of(packet).type != "audio":
                yield packet if packet.dts is None else placed(packet, None)
            else:
                if packet.stream_index in held:
                    yield placed(held[packet.stream_index], packet.dts)
                held[packet.stream_index] = packet
        yield from (placed(packet, None) for packet in held.values())

    def _moved(self, packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
        """The packets in the part, on the output's clock."""
        begun = set()
        for packet in packets:
            stream, unit = stream_of(packet), as_fraction(packet.time_base)
            if (pts := packet.pts) is not None and not _is_cover(stream):
                start, end = self._clipped(pts, pts + (packet.duration or 0), unit)
                shift = round(self._origin / unit)
                if stream.type == "subtitle" and start < end:
                    packet.pts, packet.dts, packet.duration = start, start, end - start
                elif _is_uncompressed(stream) and 0 < end - start < (packet.duration or 0):
                    packet = _trimmed(packet, start + shift - pts, end - start)
                    packet.pts = packet.dts = start
                elif pts * unit in self._part:
                    packet.pts, packet.dts = pts - shift, None if packet.dts is None else packet.dts - shift
                else:
                    continue
                if stream.type == "video" and not packet.is_keyframe and stream.index not in begun:
                    continue  # A second camera's track can begin only at a key frame.
            begun.add(stream.index)
            packet.stream = self._copies[stream.index]
            yield packet

    def _clipped(self, start: int, end: int, unit: Fraction) -> tuple[int, int]:
        """As much of a span of ticks as lies in the part, on the output's clock."""
        shift = round(self._origin / unit)
        return round(max(start, self._part.start / unit)) - shift, round(min(end, self._part.end / unit)) - shift

    def _attach_cover(self, output: OutputContainer, stream: Stream) -> None:
        with open_container(self.path) as source, ffmpeg_errors(self.path):
            picture = bytes(next(source.demux(source.streams[stream.index])))
        kind = "png" if codec_of(stream) == "png" else "jpeg"
        output.add_attachment(stream.metadata.get("filename", f"cover.{kind}"), f"image/{kind}", picture)

    def _is_rebuilt_by_muxer(self, stream: Stream) -> bool:
        """MP4's chapter and timecode tracks, and DVDs' navigation packets, which no other file needs."""
        is_timecode = "timecode" in stream.metadata and self.container.is_mp4
        is_index = stream.discard == Discard.all or codec_of(stream) == "dvd_nav_packet"
        return stream.type == "data" and (is_timecode or is_index)

    def _sort(self, stream: Stream) -> None:
        muxer, codec = self.container.muxer, codec_of(stream)
        name = codec if stream.type != "attachment" else stream.metadata.get("filename")
        description, lost = f"{stream.type} track {stream.index} ({name or 'unknown codec'})", self.not_kept
        if stream.type == "attachment":
            fits = muxer == "matroska"
        elif _is_cover(stream):
            fits, description = muxer in ("matroska", "mp4") and codec in ("mjpeg", "png"), "the cover art"
        elif stream.type == "data":
            fits = (
                bool(codec)
                and not needs_tee(self.container, stream)
                and can_hold(self.container, self.path, stream.index)
            )
        elif not codec or (isinstance(stream, av.AudioStream) and not stream.codec_context.sample_rate):
            fits = False  # FFmpeg found nothing in it to go by.
        else:
            # Some containers hold only one track of a kind.
            beside = [kept.index for kept in self._kept if kept.type == stream.type and not _is_cover(kept)][:1]
            fits, lost = can_hold(self.container, self.path, stream.index, beside), self.unfit
            self._essential.append(stream.index)
        if fits:
            self._kept.append(stream)
        else:
            lost.append(description)


def _is_cover(stream: Stream) -> bool:
    return Disposition.attached_pic in stream.disposition


def _is_uncompressed(stream: Stream) -> bool:
    codec = codec_of(stream) or ""
    return codec.startswith(("pcm_s", "pcm_u", "pcm_f", "pcm_alaw", "pcm_mulaw")) and "planar" not in codec


def _trimmed(packet: av.Packet, skipped: int, ticks: int) -> av.Packet:
    """Cameras write uncompressed sound in packets of up to a second, which would leave a part silent or out of step."""
    sound = cast(av.AudioStream, packet.stream).codec_context
    bits = "".join(filter(str.isdigit, sound.name)) or "8"
    sample = sound.channels * int(bits) // 8
    first, last = (
        round(packet.size // sample * at / (packet.duration or 1)) * sample for at in (skipped, skipped + ticks)
    )
    trimmed = av.Packet(bytes(packet)[first:last])
    trimmed.stream, trimmed.time_base, trimmed.duration, trimmed.is_keyframe = (
        packet.stream,
        packet.time_base,
        ticks,
        True,
    )
    return trimmed
