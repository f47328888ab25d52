import json
import sys
from importlib import import_module

import numpy as np
import pytest
import torch
from basicsr.models.video_recurrent_model import VideoRecurrentModel
from basicsr.utils.registry import ARCH_REGISTRY

from realweather.errors import RealWeatherError
from realweather.host import launch
from realweather.media.frames import write_rgb
from tests.host import tiny


@pytest.fixture
def stock(tmp_path):
    """A recipe of BasicSR's own parts alone, with the keys that its examples have."""
    for index in range(3):
        image = np.random.default_rng(index).integers(256, size=(32, 32, 3), dtype=np.uint8)
        write_rgb(tmp_path / "gt" / f"{index}.png", image)
        write_rgb(tmp_path / "lq" / f"{index}.png", image[::2, ::2].copy())
    pairs = {"type": "PairedImageDataset", "io_backend": {"type": "disk"}}
    pairs |= {"dataroot_gt": str(tmp_path / "gt"), "dataroot_lq": str(tmp_path / "lq")}
    loading = {"num_worker_per_gpu": 0, "batch_size_per_gpu": 2, "dataset_enlarge_ratio": 1, "prefetch_mode": None}
    return {
        "name": "tiny",
        "model_type": "SRModel",
        "scale": 2,
        "num_gpu": 0,
        "manual_seed": 0,
        "datasets": {
            "train": {"name": "pairs", **pairs, **loading, "gt_size": 16, "use_hflip": True, "use_rot": True},
            "val": {"name": "pairs", **pairs},
        },
        "network_g": {"type": "MSRResNet", "num_feat": 4, "num_block": 1, "upscale": 2},
        "path": {"pretrain_network_g": None, "strict_load_g": True, "resume_state": None},
        "train": {
            "ema_decay": 0.9,
            "optim_g": {"type": "Adam", "lr": 1e-3, "weight_decay": 0, "betas": [0.9, 0.99]},
            "scheduler": {"type": "MultiStepLR", "milestones": [6], "gamma": 0.5},
            "total_iter": 8,
            "warmup_iter": 3,
            "pixel_opt": {"type": "L1Loss", "loss_weight": 1.0, "reduction": "mean"},
        },
        "val": {
            "val_freq": 4.0,
            "save_img": False,
            "metrics": {"psnr": {"type": "calculate_psnr", "crop_border": 2, "better": "higher"}},
        },
        "logger": {"print_freq": 1, "save_checkpoint_freq": 4.0, "use_tb_logger": False},
        "dist_params": {"backend": "nccl", "port": 29500},
    }


def test_basicsrs_own_model_trains_resumes_exactly_and_tests(tmp_path, stock):
    whole = tiny.run(tmp_path / "a", base=stock)
    tiny.run(tmp_path / "b", base=stock, train={"total_iter": 5})
    tiny.assert_same(tiny.weights(tiny.run(tmp_path / "b", "--auto_resume", base=stock)), tiny.weights(whole))
    assert "iter:       3, lr:(1.000e-03,)" in tiny.log_of(whole)

    path = {"pretrain_network_g": str(whole / "models" / "net_g_8.pth"), "param_key_g": "params_ema"}
    recipe = tiny.write_recipe(tmp_path, stock, datasets={"train": None}, path=path, val={"save_img": True})
    launch.test(["-opt", recipe], tmp_path)
    last_score = tiny.log_of(whole).rpartition("# psnr: ")[2].split()[0]
    assert f"# psnr: {last_score}" in tiny.log_of(tmp_path / "results" / "tiny")
    with pytest.raises(RealWeatherError, match="has no ema"):
        launch.test(["-opt", recipe, "--force_yml", "path:param_key_g=ema"], tmp_path)


def test_basicsrs_own_model_trains_on_two_cpu_ranks(tmp_path, stock):
    recipe = tiny.write_recipe(tmp_path, stock)
    assert tiny.on_two_ranks(lambda _: launch.train(["-opt", recipe, "--launcher", "pytorch"], tmp_path)) == [0, 0]
    alone = tiny.run(tmp_path / "alone", base=stock, datasets={"train": {"batch_size_per_gpu": 4}})
    torch.testing.assert_close(tiny.weights(tmp_path / "experiments" / "tiny"), tiny.weights(alone))


