import cv2
import numpy as np
import pytest
import torch
from basicsr.data import build_dataset
from skimage import data

from realweather import RealWeatherError
from realweather.data.filmed_photos_dataset import FilmedPhotosDataset
from realweather.data.sample_key import SampleKey
from realweather.data.virtual_camera.depth_layouts import behind_foreground
from realweather.data.virtual_camera.scene import Scene, Still, Viewport
from realweather.data.virtual_camera.shot import Shot
from realweather.media.video.io import write_frames
from realweather.synthesis.styles import RandomDraws


def dataset(root, **options):
    return build_dataset({"name": "filmed", "type": "FilmedPhotosDataset", "dataroot_gt": str(root), **options})


def test_a_pan_moves_the_picture_by_its_speed():
    photo = data.astronaut()
    shot = Shot(centre=(132, 224), scale=1.0, size=(48, 64), pan=(3, -2))
    assert np.array_equal(shot.film(photo, 0), photo[200:248, 100:164])
    assert np.array_equal(shot.film(photo, 5), photo[190:238, 115:179])


@pytest.mark.parametrize("seed", range(8))
def test_crop_and_overview_show_the_same_frame(seed):
    scene = Scene.draw(
        RandomDraws(np.random.default_rng(seed)), Still.of(data.astronaut()), Still.of(data.coffee()), 64
    )
    whole = scene.film(3, Viewport(scene.size)).astype(float)
    assert np.abs(scene.film(3, Viewport((32, 32), (20, 10))) - whole[:, 20:52, 10:42]).mean() < 0.5
    overview = scene.film(3, Viewport.overview(scene.size, (48, 80)))
    assert np.abs(overview[2] - cv2.resize(whole[2], (80, 48), interpolation=cv2.INTER_AREA)).mean() < 8


def test_a_sample_depends_on_its_draw_alone():
    photos = dataset("builtin", num_frame=2, gt_size=32)
    first, other, again = photos[SampleKey(0, 5)], photos[SampleKey(0, 6)], photos[SampleKey(0, 5)]
    assert first["lq"].shape == (2, 3, 32, 32)
    assert torch.equal(first["lq"], again["lq"])
    assert not torch.equal(first["gt"], other["gt"])


def test_folders_give_photos_and_stills_of_videos(tmp_path):
    cv2.imwrite(str(tmp_path / "Small Photo.JPG"), data.coffee()[:40, :50])
    write_frames(tmp_path / "clip.mp4", [data.astronaut()[:64, :64]] * 5, 25)
    photos = dataset(tmp_path)
    assert [photos[SampleKey(0, number)]["gt"].shape for number in range(len(photos))] == [(1, 3, 96, 96)] * 4


def test_bad_folders_are_named(tmp_path):
    with pytest.raises(RealWeatherError, match=r"absent: no such folder"):
        dataset(tmp_path / "absent")
    with pytest.raises(RealWeatherError, match="found no photos"):
        dataset(tmp_path)
    (tmp_path / "broken.png").write_text("no picture")
    with pytest.raises(RealWeatherError, match=r"broken\.png"):
        dataset(tmp_path)


@pytest.mark.parametrize("weather", ["haze", "rain+haze"])
def test_keep_haze_leaves_only_the_particles_between_input_and_target(weather):
    options = {"dataroot_gt": "builtin", "types": [weather], "gt_size": 64}
    kept, removed = (FilmedPhotosDataset(options | {"keep_haze": keep}) for keep in (True, False))
    pairs = [(kept[SampleKey(0, number)], removed[SampleKey(0, number)]) for number in range(6)]
    for one, other in pairs:
        assert torch.equal(one["lq"], other["lq"]) and not one["types"][0, 0]
        assert torch.equal(one["lq"], one["gt"]) == (weather == "haze")
    errors = [sum((pair[side]["lq"] - pair[side]["gt"]).abs().mean() for pair in pairs) for side in (0, 1)]
    assert errors[0] < 0.5 * errors[1]


@pytest.mark.parametrize("seed", range(4))
def test_dark_things_stand_in_front_of_pale_ones(seed):
    stripes = (20 + 200 * (torch.arange(80) // 8 % 2)).byte().expand(1, 3, 48, 80)
    layout = behind_foreground(RandomDraws(np.random.default_rng(seed)), torch.full((1, 1, 48, 80), 0.5), stripes)
    dark, pale = (layout[stripes[:, :1] == level].mean() for level in (20, 220))
    assert layout.min() >= 0.02 and layout.max() <= 1 and dark < 0.9 * pale
