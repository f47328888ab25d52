"""Puts a plan's weather on clean frames: haze, then rain and snow, then the lens and the camera."""

from collections.abc import Callable

import torch
from torch import Tensor

from realweather.synthesis.camera import compress, expose
from realweather.synthesis.haze import add_haze, airlight_of, haze_depth
from realweather.synthesis.lens import add_lens_drops
from realweather.synthesis.particles import place
from realweather.synthesis.splat import splat
from realweather.synthesis.tables import SHORT_SIDE, Camera, Canvas, Haze, Particles, columns
from realweather.utils.acceleration import send

Weather = dict[str, Tensor]


def whole_canvas(frames: Tensor) -> Canvas:
    height, width = frames.shape[-2:]
    scale = min(height, width) / SHORT_SIDE
    return Canvas(*torch.tensor([0, 0, scale, scale, height / scale, width / scale])[:, None].expand(-1, len(frames)))


def add_weather(
    clean: Tensor, depth: Tensor, weather: Weather, canvas: Canvas, thinning: int = 1, scene: Tensor | None = None
) -> Tensor:
    """All but the camera, on frames (N, 3, H, W) that lie on `canvas`. `thinning` is explained at `place`.

    A crop needs its whole `scene`, at any size, which lens drops mirror.
    """
    haze = Haze(*weather["haze"].T)
    airlight = airlight_of(weather["haze"], canvas, clean)
    thickness = haze_depth(weather["haze"], depth, canvas)

    def hazed(frames: Tensor, beta: Tensor) -> Tensor:
        return add_haze(frames, thickness, beta, airlight) if beta.any() else frames

    frames = hazed(clean, haze.beta * (1 - haze.over))
    for name in ("rain", "snow"):
        if Particles(*weather[name].T).density.any():
            style = Particles(*columns(weather[name], clean.device))
            opacity = _opacity(weather[name], canvas, depth, thinning)
            if thinning > 1:  # n times the particles would have n times the mean and √n times the grain.
                mean = opacity.mean(dim=3, keepdim=True)
                opacity = (thinning * mean + thinning**0.5 * (opacity - mean)).clamp(0, 1)
            opacity = opacity - style.balanced * opacity.mean((2, 3), keepdim=True)
            frames = torch.addcmul(opacity * style.brightness, frames, 1 - opacity * (1 - style.additive))  # Eq. 6
    frames = hazed(frames, haze.beta * haze.over).clamp(0, 1)

    def through_drops(wet: Tensor, sent: Tensor) -> Tensor:
        part = Canvas(*(field[wet] for field in canvas))
        whole = (clean if scene is None else scene)[sent]
        return add_lens_drops(frames[sent], weather["drops"][wet], weather["lens"][wet], part, whole)

    return _replace_where(Particles(*weather["drops"].T).density > 0, frames, through_drops)


def add_haze_alone(clean: Tensor, depth: Tensor, table: Tensor, canvas: Canvas) -> Tensor:
    """What `add_weather` would give without rain, snow and drops."""
    return add_haze(clean, haze_depth(table, depth, canvas), Haze(*table.T).beta, airlight_of(table, canvas, clean))


def record(frames: Tensor, camera: Tensor) -> Tensor:
    """Frames as a camera with this table stores them."""
    exposed = expose(frames, camera).clamp(0, 1)
    lossy = Camera(*camera.T).compression > 0
    return _replace_where(lossy, exposed, lambda chosen, sent: compress(exposed[sent], camera[chosen]).clamp(0, 1))


def render(clean: Tensor, depth: Tensor, weather: Weather) -> Tensor:
    """Whole frames (T, 3, H, W) in [0, 1], at distances (T, 1, H, W) in [0, 1], under `WeatherPlan.window`."""
    weather = {name: table.cpu() for name, table in weather.items()}
    frames = add_weather(clean, depth.expand(len(clean), -1, -1, -1), weather, whole_canvas(clean))
    return record(frames, weather["camera"]) if weather["camera"][:, 1:].any() else frames


def _opacity(table: Tensor, canvas: Canvas, depth: Tensor, thinning: int) -> Tensor:
    """The particles' joint opacity. Those that fall sideways are drawn on the transposed frame."""
    height, width = depth.shape[-2:]
    style = Particles(*table.T)
    sideways = style.sideways > 0

    def transposed(chosen: Tensor, sent: Tensor) -> Tensor:
        top, left, scale_y, scale_x, frame_height, frame_width = (field[chosen] for field in canvas)
        turned = Canvas(left, top, scale_x, scale_y, frame_width, frame_height)
        return splat(place(table[chosen], turned, (width, height), thinning), depth[sent].mT).mT

    upright = torch.stack(style._replace(density=style.density * ~sideways), dim=1)
    return _replace_where(sideways, splat(place(upright, canvas, (height, width), thinning), depth), transposed)


def _replace_where(mask: Tensor, frames: Tensor, change: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """Change, in place, only the frames that need it. `change` gets their indices on the host and on the device."""
    chosen = mask.nonzero()[:, 0]
    if not len(chosen):
        return frames
    sent = send(chosen, frames.device)
    return frames.index_copy_(0, sent, change(chosen, sent))
