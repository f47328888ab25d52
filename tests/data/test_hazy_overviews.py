import numpy as np
import pytest
import torch
from skimage import data
from torch.utils.data import default_collate

from realweather.archs.estimator.haze import THICKEST
from realweather.archs.estimator.overview import DETAIL, DETAILED_SIZE, Overview
from realweather.data.hazy_overviews_dataset import HazyOverviewsDataset, film_overview
from realweather.data.sample_key import SampleKey
from realweather.data.samples import channels_first
from realweather.data.virtual_camera.depth_layouts import fog_banks
from realweather.data.virtual_camera.look_alikes import faded, in_a_studio, overcast
from realweather.data.virtual_camera.scene import Scene, Still, Viewport
from realweather.models.weather_estimator_model import FAINT_HAZE
from realweather.synthesis.styles import RandomDraws
from realweather.training.recording import as_recorded


@pytest.fixture(scope="module")
def batch():
    overviews = HazyOverviewsDataset({"dataroot_gt": "builtin"})
    return default_collate([overviews[SampleKey(0, number)] for number in range(48)])


def test_training_sees_the_overview_that_restoring_does():
    scene = Scene.draw(RandomDraws(np.random.default_rng(0)), Still.of(data.astronaut()), Still.of(data.coffee()), 1)
    frame = channels_first(scene.film(1, Viewport.overview(scene.size, DETAILED_SIZE))).float()
    torch.testing.assert_close(film_overview(scene, DETAIL).float(), torch.cat(Overview.of(frame)), atol=0.5, rtol=0)


def test_the_labels_undo_all_the_haze_that_can_be_removed(batch):
    hazy, airlight, thickness = batch["lq"][:, 0], batch["airlight"], batch["thickness"]
    assert 0 < (thickness.amax((1, 2, 3)) > THICKEST).sum() < (thickness.amax((1, 2, 3)) > 0).sum() < 40
    torch.testing.assert_close(airlight + (hazy - airlight) * thickness.clamp(max=THICKEST).exp(), batch["gt"])


def test_extremes_stay_around_the_mean_through_haze_and_recording(batch):
    overview = Overview(*batch["lq"].unbind(1))
    recorded = as_recorded(overview)
    for mean, lowest, highest in (overview, recorded):
        assert (lowest <= mean + 1e-6).all() and (mean <= highest + 1e-6).all()
    assert 0 < (recorded.mean - overview.mean).abs().mean() < 0.01


@pytest.mark.parametrize("seed", range(4))
def test_fog_banks_leave_one_part_clear_and_hide_another(seed):
    fog = fog_banks(RandomDraws(np.random.default_rng(seed)), channels_first(data.coffee()[None, ::4, ::4])[0])
    assert fog.shape == (1, 100, 150) and 0 <= fog.min() < 0.1 and 0.8 < fog.max() <= 1


@pytest.mark.parametrize("seed", range(4))
def test_an_overcast_day_has_a_grey_sky_and_a_ground_without_haze(seed):
    photo = np.repeat(np.uint8([[[90, 140, 230]], [[60, 120, 0]]]), 48, axis=0).repeat(128, axis=1)
    dull = overcast(RandomDraws(np.random.default_rng(seed)), Still.of(photo)).pixels
    assert np.ptp(dull[:48], axis=2).max() < 12 and dull[:48].mean() > 140
    assert (dull[48:] <= photo[48:]).all()


@pytest.mark.parametrize("seed", range(4))
def test_a_studio_shows_its_subject_before_a_larger_pale_backdrop(seed):
    pixels = in_a_studio(RandomDraws(np.random.default_rng(seed)), Still.of(np.zeros((96, 128, 3), np.uint8))).pixels
    assert (pixels > 140).mean() > 0.45 and (pixels <= 40).mean() > 0.03


@pytest.mark.parametrize("seed", range(4))
def test_fading_lifts_black_by_less_than_faint_haze_does(seed):
    pixels = faded(RandomDraws(np.random.default_rng(seed)), Still.of(np.zeros((8, 8, 3), np.uint8))).pixels
    assert 0 < pixels.min() == pixels.max() < 255 * (1 - np.exp(-FAINT_HAZE))
