"""`train` and `test`: read and check the recipe, build the job, create its folders, then hand over to BasicSR."""

import argparse
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import cv2
import torch
from basicsr.utils import get_root_logger

from realweather.errors import RealWeatherError
from realweather.host import recipes
from realweather.host.checking import check_recipe
from realweather.host.folders import create_folders, release
from realweather.host.job import build_job
from realweather.host.logs import held_log
from realweather.host.patches import run_test_pipeline, run_train_pipeline
from realweather.host.processes import gpus_for_this_process, process_group
from realweather.models.ranks import wait_for_all


def train(argv: list[str], root: Path) -> None:
    """Train as `basicsr/train.py` with these arguments would, into `root`/experiments."""
    _launch(argv, root, is_train=True)


def test(argv: list[str], root: Path) -> None:
    """Test as `basicsr/test.py` with these arguments would, into `root`/results."""
    _launch(argv, root, is_train=False)


def main(command: Callable[[list[str], Path], None]) -> None:
    try:
        command(sys.argv[1:], Path.cwd())
    except (RealWeatherError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def load_recipe(
    name: str | Path, *, is_train: bool = True, debug: bool = False, force: list[str] | None = None
) -> recipes.Options:
    """A file's or a shipped recipe's checked options, with all defaults filled in."""
    path = recipes.find_recipe(name)
    recipe = recipes.read_recipe(path)
    if debug:
        full, recipe = recipe, recipes.for_debugging(recipe, is_train=is_train)
        for change in recipes.differences(full, recipe):
            get_root_logger().info(f"--debug replaces {change}")
    return check_recipe(recipes.forced(recipe, force or []), is_train=is_train, source=str(path))


def _launch(argv: list[str], root: Path, *, is_train: bool) -> None:
    arguments = _parser(is_train).parse_args(argv)
    cv2.setNumThreads(torch.get_num_threads())  # OpenCV does not read OMP_NUM_THREADS.
    with held_log() as log, ExitStack() as stack:
        recipe = load_recipe(arguments.opt, is_train=is_train, debug=arguments.debug, force=arguments.force_yml)
        gpus = gpus_for_this_process(recipe["num_gpu"], arguments.launcher)
        with process_group(arguments.launcher, recipe["dist_params"], cuda=gpus > 0):
            job = build_job(recipe, root.absolute(), is_train=is_train, auto_resume=arguments.auto_resume, gpus=gpus)
            wait_for_all()
            if job.opt["rank"] == 0:
                create_folders(job.opt, job.resume, argv)
                stack.callback(release, Path(job.opt["path"]["log"]))
            wait_for_all()
            (run_train_pipeline if is_train else run_test_pipeline)(job, log)


def _parser(is_train: bool) -> argparse.ArgumentParser:
    verb = "Train" if is_train else "Test"
    parser = argparse.ArgumentParser(description=f"{verb} with BasicSR. Output goes under the working directory.")
    parser.add_argument(
        "-opt", "--opt", required=True, metavar="RECIPE", help="a YAML file, or a shipped recipe's name"
    )
    parser.add_argument(
        "--launcher", choices=["none", "pytorch", "slurm"], default="none", help="for several processes"
    )
    parser.add_argument("--debug", action="store_true", help="a quick trial, with the recipe's debug block")
    parser.add_argument(
        "--force_yml", nargs="+", action="extend", metavar="KEY:KEY=VALUE", help="such as train:optim_g:lr=1e-4"
    )
    parser.add_argument("--local_rank", "--local-rank", help=argparse.SUPPRESS)  # From torch.distributed.launch.
    if is_train:
        parser.add_argument("--auto_resume", action="store_true", help="continue from the run's newest sound state")
    parser.set_defaults(auto_resume=False)
    return parser
