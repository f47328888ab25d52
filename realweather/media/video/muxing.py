"""Opening a video file to write, and asking FFmpeg which tracks it can hold."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from io import BytesIO
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import av
from av.container import OutputContainer
from av.stream import Stream

from realweather.media.video.containers import Container
from realweather.media.video.demuxing import open_container, readable_packets

_PACKETS_SEARCHED = 500
_PACKETS_TRIED = 20
_SECONDS_A_PACKET = 0.04


@contextmanager
def open_output(path: Path, container: Container, options: dict[str, str], tee: bool) -> Iterator[OutputContainer]:
    """`tee` goes through FFmpeg's muxer of that name, for the tracks that `needs_tee`."""
    name, muxer, options = str(path.absolute()), container.muxer, dict(container.options) | options
    if tee:
        settings = ":".join(f"{key}={value}" for key, value in {"f": muxer, **options}.items())
        name, muxer, options = f"[{settings}]" + re.sub(r"([\\'|])", r"\\\1", name), "tee", {}
    output = av.open(name, "w", muxer, container_options=options)
    try:
        yield output
    finally:
        with suppress(av.FFmpegError):  # After a failure, the first error is the one to report.
            output.close()


def needs_tee(container: Container, stream: Stream) -> bool:
    """PyAV refuses codecs that a muxer does not list, though Matroska and QuickTime hold all those of WAV too."""
    try:
        with av.open(BytesIO(), "w", container.muxer) as output:
            output.add_stream_from_template(stream, opaque=True)
    except ValueError:
        return True
    return False


def add_copy(output: OutputContainer, stream: Stream) -> Stream:
    copy = output.add_stream_from_template(stream, opaque=True)
    copy.metadata.update(stream.metadata)
    copy.disposition = stream.disposition
    # QuickTime needs a block's length, which no demuxer gives.
    if isinstance(copy, av.AudioStream) and codec_of(stream) in ("adpcm_ima_wav", "adpcm_ms"):
        with open_container(Path(stream.container.name)) as source:
            packet = next((packet for packet in readable_packets(source) if packet.stream_index == stream.index), None)
            samples = (packet.duration or 0) * packet.time_base * copy.codec_context.sample_rate if packet else 0
        copy.codec_context.options["frame_size"] = str(round(samples))
        copy.codec_context.open()
    return copy


def mux_unless_damaged(output: OutputContainer, packet: av.Packet) -> bool:
    """Muxers look into some codecs' packets, such as AAC's, and refuse those that are damaged."""
    try:
        output.mux(packet)
    except (av.error.InvalidDataError, av.error.PatchWelcomeError):
        return False
    return True


def can_hold(container: Container, path: Path, index: int, beside: Sequence[int] = ()) -> bool:
    """Write the start of a track and read it back. Some muxers accept any codec, as data that nothing plays."""
    with open_container(path) as source, TemporaryDirectory() as folder:
        stream, rehearsal = source.streams[index], Path(folder) / "rehearsal"
        searched = islice(readable_packets(source), _PACKETS_SEARCHED)
        packets = list(islice((packet for packet in searched if packet.stream_index == index), _PACKETS_TRIED))
        streams = [*(source.streams[other] for other in beside), stream]
        tee = any(needs_tee(container, each) for each in streams)
        step = math.ceil(_SECONDS_A_PACKET / (stream.time_base or 1))
        try:
            with open_output(rehearsal, container, {}, tee) as output:
                *_, copy = [add_copy(output, each) for each in streams]
                output.start_encoding()
                for number, packet in enumerate(packets):
                    packet.stream, packet.pts = copy, number * step  # Their own times may be damaged.
                    packet.dts, packet.duration = packet.pts, step
                    mux_unless_damaged(output, packet)
                output.close()
            if not packets and container.muxer != "mpegts":  # Only there does the header alone tell more.
                return True
            with av.open(str(rehearsal), "r", container.demuxer) as written:
                has_packets = not packets or next(readable_packets(written), None) is not None
                codecs = set(map(codec_of, written.streams))
                codecs |= {"mp2"} if "mp3" in codecs else set()  # Transport streams have one label for both.
                return has_packets and codec_of(stream) in codecs
        except (ValueError, av.FFmpegError):
            return False


def codec_of(stream: Stream) -> str | None:
    if stream.codec_context is not None:
        return stream.codec_context.codec.canonical_name
    return stream.name if stream.type == "data" else None
