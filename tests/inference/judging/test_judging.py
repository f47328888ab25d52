"""The logic around the networks, with stand-ins whose right answers are known."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from realweather import RealWeatherError, Restorer
from realweather.archs.base import Limits, Restoration, RestorationNetwork
from realweather.archs.estimator.haze import HazeEstimate
from realweather.archs.estimator.overview import DETAILED_SIZE
from realweather.archs.estimator.weather_estimator_arch import WeatherEstimator
from realweather.archs.view import WHOLE
from realweather.evaluation.loop import as_array
from realweather.inference.judging.bars import find_picture
from realweather.inference.pixels import enlarge
from realweather.media.frames import write_rgb
from realweather.media.video.io import write_frames
from tests.inference.toy_networks import Gain, pan, photo, psnr

AIRLIGHT = 0.85


class BlackLevel(nn.Module):
    """Reads haze off the scene's black patch, and errs by `noise`."""

    def __init__(self, noise):
        super().__init__()
        self.noise, self.generator = noise, torch.Generator().manual_seed(0)

    def forward(self, overview):
        thickness = -(1 - overview.mean[..., 30:44, 48:72].amin((1, 2, 3)) / AIRLIGHT).clamp(min=0.05).log()
        found = thickness + self.noise * torch.randn(len(thickness), generator=self.generator)
        maps = F.pad(found[:, None], (0, 2))[..., None, None]
        return HazeEstimate(60 * (thickness - 0.1), maps, torch.full((len(thickness), 3, 1, 1), AIRLIGHT))


class Despeckler(RestorationNetwork):
    """Removes bright specks of up to 4 pixels, and no larger ones."""

    limits = Limits(multiple=1, halo=8, values_per_pixel=20)

    def __init__(self, noise=0.0):
        super().__init__()
        self.estimator = WeatherEstimator()
        self.estimator.haze, self.sizes = BlackLevel(noise), []

    def restore(self, frames, view=WHOLE, *, state=None, keep=None):
        images = frames[:, :keep].flatten(0, 1)
        self.sizes.append(tuple(images.shape[-2:]))
        opened = F.max_pool2d(-F.max_pool2d(-images[:, :1], 5, 1, 2), 5, 1, 2)
        specks = (images[:, :1] - opened) * (images[:, :1] - opened > 0.1)
        return Restoration((images - specks).unflatten(0, (len(frames), -1)))


def restorer(noise=0.0, **settings):
    return Restorer(Despeckler(noise), tune=False, **settings)


