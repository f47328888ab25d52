import math

import cv2
import numpy as np
import pytest
import torch
from skimage import data
from torch.nn import functional as F

from realweather.synthesis import plan_weather, prior_depth, render
from realweather.synthesis.camera import compress, expose
from realweather.synthesis.haze import add_haze
from realweather.synthesis.lens import add_lens_drops
from realweather.synthesis.particles import Sprites, place
from realweather.synthesis.rendering import add_haze_alone, whole_canvas
from realweather.synthesis.splat import splat
from realweather.synthesis.tables import Camera, Haze, Lens, Particles, tabulate

ALL = ("haze", "rain", "snow")


def photo(frames=1):
    return (torch.from_numpy(data.coffee()[::3, ::3].copy()).permute(2, 0, 1) / 255).repeat(frames, 1, 1, 1)


def sprites_of(particles, size=(480, 640)):
    return place(tabulate(particles, 1), whole_canvas(torch.empty(1, 0, *size)), size)


def test_haze_by_hand():
    hazy = add_haze(
        torch.full((1, 3, 1, 1), 0.2),
        torch.full((1, 1, 1, 1), 0.5),
        torch.tensor([2.0]),
        torch.tensor([[0.9, 0.8, 0.7]]),
    )
    through = math.exp(-1)
    assert hazy.flatten().tolist() == pytest.approx([0.2 * through + air * (1 - through) for air in (0.9, 0.8, 0.7)])


@pytest.mark.parametrize(("setting", "types"), [(4, ALL), ("wide", (*ALL, "drops"))])
def test_a_seed_gives_the_same_weather_in_any_window(setting, types):
    clean = photo(6)
    depth = prior_depth(clean)

    def frames(seed, start, stop):
        plan = plan_weather(setting, seed=seed, frames=6, types=types)
        return render(clean[start:stop], depth[start:stop], plan.window(start, stop))

    whole = frames(1, 0, 6)
    assert torch.equal(whole, frames(1, 0, 6))
    torch.testing.assert_close(whole[4:], frames(1, 4, 6), atol=1e-4, rtol=0)
    assert (whole - frames(2, 0, 6)).abs().mean() > 0.01
    assert torch.equal(clean, photo(6))


def test_clear_frames_are_untouched():
    plan = plan_weather(5, seed=0, frames=40)
    clear = next(index for index, label in enumerate(plan.labels()) if not any(label["types"]))
    assert torch.equal(render(photo(), prior_depth(photo()), plan.window(clear, clear + 1)), photo())


def test_the_scene_hides_particles_behind_it():
    sprites = sprites_of(Particles(3, 0, density=800, radius=3, opacity=1, reach=1.0))
    open_air, wall = (splat(sprites, torch.full((1, 1, 480, 640), distance)) for distance in (1.01, 0.5))
    in_front = Sprites(*(values[sprites.distance < 0.5] for values in sprites))
    assert 0 < wall.sum() < 0.8 * open_air.sum()
    assert torch.equal(wall, splat(in_front, torch.full((1, 1, 480, 640), 1.01)))
    assert not splat(sprites, torch.zeros(1, 1, 480, 640)).any()


def test_splatting_equals_compositing_one_particle_after_another():
    sprites = sprites_of(Particles(5, 0, density=60, radius=60, opacity=0.7, fall=40, exposure=1), (48, 48))
    depth = torch.linspace(0, 0.6, 48).expand(1, 1, 48, 48).contiguous()
    expected = torch.full_like(depth, 0.2)
    for index in range(len(sprites.x)):
        alpha = splat(Sprites(*(values[index : index + 1] for values in sprites)), depth)
        expected = (1 - alpha) * expected + alpha * 0.9
    alpha = splat(sprites, depth)
    assert alpha.max() > 0.7
    torch.testing.assert_close((1 - alpha) * 0.2 + alpha * 0.9, expected, atol=1e-5, rtol=0)


