"""The graphs against Restorer in torch, and the files against Restorer in ONNX Runtime."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from realweather import RealWeatherError, Restorer
from realweather.archs.estimator.haze import HazeEstimate
from realweather.archs.orcanet.flow import LucasKanadeFlow
from realweather.cli.app import app
from realweather.inference.onnx.exporting import export_onnx
from realweather.inference.onnx.graphs import JUDGING_STATE, PhotoGraph, VideoGraph, _judged
from realweather.inference.weights.formats import checkpoint_contents
from realweather.utils.resampling import make_overview, pad_to_multiple
from tests.archs.orcanet.tiny import tiny_orcanet
from tests.inference.judging.test_judging import Despeckler, hazed, scene, speckled
from tests.inference.toy_networks import TINY_UTILITYIR, Gain, Smoother, pan, psnr, stirred

LIGHT_PHOTO = {
    "type": "UtilityIRLite",
    "width": 4,
    "residual_blocks": 1,
    "plain_blocks": [0, 0, 0],
    "overview_size": None,
}


def documented(function, tmp_path, monkeypatch):
    """A function of docs/onnx.md, which opens its model in the working folder."""
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/onnx.md").read_text("utf-8"), re.S)
    names = {}
    exec(next(block for block in blocks if f"def {function}" in block), names)
    return names[function]


def as_bytes(clip):
    return (255 * clip).round().byte().movedim(-3, -1).numpy()


def differ(first, second):
    return np.abs(first.astype(int) - second).max()


@pytest.mark.parametrize("weather", ["clear", "haze", "specks", "both", "blank"])
def test_the_photo_graph_judges_as_restorer_does(weather):
    image = torch.full((1, 3, 96, 160), 0.6) if weather == "blank" else scene()
    image = speckled(image, 2, 16) if weather in ("specks", "both") else image
    image = hazed(image, 0.7) if weather in ("haze", "both") else image
    result = PhotoGraph(Despeckler())(image)
    assert torch.allclose(result, Restorer(Despeckler(), tune=False)(image), atol=1e-5)
    assert torch.equal(result, image) == (weather in ("clear", "blank"))


def test_a_window_is_judged_as_restorer_judges_so_short_a_shot():
    network, clip = Despeckler(), hazed(speckled(scene(4), 2, 16), 0.7)
    result, _ = _judged(network, clip, network(clip), torch.zeros(JUDGING_STATE))
    assert torch.allclose(result, Restorer(network, tune=False)(clip), atol=1e-5)


def test_the_state_keeps_faint_haze_found_and_lets_new_haze_in_gradually():
    network, clear = Despeckler(), scene(2)

    def judge(thickness, state):
        clip = hazed(clear, thickness)
        result, state = _judged(network, clip, clip, state)
        return float((result - clip).abs().mean()), state

    start = torch.zeros(JUDGING_STATE)
    (whole, after_haze), (_, after_clear) = judge(0.7, start), judge(0.0, start)
    assert judge(0.1, start)[0] == 0 and judge(0.1, after_haze)[0] > 0.03
    assert 0 < judge(0.7, after_clear)[0] < whole / 2


@pytest.mark.parametrize(
    "options",
    [{"light": True}, {"prompt_update": "literal"}, {"propagation": False}, {"static_prompt": False, "cied": False}],
    ids=str,
)
def test_the_state_vector_carries_all_that_restorer_does(options):
    network = tiny_orcanet(**options).eval()
    graph, state, windows = VideoGraph(network, 2), torch.zeros(1), []
    clip = pan("coffee", 6 + graph.length, 37, 50)
    with torch.no_grad():
        for start in range(0, 8, 2):
            restored, state = graph(clip[start : start + graph.length], state)
            windows.append(restored)
    assert psnr(torch.cat(windows), Restorer(network, tune=False, window=2, find_cuts=False)(clip)[:8]) > 100


def test_what_is_done_otherwise_for_export_gives_the_same_pixels(monkeypatch):
    flow, images = LucasKanadeFlow(), pan("coffee", 2, 48, 64, step=3)

    def results():
        grey = images.mean(1, keepdim=True)
        overviews = (make_overview(images, size) for size in [(7, 9), (48, 64), (100, 70)])
        return [*overviews, pad_to_multiple(images, 16), flow(grey[:1], grey[1:])]

    expected = results()
    monkeypatch.setattr(torch.compiler, "is_exporting", lambda: True)
    assert all(torch.allclose(*pair, atol=1e-5) for pair in zip(results(), expected, strict=True))


def test_the_command_writes_a_photo_model_that_the_docs_run(tmp_path, monkeypatch):
    import onnx

    network = stirred(LIGHT_PHOTO | {"estimator": True})
    network.estimator.haze.verdict.bias.data[0] = 5
    torch.save(checkpoint_contents(LIGHT_PHOTO | {"estimator": True}, network.state_dict()), tmp_path / "net.pth")
    command = ["export", str(tmp_path / "net.pth"), "-o", str(tmp_path / "photo.onnx")]
    assert "agrees with torch" in CliRunner().invoke(app, command, catch_exceptions=False).output
    assert "exists already" in str(CliRunner().invoke(app, command).exception)

    model = onnx.load(tmp_path / "photo.onnx")
    onnx.checker.check_model(model)
    assert {node.domain for node in model.graph.node} == {""} and not model.functions
    assert str(Path(__file__).parents[2]).encode() not in model.SerializeToString()
    restore, restorer = documented("restore_photo", tmp_path, monkeypatch), Restorer(network, tune=False)
    for size in [(64, 96), (45, 211), (5, 3)]:
        image = pan("coffee", 1, *size)[0]
        pixels = as_bytes(image)
        assert differ(restore(pixels), as_bytes(restorer(torch.from_numpy(pixels).movedim(-1, 0) / 255))) <= 1
        assert differ(restore(pixels), pixels) > 30


class SteadyHaze(torch.nn.Module):
    def forward(self, overview):
        ones = torch.ones_like(overview.mean[..., :1, :1])
        return HazeEstimate(overview.mean.mean((1, 2, 3)) + 2, 0.3 * ones, 0.8 * ones)


def test_a_video_model_runs_as_the_docs_say(tmp_path, monkeypatch):
    monkeypatch.setattr(LucasKanadeFlow, "MAX_LEVELS", 1)  # Each level takes seconds to convert.
    network = tiny_orcanet(light=True, passes=2, encoder_blocks=(), decoder_blocks=(), middle_blocks=0, cied=False)
    network.limits, network.fpg.dynamic = replace(network.limits, lookahead=1), None
    network.estimator = Despeckler().estimator
    network.estimator.haze = SteadyHaze()
    export_onnx(network, tmp_path / "video.onnx", window=2)
    clip = as_bytes(pan("coffee", 7, 30, 41))
    restored = np.stack(list(documented("restore_video", tmp_path, monkeypatch)(clip)))
    expected = Restorer(network, tune=False, window=2, find_cuts=False)(clip)
    assert restored.shape == clip.shape and differ(restored[:4], expected[:4]) <= 1 < differ(restored, clip)


class Bound(Gain):
    """Does what depends on the size in Python, so that a graph holds only the traced case."""

    def forward(self, image):
        return image * (0.5 if image.shape[-1] > 200 else 1)


class Branching(Gain):
    def forward(self, image):
        return image if image.mean() > 0.5 else image.numpy()


@pytest.mark.parametrize(
    ("network", "window", "message"),
    [
        (Bound, None, r"agrees with torch to \d+\.\d dB, and 45 is needed"),
        (Branching, None, "cannot be written as ONNX"),
        (Smoother, None, "only ORCANet and ORCANetLite"),
        (lambda: stirred(TINY_UTILITYIR), 2, "--window is for video networks"),
        (tiny_orcanet, 0, "expected 1 to 16"),
    ],
)
def test_no_file_is_kept_of_what_cannot_be_exported(tmp_path, network, window, message):
    (path := tmp_path / "model.onnx").write_text("earlier")
    with pytest.raises(RealWeatherError, match=message) as caught:
        export_onnx(network(), path, window=window, overwrite=True)
    assert "\n" not in str(caught.value)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "earlier"
