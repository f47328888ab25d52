import itertools

import pytest
import torch

from realweather import synthesis
from realweather.inference.cuts import is_cut, thumbnail
from realweather.media.video.io import read_frames
from tests.inference.toy_networks import pan, photo

PHOTOS = ("astronaut", "coffee", "chelsea", "rocket")


def cuts_in(frames):
    small = [thumbnail(frame) for frame in frames]
    return [index for index in range(1, len(small)) if is_cut(small[index - 1], small[index])]


@pytest.mark.parametrize(("setting", "seed"), [(4, 1), (5, 1), *(("wide", seed) for seed in range(14))])
def test_cuts_are_found_through_weather_which_makes_none_itself(setting, seed):
    clean = torch.cat([pan(name, 4, 96, 160, step=3) for name in PHOTOS])
    window = synthesis.plan_weather(setting, seed=seed, frames=len(clean)).window(0, len(clean))
    assert cuts_in(synthesis.render(clean, synthesis.prior_depth(clean), window)) == [4, 8, 12]


def test_a_flash_sudden_haze_and_a_fast_pan_are_not_cuts():
    image = photo("coffee", 96, 160)
    transmission = torch.linspace(0.1, 0.6, 96)[:, None]
    assert not cuts_in([image, (1.6 * image).clamp(max=1), image, image * transmission + 0.9 * (1 - transmission)])
    assert not cuts_in(pan("coffee", 4, 96, 160, step=24))


def test_snow_on_a_blank_sky_is_no_cut_but_leaving_black_is():
    flakes = torch.rand(5, 1, 24, 40, generator=torch.Generator().manual_seed(0)) < 0.05
    sky = 0.6 + 0.4 * flakes.repeat_interleave(4, 2).repeat_interleave(4, 3).expand(-1, 3, -1, -1)
    assert not cuts_in(sky)
    assert cuts_in([torch.zeros(3, 96, 160), torch.zeros(3, 96, 160), photo("coffee", 96, 160)]) == [2]


def test_real_footage_is_cut_only_where_it_was_joined(shared):
    paths = [shared / "data" / name for name in ("real/rain_yard.mp4", "davis/tennis.mp4", "davis/car-shadow.mp4")]
    frames = [frame for path in paths for frame in itertools.islice(read_frames(path), 15)]
    assert cuts_in(torch.tensor(frame).permute(2, 0, 1) for frame in frames) == [15, 30]
