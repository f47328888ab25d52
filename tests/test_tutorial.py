"""docs/tutorial.md, run as it is written but for its lengths."""

import csv
import json
import os
import re
import shlex
from pathlib import Path

import torch

from realweather.cli.app import app
from tests.host import tiny

PAGE = Path(__file__).parents[1] / "docs" / "tutorial.md"
SHORTER = {
    "total_iter=100": "total_iter=2",
    "total_iter: 200": "total_iter: 4",
    "--auto_resume\n": "--auto_resume --force_yml logger:print_freq=1\n",
    "--iterations 100": "--iterations 1",
    "--split val": "--split val --max-frames 2",
    "-o comparison.html": "-o comparison.html --limit 1",
}


def follow(folder):
    os.chdir(folder)
    page = PAGE.read_text(encoding="utf-8")
    for written, shorter in SHORTER.items():
        assert written in page
        page = page.replace(written, shorter)
    for language, text in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language != "sh":
            Path(re.match(r"# (\S+)\n", text)[1]).write_text(text, encoding="utf-8")
            continue
        for command in text.replace("\\\n", "").splitlines():
            program, *arguments = shlex.split(command)
            assert program == "realweather" and not app(arguments, standalone_mode=False)


def test_a_users_network_goes_from_their_file_to_the_table_and_the_figure(tmp_path):
    assert tiny.exit_code(tiny.fork(follow, tmp_path)) == 0  # Its registrations end with the fork.

    run = tmp_path / "experiments" / "mine"
    assert "Resuming training from epoch: 0, iter: 2." in tiny.log_of(run)
    assert torch.load(run / "models/net_g_4.pth")["network"] == {"type": "TwoFrameNet", "width": 32}
    assert "l_spectrum: " in tiny.log_of(run)
    assert json.loads((run / "validation/4.json").read_text())["builtin"]["psnr"] > 10
    assert len(list(tmp_path.glob("restored/*/*.png"))) == len(list(tmp_path.glob("weather/lq/*/*.png"))) > 0

    with (tmp_path / "table/orcanet-1.csv").open(encoding="utf-8-sig") as file:
        rows = {row[0]: row[1] for row in csv.reader(file)}
    assert len({float(rows[name]) for name in ("Input", "ORCANet", "Narrow", "Mine")}) == 4
    assert "Mine" in (tmp_path / "table/orcanet-1.tex").read_text(encoding="utf-8")

    (figure,) = tmp_path.glob("comparison-figures/comparison-*.pdf")
    assert all(name in figure.with_suffix(".csv").read_text() for name in ("ORCANet", "Restormer", "Mine"))
