"""Encoders for each photo format. Pillow writes neither 16-bit colour nor compressed TIFF with EXIF, so we do."""

import struct
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from itertools import accumulate
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, PngImagePlugin
from PIL.ExifTags import Base

from realweather.media.exif import descriptive_tags

Metadata = dict[str, Any]
"""Keyed as Pillow's `save` takes it: `icc_profile`, `exif`, `xmp`, `dpi` and so on."""

_ROWS_PER_STRIP = 64


@dataclass(frozen=True)
class PhotoFormat:
    """`write(file, samples (H, W, C), mode, metadata)` takes Pillow's `modes`, and uint16 samples if `deep`."""

    name: str
    write: Callable[[BinaryIO, np.ndarray, str, Metadata], None]
    modes: tuple[str, ...]
    deep: bool = False
    holds_metadata: bool = True


def _write_with_pillow(file: BinaryIO, samples: np.ndarray, mode: str, metadata: Metadata, **options: Any) -> None:
    # Writing JPEG to a file itself, Pillow does not notice when a full disk takes only part of its last block.
    Image.frombytes(mode, samples.shape[1::-1], samples.tobytes()).save(encoded := BytesIO(), **options, **metadata)
    file.write(encoded.getbuffer())


def _write_png(file: BinaryIO, samples: np.ndarray, mode: str, metadata: Metadata) -> None:
    height, width, _ = samples.shape
    colour_type = {"L": 0, "RGB": 2, "LA": 4, "RGBA": 6}[mode]
    file.write(b"\x89PNG\r\n\x1a\n")
    PngImagePlugin.putchunk(file, b"IHDR", struct.pack(">IIBBxxx", width, height, 8 * samples.itemsize, colour_type))
    file.write(_png_metadata_chunks(metadata))
    rows = samples.astype(samples.dtype.newbyteorder(">"), order="C", copy=False).view(np.uint8).reshape(height, -1)
    filtered = np.pad(rows, ((0, 0), (1, 0)), constant_values=2)  # Filter 2 stores each row less the one above.
    filtered[1:, 1:] -= rows[:-1]
    # Looking for runs alone is many times quicker than a full search, for a somewhat larger file.
    compressor = zlib.compressobj(strategy=zlib.Z_RLE)
    for top in range(0, height, _ROWS_PER_STRIP):
        if data := compressor.compress(filtered[top : top + _ROWS_PER_STRIP].data):
            PngImagePlugin.putchunk(file, b"IDAT", data)
    PngImagePlugin.putchunk(file, b"IDAT", compressor.flush())
    PngImagePlugin.putchunk(file, b"IEND")


def _png_metadata_chunks(metadata: Metadata) -> bytes:
    """Have Pillow write a picture of one pixel, and take what lies between its header and its data."""
    chunks = PngImagePlugin.PngInfo()
    if "xmp" in metadata:
        chunks.add_itxt("XML:com.adobe.xmp", metadata["xmp"])
    for key, text in metadata.get("text", {}).items():
        chunks.add_text(key, text)
    if "gamma" in metadata:
        chunks.add(b"gAMA", struct.pack(">I", round(metadata["gamma"] * 1e5)))
    if "chromaticity" in metadata:
        chunks.add(b"cHRM", struct.pack(">8I", *(round(value * 1e5) for value in metadata["chromaticity"])))
    Image.new("L", (1, 1)).save(buffer := BytesIO(), "PNG", pnginfo=chunks, **metadata)
    data = buffer.getvalue()
    return data[33 : data.rindex(b"IDAT") - 4]


def _write_tiff(file: BinaryIO, samples: np.ndarray, mode: str, metadata: Metadata) -> None:
    height, width, channels = samples.shape
    strips = []
    for top in range(0, height, _ROWS_PER_STRIP):
        differences = np.diff(samples[top : top + _ROWS_PER_STRIP], axis=1, prepend=samples.dtype.type(0))
        strips.append(zlib.compress(differences.astype(samples.dtype.newbyteorder("<")).tobytes(), level=1))
    exif = Image.Exif()
    exif.load(metadata.get("exif", b""))
    tags = descriptive_tags(exif)
    tags.endian = "<"
    layout: dict[int, Any] = {
        Base.ImageWidth: width,
        Base.ImageLength: height,
        Base.BitsPerSample: (8 * samples.itemsize,) * channels,
        Base.SamplesPerPixel: channels,
        Base.PhotometricInterpretation: {"L": 1, "RGB": 2, "CMYK": 5}[mode.removesuffix("A")],
        Base.ExtraSamples: 2 if mode.endswith("A") else None,  # Alpha that is not premultiplied.
        Base.Compression: 8,  # Deflate,
        Base.Predictor: 2,  # of each sample less the one to its left.
        Base.RowsPerStrip: _ROWS_PER_STRIP,
        Base.StripByteCounts: tuple(map(len, strips)),
        Base.StripOffsets: tuple(accumulate(map(len, strips[:-1]), initial=0)),  # Pillow adds the directory's size.
        Base.InterColorProfile: metadata.get("icc_profile"),
        Base.XMLPacket: metadata.get("xmp"),
        **dict(zip((Base.XResolution, Base.YResolution), metadata.get("dpi", ()), strict=False)),
    }
    tags.update({tag: value for tag, value in layout.items() if value})
    file.writelines([tags.tobytes().removeprefix(b"Exif\0\0"), *strips])


def _write_heif(file: BinaryIO, samples: np.ndarray, mode: str, metadata: Metadata) -> None:
    import pillow_heif

    mode += ";16" if samples.dtype == np.uint16 else ""
    pillow_heif.encode(mode, samples.shape[1::-1], samples.tobytes(), file, quality=90, **metadata)


def _pillow(name: str, modes: tuple[str, ...], holds_metadata: bool = True, **options: Any) -> PhotoFormat:
    return PhotoFormat(name, partial(_write_with_pillow, format=name, **options), modes, False, holds_metadata)


_JPEG = _pillow("JPEG", ("L", "RGB", "CMYK"), quality=95, subsampling="4:4:4")
_TIFF = PhotoFormat("TIFF", _write_tiff, ("L", "LA", "RGB", "RGBA", "CMYK"), deep=True)
_HEIF = PhotoFormat("HEIF", _write_heif, ("RGB", "RGBA"), deep=True)
PHOTO_FORMATS = {
    ".avif": _pillow("AVIF", ("RGB", "RGBA"), quality=90, subsampling="4:4:4", speed=8),
    ".bmp": _pillow("BMP", ("L", "RGB"), holds_metadata=False),
    ".heic": _HEIF,
    ".heif": _HEIF,
    ".jpeg": _JPEG,
    ".jpg": _JPEG,
    ".png": PhotoFormat("PNG", _write_png, ("L", "LA", "RGB", "RGBA"), deep=True),
    ".tif": _TIFF,
    ".tiff": _TIFF,
    ".webp": _pillow("WEBP", ("RGB", "RGBA"), lossless=True, exact=True, method=1, quality=25),
}
