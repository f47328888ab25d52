"""Files of the kinds that users bring, and networks whose results are known."""

import resource
from contextlib import contextmanager
from fractions import Fraction
from functools import cache

import av
import cv2
import numpy as np
from PIL import Image
from skimage import data

from realweather.archs.base import Limits, Restoration, RestorationNetwork
from realweather.inference.files.running import restore_path
from realweather.inference.restorer import Restorer


class Pointwise(RestorationNetwork):
    """Applies a function to the pixels, by default none, and reports each frame's mean as its haze."""

    limits = Limits(multiple=1, halo=0, values_per_pixel=10, held_per_pixel=3, lookahead=2)

    def __init__(self, change=lambda frames: frames):
        super().__init__()
        self.change = change

    def restore(self, frames, view=None, *, state=None, keep=None):
        frames = frames[:, :keep]
        return Restoration(
            self.change(frames), {"beta": frames.mean((2, 3, 4)), "feature": frames.new_zeros(*frames.shape[:2], 32)}
        )


def invert(frames):
    return 1 - frames


def restorer(change=lambda frames: frames):
    return Restorer(Pointwise(change), device="cpu", tune=False, window=4)


def restore(source, output, change=lambda frames: frames, **options):
    restore_path(source, output, lambda kind: restorer(change).stream, **options)
    return output


@cache
def _scene(name):
    return cv2.GaussianBlur(cv2.resize(getattr(data, name)(), (256, 192), interpolation=cv2.INTER_AREA), (0, 0), 1)


def picture(height=48, width=64, shift=0, scene="astronaut"):
    """A view of a photo, panned by `shift` pixels."""
    return np.roll(_scene(scene), -shift, axis=1)[30 : 30 + height, 60 : 60 + width].copy()


def save_frames(folder, count=5, name="{}.png"):
    folder.mkdir(parents=True, exist_ok=True)
    for index in range(count):
        Image.fromarray(picture(shift=index)).save(folder / name.format(index + 8))
    return folder


def make_video(
    path,
    times=range(0, 400, 40),
    size=(48, 64),
    codec="libx264",
    pix_fmt="yuv420p",
    options=None,
    rotation=None,
    field_order=None,
    extras=(),
    container_options=None,
    **settings,
):
    """`times` are in ms and `settings` go to the encoder. Each of `extras` adds to the container, returning packets."""
    quality = {"libx264": {"crf": "8"}, "libx265": {"x265-params": "log-level=none", "preset": "ultrafast"}}
    with av.open(str(path), "w", container_options=container_options) as container:
        time_base = Fraction(1, 25) if path.suffix in (".avi", ".mpg", ".gif") else Fraction(1, 1000)
        options = quality.get(codec, {}) | (options or {})
        stream = container.add_stream(codec, 25, options, time_base=time_base, pix_fmt=pix_fmt, **settings)
        stream.codec_context.height, stream.codec_context.width = size
        if rotation:
            stream.set_display_rotation(*rotation)
        if field_order:
            stream.field_order = field_order
        packets = [packet for add in extras for packet in add(container)]
        for index, time in enumerate(times):
            frame = av.VideoFrame.from_ndarray(picture(*size, shift=index))
            if pix_fmt.startswith("yuv"):
                frame.colorspace, frame.color_range = settings.get("colorspace", 2), settings.get("color_range", 1)
                frame = frame.reformat(format=pix_fmt)
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            packets += stream.encode(frame)
        for packet in sorted(packets + stream.encode(), key=lambda packet: (packet.dts or 0) * packet.time_base):
            if packet.stream is stream:
                packet.duration = round(Fraction(1, 25) / packet.time_base)
            container.mux(packet)
    return path


def sound(codec="aac", language="fin", seconds=0.5, start=0, rate=48_000):
    def add(container):
        stream = container.add_stream(codec, rate, layout="mono")
        stream.metadata["language"] = language
        wave = np.sin(np.arange(int(rate * seconds), dtype=np.float32) / 20)[None] / 2
        frame = av.AudioFrame.from_ndarray(wave, "flt", "mono")
        frame.sample_rate, frame.pts = rate, start * rate
        return stream.encode(frame) + stream.encode()

    return add


def _packet(stream, payload, start, duration):
    packet = av.Packet(payload)
    packet.stream, packet.time_base, packet.is_keyframe = stream, Fraction(1, 1000), True
    packet.pts, packet.dts, packet.duration = start, start, duration
    return packet


def subtitles(codec="subrip"):
    def add(container):
        stream = container.add_mux_stream(codec, time_base=Fraction(1, 1000))
        stream.metadata["language"] = "deu"
        stream.disposition = av.stream.Disposition.forced
        lines = ["Es regnet".encode(), "Schön".encode()]  # noqa: UP012
        lines = [len(line).to_bytes(2) + line for line in lines] if codec == "mov_text" else lines
        return [_packet(stream, line, 150 * index, 150) for index, line in enumerate(lines)]

    return add


def data_track(container):
    stream = container.add_data_stream("bin_data")
    stream.time_base = Fraction(1, 1000)
    return [_packet(stream, b"telemetry %d" % index, 100 * index, 100) for index in range(3)]


COVER = cv2.imencode(".jpg", np.full((16, 16, 3), 99, np.uint8))[1].tobytes()


def cover(container):
    if container.format.name == "matroska":
        container.add_attachment("cover.jpg", "image/jpeg", COVER)
        return []
    stream = container.add_mux_stream("mjpeg", width=16, height=16, time_base=Fraction(1, 1000))
    stream.disposition = av.stream.Disposition.attached_pic
    return [_packet(stream, COVER, 0, 0)]


def chapters(container):
    container.metadata["title"] = "雨の日"
    spans = [(0, 200, "Drizzle"), (200, 400, "Storm")]
    container.set_chapters(
        [
            {"id": start + 1, "start": start, "end": end, "time_base": Fraction(1, 1000), "metadata": {"title": title}}
            for start, end, title in spans
        ]
    )
    return []


def decoded(path):
    with av.open(str(path)) as container:
        return list(container.decode(video=0))


def times_of(path):
    return [frame.pts * frame.time_base for frame in decoded(path)]


def rgb_of(path):
    """Stored frames in levels of 255, by FFmpeg's accurate conversion."""
    flags = av.video.reformatter.Interpolation
    how = {"format": "gbrp16le", "interpolation": flags.BICUBIC | flags.ACCURATE_RND}
    return np.stack([frame.to_ndarray(**how) for frame in decoded(path)]) / 257


def psnr(first, second):
    return 10 * np.log10(255**2 / max(1e-9, np.mean((np.asarray(first, float) - second) ** 2)))


@contextmanager
def disk_full_after(size):
    """Writes past `size` bytes of any file fail, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
