import sys

import numpy as np
import pytest
from PIL import Image

from realweather.cli.app import main
from realweather.inference import restorer as restorer_module
from realweather.media.frames import read_rgb, write_rgb
from tests.media.samples import Pointwise, make_video, picture, save_frames


@pytest.fixture
def command(monkeypatch, tmp_path):
    """Runs `realweather restore` in tmp_path, and returns its exit status or its error."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["realweather", "restore", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code

    # It would change the allocator for every later test.
    monkeypatch.setattr("realweather.cli.restore.keep_freed_memory", lambda: None)
    monkeypatch.chdir(tmp_path)
    write_rgb(tmp_path / "in" / "[red]photo.png", picture())
    return run


@pytest.fixture
def loaded(monkeypatch):
    """The weights that were asked for, each of which stands for a network that halves the light."""
    names = []
    monkeypatch.setattr(restorer_module, "load_network", lambda name: names.append(name) or Pointwise(lambda x: x / 2))
    return names


@pytest.mark.parametrize(
    ("arguments", "weights"),
    [
        (["in/[red]photo.png"], ["utilityir-lite"]),
        (["in/a.mp4"], ["orcanet-lite"]),
        (["in/clip"], ["orcanet-lite"]),
        (["in/clip", "--as", "photo"], ["utilityir-lite"]),
        (["in"], ["utilityir-lite", "orcanet-lite"]),
        (["in", "--weights", "mine.pth"], ["mine.pth"]),
    ],
)
def test_default_weights(command, loaded, tmp_path, arguments, weights):
    make_video(tmp_path / "in" / "a.mp4")
    save_frames(tmp_path / "in" / "clip")
    assert command(*arguments, "-o", "out") == 0
    assert loaded == weights


@pytest.mark.parametrize(("options", "gain"), [([], 0.5), (["--passes", "2"], 0.25), (["--strength", "0.5"], 0.75)])
def test_options_reach_the_network(command, loaded, capsys, options, gain):
    extras = ["--side-by-side", "both.jpg", "--weather-file", "w.json", "--no-tune", "--device", "cpu", "--tile", "48"]
    assert command("in/[red]photo.png", "-o", "out.png", *extras, *options) == 0
    assert np.abs(read_rgb("out.png") - gain * picture()).max() <= 0.51
    with Image.open("both.jpg") as both:
        assert both.size == (128, 48)
    printed = capsys.readouterr()
    assert printed.out == "out.png: 1 restored\n"
    assert "[red]photo.png" in printed.err
    assert "1/1" in printed.err


def test_a_bad_file_in_a_folder_fails_the_command_but_not_the_rest(command, loaded, tmp_path):
    (tmp_path / "in" / "0.jpg").write_text("no photo")
    assert command("in", "-o", "out") == "error: 1 restored, 1 failed:\n  in/0.jpg: not a photo, or a truncated one"
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["[red]photo.png"]


def test_a_file_that_is_no_checkpoint_gets_one_line(command, tmp_path, capsys):
    (tmp_path / "weights.pth").write_text("no weights")
    error = command("in", "-o", "out", "--weights", "weights.pth")
    assert error.startswith("error: weights.pth: ")
    assert "\n" not in error
    assert capsys.readouterr().err == ""
    assert not (tmp_path / "out").exists()