def test_far_particles_are_thinner_shorter_and_fainter():
    sprites = sprites_of(Particles(1, 0, density=3000, radius=3, opacity=0.5, fall=30, exposure=0.5, reach=1.0))
    near, far = sprites.distance < 0.3, sprites.distance > 0.8
    for values in (sprites.radius_x, sprites.half_length, sprites.opacity):
        assert values[far].mean() < 0.85 * values[near].mean()


def test_particles_persist_and_move_with_gravity_and_wind():
    start = Particles(2, 0, density=300, radius=3, opacity=1, fall=4, wind=2, flatness=0.3, reach=1.0)
    before, after = sprites_of(start), sprites_of(start._replace(time=1, drift=2))
    first, second = (before.phase[:, None] == after.phase).nonzero().T
    inside = (before.y[first] < 400) & (before.x[first] < 600)
    first, second = first[inside], second[inside]
    assert len(first) > 250
    nearness = (0.7 + 0.3) / (before.distance[first] + 0.3)
    torch.testing.assert_close(after.x[second] - before.x[first], 2 * nearness, atol=1e-2, rtol=0)
    fall = (after.y[second] - before.y[first]) / nearness
    assert 0.79 * 4 < fall.min() < fall.max() < 1.21 * 4


def test_density_is_for_each_unit_of_area_from_the_first_frame():
    for time in (0, 500):
        sprites = sprites_of(Particles(0, time, density=1000, radius=1, opacity=1, fall=5), (480, 960))
        assert len(sprites.x) == pytest.approx(2000, rel=0.01)
        assert (sprites.y < 240).float().mean() == pytest.approx(0.5, abs=0.04)


def test_weather_looks_alike_at_every_resolution():
    window = plan_weather(3, seed=4, frames=9, types=("rain", "snow")).window(4, 5)
    small, large = (render(torch.zeros(1, 3, side, side), torch.ones(1, 1, side, side), window) for side in (480, 960))
    assert large.mean() == pytest.approx(float(small.mean()), rel=0.1)
    assert np.corrcoef(F.avg_pool2d(large, 2).flatten(), small.flatten())[0, 1] > 0.97


def test_lens_drops_stay_where_they_are():
    plan = plan_weather("wide", seed=3, frames=200, types=["drops"])
    window = plan.window(50, 52)
    window["camera"].zero_()
    change = render(photo(2), prior_depth(photo(2)), window) - photo(2)
    assert change.abs().max() > 0.1
    assert (change[0] - change[1]).abs().mean() < 0.2 * change.abs().mean()


def test_a_crop_gets_the_lens_drops_of_its_frame_even_from_beyond_its_border():
    clean, window = photo(), plan_weather("wide", seed=3, frames=1, types=["drops"]).window(0, 1)
    tables, canvas = (window["drops"], tabulate(Lens(1, defocus=20, refraction=1, sky=1), 1)), whole_canvas(clean)
    whole = add_lens_drops(clean, *tables, canvas, clean)
    crop = add_lens_drops(
        clean[..., 30:90, 50:120], *tables, canvas._replace(top=canvas.top + 30, left=canvas.left + 50), clean
    )
    assert (crop - clean[..., 30:90, 50:120]).abs().max() > 0.1
    torch.testing.assert_close(crop, whole[..., 30:90, 50:120], atol=0.005, rtol=0)


def test_a_drop_shows_the_scene_upside_down_and_adds_no_light_of_its_own():
    drops, lens = (
        tabulate(Particles(0, 0, 30, radius=30, opacity=1, reach=0), 1),
        tabulate(Lens(1, 1, 0.8, sky=0.25), 1),
    )
    grey = torch.full((1, 3, 240, 240), 0.5)
    torch.testing.assert_close(add_lens_drops(grey, drops, lens, whole_canvas(grey), grey), grey, atol=1e-3, rtol=0)

    brighter_below = grey * torch.linspace(0.4, 1.6, 240)[:, None]
    steps = add_lens_drops(brighter_below, drops, lens, whole_canvas(grey), brighter_below)[0, 0].diff(dim=0)
    inside = splat(place(drops, whole_canvas(grey), (240, 240)), grey[:, :1])[0, 0, 1:] > 0.5
    assert (steps[inside] < 0).float().mean() > 0.7


