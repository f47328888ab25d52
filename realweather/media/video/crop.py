"""A container's crop box, which PyAV can neither read nor set, but does copy from a template."""

import re
from io import BytesIO

import av
from av.container import InputContainer

from realweather.media.video.demuxing import ffmpeg_log

Crop = tuple[int, ...]
"""The pixels that players hide at the left, right, top and bottom."""

_CODEC_IDS = {"libx264": b"V_MPEG4/ISO/AVC", "libx265": b"V_MPEGH/ISO/HEVC", "libvpx-vp9": b"V_VP9"}
_CROP_ELEMENTS = ("54cc", "54dd", "54bb", "54aa")


def read_crop(container: InputContainer, stream: av.VideoStream) -> Crop | None:
    with ffmpeg_log(av.logging.INFO):
        description = container.dumps_format()  # type: ignore[attr-defined]
    track = re.search(rf"^ +Stream #0:{stream.index}\b.*\n((?:    .*\n)*)", description, re.MULTILINE)
    found = track and re.search(r"^ +Frame cropping: (\d+)/(\d+)/(\d+)/(\d+)$", track[1], re.MULTILINE | re.IGNORECASE)
    crop = tuple(map(int, found.groups())) if found else ()
    codec = stream.codec_context
    return crop if any(crop) and sum(crop[:2]) < codec.width and sum(crop[2:]) < codec.height else None


def cropped_template(encoder: str, width: int, height: int, crop: Crop) -> InputContainer:
    """An empty Matroska file, whose one track has this crop box."""

    def element(identifier: str, *contents: bytes | int) -> bytes:
        body = b"".join(item.to_bytes(4) if isinstance(item, int) else item for item in contents)
        return bytes.fromhex(identifier) + (0x4000 | len(body)).to_bytes(2) + body

    picture = element("e0", element("b0", width), element("ba", height), *map(element, _CROP_ELEMENTS, crop))
    track = element("ae", element("d7", 1), element("83", 1), element("86", _CODEC_IDS[encoder]), picture)
    segment = element("18538067", element("1654ae6b", track), element("1f43b675", element("e7", 0)))
    return av.open(BytesIO(element("1a45dfa3", element("4282", b"matroska")) + segment), "r", "matroska")
