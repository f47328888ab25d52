import json
import time

import pytest
import torch
import typer
from typer.testing import CliRunner

from benchmarks import __main__ as speed
from benchmarks import consistency, restoring, training
from benchmarks.processes import RunningRow
from benchmarks.rows import all_rows
from benchmarks.setting import Setting
from realweather.inference.weights.formats import checkpoint_contents
from tests.inference.toy_networks import TINY_ORCANET, stirred


def invoke(main, *arguments):
    app = typer.Typer()
    app.command()(main)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_rows_report_tuned_beside_plain():
    result = invoke(speed.main, "--quick", "--device", "cpu", "train/orcanet-lite", "restore/orcanet-lite/small")
    assert result.exit_code == 0, result.output
    rows = json.loads(result.stdout)["rows"]
    assert {name: list(row) for name, row in rows.items()} == {
        "restore/orcanet-lite/small": ["plain", "tuned", "tuned, file to file"],
        "train/orcanet-lite": ["plain", "tuned"],
    }
    assert 0 < rows["train/orcanet-lite"]["tuned"]["data_wait_share"] < 1


@pytest.mark.parametrize("row", [training.orcanet, training.utilityir])
def test_the_papers_training_rows_need_no_download(tmp_path, row):
    variant, figures = next(row(Setting("cpu", "quick", tmp_path)))
    assert variant.startswith("plain") and figures["step_ms"] > 0


def test_a_row_that_fails_or_overruns_says_so(tmp_path):
    def run(measure, name, seconds):
        return RunningRow(measure, Setting("cpu", "quick", tmp_path / name)).finish(time.monotonic() + seconds)

    assert "TypeError" in run(restoring.photo, "lacks arguments", 600)["error"]
    assert run(all_rows(Setting("cpu", "quick", tmp_path))["start-up"].measure, "slow", 0) == {"error": "out of time"}


def test_consistency_compares_what_it_says(tmp_path, monkeypatch):
    monkeypatch.setattr(consistency, "keep_freed_memory", lambda: None)
    monkeypatch.setattr(consistency, "LOOP", 2)
    options = TINY_ORCANET | {
        "type": "ORCANetLite",
        "propagation": False,
        "static_prompt": False,
        "dynamic_prompt": False,
    }
    torch.save(checkpoint_contents(options, stirred(options).state_dict()), tmp_path / "net.pth")
    checks = [f"--only={name}" for name in ("tiles", "borders", "drift", "tuning", "video")]
    result = invoke(consistency.main, tmp_path / "net.pth", "builtin", "--frames=2", "--long=10", "--tile=192", *checks)
    report = json.loads(result.stdout)
    # This network restores each frame alone, so time can neither help nor harm it.
    assert report["borders"]["worst_loss_db"] == pytest.approx(0, abs=0.01)
    assert report["video"]["gain_db"] == report["drift"]["score_change_db"] == 0
    assert report["video"]["video"]["psnr"] != report["video"]["input"]["psnr"]
    assert report["tiles"]["tiles"] == 2 and report["tiles"]["agreement_db"] > 40
    assert report["tuning"]["agreement_db"] > 45