def test_compression_loses_about_what_jpeg_does():
    clean = photo()
    pixels = (clean[0].permute(1, 2, 0) * 255).round().byte().numpy()
    jpeg = cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 50])[1], cv2.IMREAD_COLOR)
    error = (compress(clean, tabulate(Camera(compression=1), 1)) - clean).square().mean().sqrt()
    assert error == pytest.approx(np.sqrt(np.mean((jpeg / 255 - pixels / 255) ** 2)), rel=0.25)


def test_compression_stores_colour_at_half_the_size_even_at_high_quality():
    stripes = torch.tensor([0.6, 0.45, 0.5])[:, None, None].lerp(
        torch.tensor([0.4, 0.55, 0.5])[:, None, None], torch.arange(16.0).expand(16, 16) % 2
    )
    red, green, _ = compress(stripes[None], tabulate(Camera(compression=0.08), 1))[0]
    assert (red - green).std() < 0.35 * (stripes[0] - stripes[1]).std()


def test_fineness_shrinks_most_particles_and_keeps_the_largest():
    even = Particles(3, 0, density=3000, radius=6, opacity=1, flatness=100)
    before, after = (sprites_of(even._replace(fineness=fineness)).radius_x for fineness in (0, 2))
    assert after.median() == pytest.approx(0.3 * before.median().item(), rel=0.05)
    assert after.max() == pytest.approx(before.max().item(), rel=0.02)


def test_balanced_rain_leaves_its_grain_but_no_veil():
    grey, weather = torch.full((1, 3, 96, 128), 0.3), plan_weather(1, seed=0, frames=1, types=["rain"]).window(0, 1)
    rain = Particles(0, 0, density=9000, radius=2, opacity=0.3, fall=60, exposure=1, reach=0)
    veiled, balanced = (
        render(grey, grey[:, :1], weather | {"rain": tabulate(rain._replace(balanced=share), 1)}) for share in (0, 1)
    )
    assert veiled.mean() > 0.4 and balanced.mean() == pytest.approx(0.3, abs=1e-4)
    assert balanced.std() == pytest.approx(veiled.std().item(), rel=1e-3)


def test_noise_has_its_stated_size():
    noise = expose(torch.zeros(2, 3, 64, 64), tabulate(Camera(seed=np.arange(2), noise=0.02), 2))
    assert noise.std() == pytest.approx(0.02, rel=0.05)
    assert not torch.equal(noise[0], noise[1])


def test_the_prior_puts_the_ground_near_and_the_top_far():
    depth = prior_depth(photo())
    assert depth[..., :10, :].mean() > 0.9
    assert depth[..., -10:, :].mean() < 0.4


def test_sideways_weather_is_the_transposed_frames_weather():
    plan, clean = plan_weather(3, seed=0, frames=9, types=("rain", "snow")), photo()
    depth = prior_depth(clean)
    assert torch.equal(
        render(clean, depth, plan.sideways().window(4, 5)), render(clean.mT, depth.mT, plan.window(4, 5)).mT
    )


def test_haze_can_leave_the_foreground_clear_and_glow_towards_the_top():
    table = tabulate(Haze(2.0, 0.5, 0.5, 0.5, clear_within=0.5, glow_y=0.2), 1)
    black, depth = torch.zeros(1, 3, 4, 2), torch.tensor([0.75, 0.75, 0.5, 0.25]).view(1, 1, 4, 1).expand(1, 1, 4, 2)
    hazy = add_haze_alone(black, depth, table, whole_canvas(black))
    # Half of the far part lies in haze, and the rows' centres are 0.75 and 0.25 of the way from the middle to the top.
    expected = [(1 - math.exp(-1)) * 0.5 * (1 + 0.2 * height) for height in (0.75, 0.25)] + [0, 0]
    assert hazy[0, 0, :, 0].tolist() == pytest.approx(expected)
