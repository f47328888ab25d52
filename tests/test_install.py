"""An installed copy works on its own, away from the checkout."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from realweather.media.frames import read_rgb, write_rgb
from realweather.media.video.io import read_frames
from tests.media.samples import make_video, picture

CHECKOUT = Path(__file__).resolve().parents[1]
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-cache-dir"]
OFFLINE = ["--no-index", "--no-deps", "--no-build-isolation"]

# One interpreter runs every command through the installed script, since starting one costs more than they do.
RUN_COMMANDS = """
import runpy, sys
from pathlib import Path

target, checkout, *commands = sys.argv[1:]
# Without the checkout's editable install, nothing that the wheel lacks can be found there instead.
sys.meta_path[:] = [finder for finder in sys.meta_path if "__editable__" not in finder.__module__]

def refuse_the_checkout(event, arguments):
    if event == "open" and str(arguments[0]).startswith((f"{checkout}/realweather/", f"{checkout}/options/")):
        raise AssertionError(f"read {arguments[0]}")

sys.addaudithook(refuse_the_checkout)
for command in commands:
    sys.argv = ["realweather", *command.split()]
    try:
        runpy.run_path(f"{target}/bin/realweather", run_name="__main__")
    except SystemExit as stop:
        assert not stop.code, f"{command}: {stop.code}"
files = [getattr(module, "__file__", None) for name, module in sys.modules.items() if name.startswith("realweather")]
assert files and all(Path(file).is_relative_to(target) for file in files if file), files
"""


def run(*command, **settings):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **settings)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


@pytest.fixture
def project(tmp_path):
    """A copy to build from, so that no build leaves anything in the checkout."""
    copy = tmp_path / "project"
    for folder in ("realweather", "options", "basicsr"):
        shutil.copytree(CHECKOUT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("setup.py", "pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(CHECKOUT / file, copy)
    return copy


def wheel(project):
    log = run(*PIP, "wheel", "--verbose", *OFFLINE, "--wheel-dir", project.parent, project)
    assert "Warning" not in log
    return next(project.parent.glob("*.whl"))


def git_url(project):
    # No GIT_DIR of a hook, and none of the user's settings.
    environment = {"PATH": os.environ["PATH"]}
    git = ["git", "-C", project, "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], ["commit", "--message", "Copy"]):
        run(*git, *arguments, env=environment)
    return f"git+{project.as_uri()}"


def files_under(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"}


def install(package, project):
    """The folder that it is installed in, with exactly the project's files."""
    target = project.with_name("installed")
    run(*PIP, "install", *OFFLINE, "--no-compile", "--target", target, package)
    recipes = {"recipes" / path for path in files_under(project / "options") if path.suffix == ".yml"}
    assert files_under(target / "realweather") == files_under(project / "realweather") | recipes
    assert (target / "bin/realweather").exists() and not (target / "basicsr").exists()
    return target


def test_an_install_from_git_has_every_file(project):
    install(git_url(project), project)


def test_an_installed_copy_restores_synthesizes_and_trains(tmp_path, project):
    target, work = install(wheel(project), project), tmp_path / "work"
    shutil.rmtree(project)

    write_rgb(work / "in" / "photo.png", picture())
    make_video(work / "in" / "clip.mp4", [0, 40, 80])
    commands = [
        "synthesize in/clip.mp4 -o weather --setting 4",
        "train -opt orcanet_seud --debug --force_yml train:total_iter=2 train:flow_frozen_until=1",
        "restore in -o restored --weights experiments/debug_orcanet_seud/models/net_g_latest.pth",
        *(f"restore in -o {file.stem} --weights {file.stem}" for file in target.glob("*/weights/*.safetensors")),
    ]
    environment = os.environ | {"PYTHONPATH": str(target), "CUDA_VISIBLE_DEVICES": ""}
    run(sys.executable, "-c", RUN_COMMANDS, target, CHECKOUT, *commands, cwd=work, env=environment)

    assert read_rgb(work / "restored" / "photo.png").shape == picture().shape
    assert len(list(read_frames(work / "restored" / "clip.mp4"))) == 3
    assert len(list(work.glob("weather/lq/clip/*.png"))) == 3


def test_an_editable_install_is_quiet_and_finds_the_recipes(tmp_path, project):
    target = tmp_path / "installed"
    log = run(*PIP, "install", "--verbose", *OFFLINE, "--target", target, "--editable", project)
    # With --verbose, setuptools gives every editable install this one notice.
    assert set(re.findall(r"Warning: (.*)", log)) <= {"Editable installation."}
    find = f"import site; site.addsitedir({str(target)!r}); from realweather.options.loader import find_recipe as find"
    # -S keeps the checkout's own editable install out; the libraries come in by PYTHONPATH.
    libraries = os.pathsep.join([str(target), *(path for path in sys.path if path.endswith("-packages"))])
    code = f"{find}; print(find('test/orcanet_seud'))"
    printed = run(sys.executable, "-S", "-c", code, cwd=tmp_path, env=os.environ | {"PYTHONPATH": libraries})
    assert Path(printed.splitlines()[-1]) == project / "options" / "test" / "orcanet_seud.yml"
