"""Video files as plain RGB frames."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np

from realweather.errors import RealWeatherError
from realweather.media.files import atomic_output


def read_frames(path: Path) -> Iterator[np.ndarray]:
    """Every frame as upright uint8 RGB (H, W, 3)."""
    import av

    try:
        with av.open(str(path)) as container:
            for frame in container.decode(video=0):
                yield np.ascontiguousarray(np.rot90(frame.to_ndarray(format="rgb24"), frame.rotation // 90))
    except av.FFmpegError as error:
        raise RealWeatherError(f"{path}: not a readable video ({error.strerror})") from error


def write_frames(path: Path, frames: Iterable[np.ndarray], fps: float | Fraction = 25) -> None:
    """Write uint8 RGB frames (H, W, 3) atomically, at a constant rate."""
    import av

    with atomic_output(path) as partial, av.open(str(partial), "w") as container:
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), {"crf": "14"})
        for index, pixels in enumerate(frames):
            if not index:
                stream.height, stream.width = pixels.shape[:2]
                stream.pix_fmt = "yuv444p" if stream.height % 2 or stream.width % 2 else "yuv420p"
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        container.mux(stream.encode())