def scene(frames=1, size=(96, 160)):
    """Smooth, with a black patch."""
    clip = F.avg_pool2d(pan("coffee", frames, *size), 15, 1, 7, count_include_pad=False)
    clip[..., size[0] // 4 : size[0] // 2, size[1] // 4 : size[1] // 2] = 0
    return 0.6 * clip


def hazed(clip, thickness, airlight=AIRLIGHT, depth=1.0):
    return airlight + (clip - airlight) * torch.exp(-torch.as_tensor(thickness).view(-1, 1, 1, 1) * depth)


def speckled(clip, side, every):
    rows, columns = (torch.arange(length) % every < side for length in clip.shape[-2:])
    return clip + 0.35 * (rows[:, None] & columns)


def as_bytes(clip):
    return (clip * 255).round().byte()


@pytest.mark.parametrize("convert", [as_bytes, torch.clone])
def test_what_has_no_weather_comes_back_bit_for_bit(convert):
    clip = convert(scene(5))
    frames = list(restorer().stream(clip))
    assert torch.equal(torch.stack([frame.image for frame in frames]), clip)
    assert {(frame.weather["haze"], frame.weather["particles"], frame.weather["beta"]) for frame in frames} == {
        (0, 0, 0)
    }


def test_keep_removes_particles_alone_and_remove_overrules_a_no():
    clean = scene()
    misty = hazed(clean, 0.5)
    assert psnr(restorer()(speckled(misty, 2, 12)), clean) > 35
    assert psnr(restorer(haze="keep")(speckled(misty, 2, 12)), misty) > 40
    faint = hazed(clean, 0.08)
    assert torch.equal(restorer()(faint), faint)
    assert psnr(restorer(haze="remove")(faint), clean) > 45
    with pytest.raises(RealWeatherError, match="haze: keep needs weights with a weather estimator"):
        Restorer(Gain(), haze="keep")


@pytest.mark.parametrize(("own", "mirrored", "dehazed"), [(3, 3, True), (3, 0.5, False), (0.5, 3, False), (6, 0, True)])
def test_a_doubtful_yes_must_hold_in_the_mirror_too(own, mirrored, dehazed):
    def verdict(_, inputs, estimate):
        black_at_left = inputs[0].mean[..., 36, 60].mean(1) < inputs[0].mean[..., 36, 100].mean(1)
        return estimate._replace(logit=torch.where(black_at_left, float(own), float(mirrored)))

    network, misty = Despeckler(), hazed(scene(), 0.5)
    network.estimator.haze.register_forward_hook(verdict)
    assert torch.equal(Restorer(network, tune=False)(misty), misty) != dehazed


def test_strength_blends_from_the_input():
    misty = speckled(hazed(scene(), 0.5), 2, 12).clamp(0, 1)
    torch.testing.assert_close(restorer(strength=0)(misty), misty)
    torch.testing.assert_close(restorer(strength=0.5)(misty), (misty + restorer()(misty)) / 2, atol=0.01, rtol=0)


@pytest.mark.parametrize("bars", [(0, 0, 20, 20), (60, 60, 0, 0), (12, 12, 12, 12), (0, 0, 0, 12)])
def test_bars_are_neither_judged_nor_changed(bars):
    misty = hazed(scene(2), 0.7)
    torch.testing.assert_close(restorer()(F.pad(misty, bars)), F.pad(restorer()(misty), bars))


def test_a_sky_or_a_blank_frame_is_no_bar():
    sky = photo("coffee", 96, 160).lerp(torch.tensor(0.9), torch.linspace(1.6, 0, 96).clamp(max=1)[:, None])
    assert find_picture(sky) == find_picture(torch.zeros(3, 96, 160)) == (0, 96, 0, 160)


def test_steady_haze_is_removed_steadily_though_each_frames_estimate_is_not():
    misty = hazed(scene(40), 0.8)
    added = 255 * (restorer(noise=0.08)(misty) - misty).mean((1, 2, 3))
    assert added.mean() < -40 and added.diff().abs().max() < 1


def test_haze_that_evolves_is_followed():
    clean, depth = scene(40), torch.linspace(1, 0.25, 96)[:, None]
    thickness = 0.3 + (torch.arange(40.0) / 10 - 1.5).clamp(0, 1)
    found = [frame.weather["beta"] for frame in restorer().stream(hazed(clean, thickness, depth=depth))]
    assert found == pytest.approx((thickness * depth[43]).tolist(), abs=0.1)


def test_a_passing_haze_is_removed_from_its_first_trace_and_no_longer_than_it_lasts():
    clean, depth = scene(40), torch.linspace(1, 0.25, 96)[:, None]
    thickness = torch.tensor([0.0] * 12 + [0.17, 0.5] + [0.9] * 10 + [0.4] + [0.0] * 15)
    misty = F.interpolate(hazed(clean, thickness, depth=depth), DETAILED_SIZE)  # Its overview is then exact.
    frames = list(restorer().stream(misty))
    assert [bool(frame.weather["haze"]) for frame in frames] == (thickness > 0).tolist()
    assert frames[13].weather["beta"] == pytest.approx(0.5 * depth[43].item(), abs=0.05)


@pytest.mark.parametrize(
    "white",
    [
        (torch.arange(36.0) / 30 - 0.15).clamp(0, 1),
        (1 - torch.arange(36.0) / 12).clamp(min=0),
        0.5 * (torch.arange(36) == 9),
    ],
    ids=["fade out", "fade in", "flash"],
)
def test_fades_and_flashes_are_not_haze(white):
    clip = as_bytes(scene(36).lerp(torch.tensor(1.0), white.view(-1, 1, 1, 1)))
    assert torch.equal(restorer()(clip), clip)


@pytest.mark.parametrize(
    ("side", "every", "size"),
    [(2, 12, (1080, 1200)), (4, 24, (1080, 1200)), (8, 48, (540, 600))],
    ids=["fine", "seen at any size, but sharp", "coarse"],
)
def test_a_large_picture_is_restored_at_its_weathers_scale_and_keeps_its_own_detail(side, every, size):
    clean = F.interpolate(scene(), (1080, 1200), mode="bilinear") + 0.04 * (torch.arange(1200) % 2)
    rainy, judged = speckled(clean, side, every), restorer(haze="keep")
    restored = judged(rainy)
    assert judged.network.sizes[-1] == size
    assert psnr(restored, clean) > psnr(rainy, clean) + 5
    assert (restored[..., 1::2] - restored[..., ::2]).median() == pytest.approx(0.04, abs=0.005)


def test_soft_highlights_that_look_like_drops_only_up_close_are_kept():
    def restore(frames, view, **_):
        images = frames.flatten(0, 1)
        steps = (images[..., 1:] - images[..., :-1]).abs().amax((1, 2, 3), keepdim=True)
        return Restoration(images.lerp(images.clamp(max=0.5), (steps < 0.04).float()).view_as(frames))

    waves = torch.sin(torch.arange(1200) / 10)
    picture, judged = (0.5 + 0.3 * waves[:1080, None] * waves).expand(3, -1, -1), restorer(haze="keep")
    judged.network.restore = restore
    assert psnr(restore(picture[None, None], WHOLE).frames[0, 0], picture) < 25
    assert torch.equal(judged(picture), picture)


def test_a_large_pictures_small_shadows_show_that_its_air_is_clear():
    picture = as_bytes(0.2 + 0.6 * torch.rand(1, 1, 1100, 1500, generator=torch.Generator().manual_seed(0))).squeeze(0)
    picture = (picture * (picture > 64)).expand(3, -1, -1)  # One pixel in twelve is black.
    judged, seen = restorer(), []
    judged.network.restore = lambda frames, view, **_: Restoration(frames.clone())
    judged.estimator.haze.register_forward_pre_hook(lambda _, given: seen.append(given[0]))
    judged(picture)
    assert (seen[0].lowest == 0).float().mean() > 0.5


def test_enlarging_is_torchs_bicubic():
    maps = torch.rand(2, 3, 11, 17, generator=torch.Generator().manual_seed(0)).mT
    torch.testing.assert_close(
        enlarge(maps, (90, 31)), F.interpolate(maps, (90, 31), mode="bicubic"), atol=1e-4, rtol=0
    )


def test_a_network_that_trusts_its_neighbours_leaves_a_flash_alone():
    class Darkest(Despeckler):
        limits = Limits(multiple=1, halo=8, values_per_pixel=20, lookahead=2)

        def restore(self, frames, view=WHOLE, *, state=None, keep=None):
            return Restoration(frames.amin(1, keepdim=True).expand_as(frames)[:, :keep])

    clip = scene().repeat(7, 1, 1, 1)
    clip[3] = (clip[3] + 0.2).clamp(max=1)
    assert torch.equal(Restorer(Darkest(), tune=False, haze="keep")(clip), clip)


def test_the_summary_of_a_part_counts_only_its_own_frames(tmp_path):
    write_frames(tmp_path / "in.mp4", map(as_array, as_bytes(hazed(scene(), 0.5)).expand(20, -1, -1, -1)), 10)
    summary = restorer()(tmp_path / "in.mp4", tmp_path / "out.mp4", start=1, duration=0.5)
    assert summary.weather == "removed haze in 5 of 5 pictures"


def test_a_runs_summary_says_what_was_found(tmp_path):
    pictures = {
        "clear": scene(),
        "misty": hazed(scene(), 0.5),
        "both": speckled(hazed(scene(), 0.5), 2, 12).clamp(0, 1),
    }
    for name, picture in pictures.items():
        write_rgb(tmp_path / "in" / f"{name}.png", as_array(as_bytes(picture)[0]))
    assert str(restorer()(tmp_path / "in", tmp_path / "out")) == (
        "3 restored; removed haze in 2 of 3 pictures, and rain, snow or drops in 1 of 3 pictures"
    )
    assert restorer()(tmp_path / "in/misty.png", tmp_path / "a.png").weather == "removed haze"
    assert restorer()(tmp_path / "in/clear.png", tmp_path / "b.png").weather == "found nothing to remove"