def test_basicsrs_own_model_averages_buffers_too(tmp_path, stock):
    changes = {"network_g": {"type": "TinyHostNet", "fussy": True}, "datasets": tiny.RECIPE["datasets"], "val": None}
    saved = tiny.weights(tiny.run(tmp_path, base=stock, **changes))
    assert saved["params_ema"]["middle.0.num_batches_tracked"] == 8


@ARCH_REGISTRY.register()
class TinyHostFlow(torch.nn.Sequential):
    def __init__(self):
        super().__init__(torch.nn.Conv2d(3, 3, 1))
        self.spynet = torch.nn.Conv2d(3, 3, 1)


def test_basicsrs_video_model_stays_frozen_on_resuming_and_validates_its_ema(tmp_path, stock, monkeypatch):
    validated = []  # Its own validation needs a GPU.
    monkeypatch.setattr(VideoRecurrentModel, "nondist_validation", lambda model, *_: validated.append(model.net_g))
    changes = {"model_type": "VideoRecurrentModel", "network_g": {"type": "TinyHostFlow"}, "train": {"fix_flow": 6}}
    base = tiny.merged(stock | {"datasets": tiny.RECIPE["datasets"]}, changes)
    whole = tiny.weights(tiny.run(tmp_path / "a", base=base))
    tiny.assert_same(validated[-1].state_dict(), whole["params_ema"])
    tiny.run(tmp_path / "b", base=base, train={"total_iter": 3})
    tiny.assert_same(tiny.weights(tiny.run(tmp_path / "b", "--auto_resume", base=base)), whole)


@pytest.mark.parametrize(
    ("force", "message"),
    [
        ("train:clip_grad_norm=1", "only realweather's models"),
        ("train:optim_g:type=Muon", "expected Adam"),
        ("logger:keep_checkpoint=1", "did you mean keep_checkpoints"),
        ("path:weights=a", "path.weights: unknown key"),
        ("datasets:val:dataroot_gt=nowhere", "datasets.val: .*nowhere"),
    ],
)
def test_what_basicsrs_own_model_would_ignore_is_refused(tmp_path, stock, force, message):
    with pytest.raises(RealWeatherError, match=message):
        tiny.run(tmp_path, "--force_yml", force, base=stock)


def test_our_model_takes_basicsrs_data_sets_and_metrics(tmp_path, stock):
    same_size = {"dataroot_lq": str(tmp_path / "gt")}
    changes = {"model_type": "WeatherModel", "scale": 1, "network_g": {"type": "TinyHostNet"}}
    folder = tiny.run(tmp_path, base=stock, datasets={"train": same_size, "val": same_size}, **changes)
    figures = json.loads((folder / "validation" / "8.json").read_text())["pairs"]
    assert (figures["frames"], figures["input_psnr"]) == (3, 100) and 20 < figures["psnr"] < 100


def test_our_parts_train_in_an_unpatched_basicsr(tmp_path, stock):
    tiny.run(tmp_path / "ours")
    pipeline = import_module("basicsr.train")
    functions = [value for value in vars(pipeline).values() if callable(value)]
    assert all(function.__module__.startswith("basicsr.") for function in functions)

    photos = {"type": "AllWeatherDataset", "name": "builtin", "dataroot": "builtin", "gt_size": 32}
    recipe = tiny.write_recipe(
        tmp_path,
        stock | {"datasets": {"train": photos | {"num_worker_per_gpu": 0, "batch_size_per_gpu": 1}}, "val": None},
        network_g={"type": "UtilityIR", "width": 8},
        train={"total_iter": 2, "pixel_opt": {"type": "SSIMLoss"}},
        logger={"save_checkpoint_freq": 1},
    )

    def users_script():
        sys.argv = ["train.py", "-opt", recipe]
        pipeline.train_pipeline(str(tmp_path))

    assert tiny.exit_code(tiny.fork(users_script)) == 0
    first, second = (tiny.weights(tmp_path / "experiments" / "tiny", label)["params"] for label in (1, 2))
    assert any(not torch.equal(first[name], second[name]) for name in first)
