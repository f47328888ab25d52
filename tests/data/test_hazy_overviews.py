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
from realweather.data.virtual_camera.scene import Scene, Still, Viewport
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
