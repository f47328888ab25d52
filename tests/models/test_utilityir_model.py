import json
from pathlib import Path

import pytest
import torch
from basicsr.losses import build_loss
from PIL import Image
from torch.utils.data import default_collate

from realweather.archs.utilityir.utilityir_arch import UtilityIR
from realweather.archs.utilityir.utilityir_lite_arch import UtilityIRLite
from realweather.data.allweather_dataset import AllWeatherDataset
from realweather.data.filmed_photos_dataset import FilmedPhotosDataset
from realweather.data.sample_key import SampleKey
from realweather.data.samples import view_of
from realweather.host import launch
from realweather.models.utilityir_model import UtilityIRModel

OPTIONS = Path(__file__).parents[2] / "options"
SMALL = {"width": 8, "residual_blocks": 1, "reconstruction_blocks": 1}
LOSSES = {"pixel": "L1Loss", "ssim": "SSIMLoss", "severity": "MQRLoss", "contrastive": "WeatherContrastiveLoss"}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def objective(network, losses, **options):
    """The model without its optimiser, files and logs."""
    model = UtilityIRModel.__new__(UtilityIRModel)
    model.net_g, model.options = network, UtilityIRModel.Options(**options)
    model.losses = {name: build_loss({"type": kind}) for name, kind in losses.items()}
    return model


def batch_for(model, dataset, size, **options):
    samples = dataset({"phase": "train", "dataroot_gt": "builtin", "gt_size": 32, "raw": True, **options})
    return model.degrade_batch(default_collate([samples[SampleKey(0, number)] for number in range(size)]))


def test_the_papers_batch_feeds_every_loss_until_the_second_stage():
    model = objective(UtilityIR(**SMALL), LOSSES, fidelity_only_after=10)
    batch = batch_for(model, AllWeatherDataset, 2)
    assert batch["lq"].shape == (4, 1, 3, 32, 32)
    terms = model.compute_losses(batch, 10)
    assert terms.keys() == {f"l_{name}" for name in LOSSES}
    assert all(term > 0 for term in terms.values())
    assert model.compute_losses(batch, 11).keys() == {"l_pixel", "l_ssim"}
    assert model.stage(10) != model.stage(11)


def test_the_papers_layout_learns():
    model = objective(UtilityIR(**SMALL), LOSSES)
    batch, optimizer = batch_for(model, AllWeatherDataset, 2), torch.optim.Adam(model.net_g.parameters(), 1e-3)
    history = []
    for iteration in range(60):  # L1 begins to fall after 20 to 30 steps, by the CPU's rounding.
        history.append(model.compute_losses(batch, iteration))
        optimizer.zero_grad()
        sum(history[-1].values()).backward()
        optimizer.step()
    assert all(history[-1][name] < 0.6 * history[0][name] for name in ("l_pixel", "l_severity", "l_contrastive"))


def test_filmed_photos_train_the_light_layout_and_its_dehazer():
    network = UtilityIRLite(**SMALL, overview_size=(24, 40), dehazer_width=8)
    model = objective(network, LOSSES | {"pixel": "LogMSELoss", "beta": "HazeIntensityLoss", "haze": "L1Loss"})
    batch = batch_for(model, FilmedPhotosDataset, 3, overview_size=(24, 40))
    assert view_of(batch).overview.shape == (3, 1, 3, 24, 40)
    terms = model.compute_losses(batch, 1)
    assert terms.keys() == {f"l_{name}" for name in model.losses}
    sum(terms.values()).backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.net_g.parameters())


def test_the_recipe_has_the_papers_schedule():
    train = launch.load_recipe(OPTIONS / "utilityir_allweather.yml")["train"]
    epoch = 27_000 // 2
    assert (train["fidelity_only_after"], train["total_iter"]) == (40 * epoch, 70 * epoch)
    assert list(train["scheduler"]["points"][1]) == [18 * epoch, 1]


def test_a_further_loss_compares_images_in_the_first_stage():
    model = objective(UtilityIR(**SMALL), {"pixel": "L1Loss", "more": "MSELoss"}, fidelity_only_after=1)
    batch = batch_for(model, AllWeatherDataset, 1)
    error = model.net_g.restore(batch["lq"], view_of(batch)).frames - batch["gt"]
    torch.testing.assert_close(model.compute_losses(batch, 1)["l_more"], error.square().mean())
    assert list(model.compute_losses(batch, 2)) == ["l_pixel"]


def test_debug_training_gives_weights_that_the_test_recipes_score(tmp_path):
    launch.train(["-opt", str(OPTIONS / "utilityir_allweather.yml"), "--debug"], tmp_path)
    (weights,) = tmp_path.glob("experiments/*/models/net_g_latest.pth")
    folder = tmp_path / "set"
    for name, grey in (("data/0_rain.png", 100), ("gt/0_clean.png", 50)):
        (folder / name).parent.mkdir(parents=True)
        Image.new("L", (21, 18), grey).save(folder / name)
    for name in ("utilityir_raindrop", "utilityir_test1", "utilityir_snow100k"):
        forced = [f"path:pretrain_network_g={weights}", f"datasets:test:dataroot={folder}"]
        launch.test(["-opt", str(OPTIONS / f"test/{name}.yml"), "--force_yml", *forced], tmp_path)
        (figures,) = json.loads((tmp_path / "results" / name / "metrics.json").read_text()).values()
        assert figures["psnr"] == pytest.approx(14.15, abs=1)  # 50 grey levels apart, and hardly trained.
