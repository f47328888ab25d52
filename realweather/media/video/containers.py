"""What each kind of video file can hold, and the encoder that goes into it."""

import os
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import cast

import av
from av.codec.context import Flags, ThreadType
from av.container import OutputContainer
from av.format import Flags as MuxerFlags
from av.video.reformatter import ColorRange

from realweather.media.video.crop import cropped_template
from realweather.media.video.style import UNSPECIFIED, VideoStyle
from realweather.utils.errors import RealWeatherError

# Visually lossless, with room to spare for the quick presets.
DEFAULT_CRF = 14
# Each encoder thread holds frames of its own, which at 4K adds up.
_MAX_THREADS = 16
_OLD_ENCODERS = ("wmv2", "mpeg2video")


@dataclass(frozen=True)
class Container:
    muxer: str
    encoder: str = "libx264"
    rotation: bool = False
    hevc: bool = False
    chapters: bool = False
    crop: bool = False
    options: tuple[tuple[str, str], ...] = ()
    """Most keep the muxer from shifting timestamps."""

    @property
    def demuxer(self) -> str:
        return "mpeg" if self.muxer == "vob" else self.muxer

    @property
    def is_mp4(self) -> bool:
        return self.muxer in ("mp4", "mov", "3gp")


_MP4 = Container("mp4", rotation=True, hevc=True, chapters=True, crop=True)
_MATROSKA = replace(_MP4, muxer="matroska", options=(("avoid_negative_ts", "disabled"),))
_TS = Container("mpegts", hevc=True, options=(("mpegts_copyts", "1"),))
_BLU_RAY = replace(_TS, options=(*_TS.options, ("mpegts_m2ts_mode", "1")))
_PROGRAM_STREAM = Container("vob", "mpeg2video")
CONTAINERS = {
    ".mp4": _MP4,
    ".m4v": _MP4,
    ".mov": replace(_MP4, muxer="mov"),
    ".3gp": Container("3gp", rotation=True, chapters=True),
    ".mkv": _MATROSKA,
    ".webm": replace(_MATROSKA, muxer="webm", encoder="libvpx-vp9", rotation=False, hevc=False),
    ".ts": _TS,
    ".mts": _BLU_RAY,
    ".m2ts": _BLU_RAY,
    ".avi": Container("avi"),
    ".flv": Container("flv"),
    ".wmv": Container("asf", "wmv2", chapters=True),
    ".mpg": _PROGRAM_STREAM,
    ".mpeg": _PROGRAM_STREAM,
}


def container_for(path: Path) -> Container:
    if path.suffix.lower() not in CONTAINERS:
        raise RealWeatherError(f"{path}: a video's name must end in one of {' '.join(CONTAINERS)}")
    return CONTAINERS[path.suffix.lower()]


def fit_to_container(style: VideoStyle, container: Container) -> tuple[VideoStyle, list[str]]:
    """The nearest style that the container and its encoder take, and a description of each thing that is lost."""
    lost = []
    crop = style.crop if container.crop and (container.rotation or not any(style.orientation)) else None
    lost += ["the crop box"] * (crop != style.crop)
    style = replace(style if container.rotation else style.stored_upright(), crop=crop)
    if container.muxer == "avi" and style.time_base * style.rate < Fraction(1, 2):
        lost.append(f"uneven timestamps (AVI has a fixed rate, here {float(style.rate):.5g} a second)")
        style = replace(style, time_base=1 / style.rate)
    if container.muxer == "webm":
        lost += ["the pixel aspect"] * (style.pixel_aspect != 1)
    if container.muxer in ("webm", "asf"):
        lost += ["the field order"] * (style.field_order is not None)
        style = replace(style, field_order=None)
    if container.encoder != "libx264":
        lost += ["the HDR mastering metadata"] * bool(style.mastering_display or style.light_levels)
    if container.encoder in _OLD_ENCODERS:  # They state no range, and WMV no matrix: use what players assume.
        matrix = UNSPECIFIED if container.muxer == "asf" else style.matrix
        style = replace(style, chroma="420", color_range=ColorRange.MPEG, matrix=matrix)
    elif container.encoder == "libx264" and not _has_whole_chroma_samples(style):
        style = replace(style, chroma="444")
    offered = {layout.name for layout in av.Codec(_encoder_name(style, container), "w").video_formats or ()}
    depths = [bits for bits in (8, 10, 12) if replace(style, bits=bits).pixel_format in offered]
    bits = next((bits for bits in depths if bits >= style.bits), depths[-1])
    lost += [f"the {style.bits}-bit depth ({bits} bits are written)"] * (bits < style.bits)
    return replace(style, bits=bits), lost


def _has_whole_chroma_samples(style: VideoStyle) -> bool:
    """H.264 and HEVC subsample only whole pairs of pixels, in each field."""
    rows = 1 if style.chroma != "420" else 2 if style.field_order is None else 4
    return style.width % 2 == 0 and style.height % rows == 0


def muxer_options(style: VideoStyle, container: Container) -> dict[str, str]:
    """Keep MP4 from rounding timestamps."""
    timescale = style.time_base.denominator * -(-1000 // style.time_base.denominator)
    return {"movie_timescale": str(timescale)} if container.is_mp4 else {}


def add_video_stream(output: OutputContainer, style: VideoStyle, container: Container, crf: int) -> av.VideoStream:
    name = _encoder_name(style, container)
    options = _encoder_options(name, style, crf)
    if style.crop:
        with cropped_template(name, style.width, style.height, style.crop) as template:
            stream = output.add_stream_from_template(template.streams.video[0])
        stream.time_base = stream.codec_context.time_base = style.time_base
        stream.codec_context.framerate, stream.codec_context.options = style.rate, {**options}
    else:
        stream = cast(av.VideoStream, output.add_stream(name, style.rate, options, time_base=style.time_base))
    stream.metadata.update(style.metadata)
    stream.set_display_matrix(style.display_matrix)
    codec = stream.codec_context
    if name == "mpeg2video":  # It takes its clock for the frame rate.
        codec.time_base = 1 / style.rate
    codec.width, codec.height, codec.pix_fmt = style.width, style.height, style.pixel_format
    codec.colorspace, codec.color_range = style.matrix, style.color_range
    codec.color_primaries, codec.color_trc = style.primaries, style.transfer
    codec.sample_aspect_ratio = style.pixel_aspect
    codec.thread_type, codec.thread_count = ThreadType.AUTO, min(os.cpu_count() or 1, _MAX_THREADS)
    if style.field_order is not None:
        codec.flags |= Flags.interlaced_dct | Flags.interlaced_me
        codec.field_order = style.field_order
    # Without reordering, a frame's one timestamp says all, in every container and at any uneven rate.
    codec.max_b_frames = 0
    if name == "libx265" and container.is_mp4:
        codec.codec_tag = "hvc1"  # Apple's players refuse the default tag.
    if MuxerFlags.global_header in MuxerFlags(av.ContainerFormat(container.muxer, "w").flags):  # `tee` does not ask.
        codec.flags |= Flags.global_header
    codec.open()
    return stream


def _encoder_name(style: VideoStyle, container: Container) -> str:
    """H.264 is the quickest and plays everywhere, but few devices play it in 10 bits."""
    suits_hevc = container.hevc and style.field_order is None and min(style.width, style.height) >= 64
    return "libx265" if style.bits > 8 and suits_hevc else container.encoder


def _encoder_options(name: str, style: VideoStyle, crf: int) -> dict[str, str]:
    """Presets that keep up with the network. A `crf` of 0 is lossless."""

    def parameters(**values: str | None) -> str:
        return ":".join(f"{key.replace('_', '-')}={value}" for key, value in values.items() if value)

    if name in _OLD_ENCODERS:
        quantiser = str(max(1, crf // 7))
        return {"qmin": quantiser, "qmax": quantiser, "b": "200M"}
    lossless = None if crf else "1"
    if name == "libx264":
        extra = parameters(mastering_display=style.mastering_display, cll=style.light_levels)
        return {"qp" if lossless else "crf": str(crf), "preset": "veryfast", "x264-params": extra}
    if name == "libx265":
        extra = parameters(
            master_display=style.mastering_display, max_cll=style.light_levels, lossless=lossless, log_level="none"
        )
        return {"crf": str(crf), "preset": "superfast", "x265-params": extra}
    return {"crf": str(crf), "lossless": lossless or "0", "deadline": "realtime", "cpu-used": "6", "row-mt": "1"}
