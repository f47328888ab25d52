"""Builds all that a run needs, before anything is written."""

from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from basicsr.utils import set_random_seed
from basicsr.utils.dist_util import get_dist_info
from basicsr.utils.registry import DATASET_REGISTRY, MODEL_REGISTRY
from torch import distributed

from realweather.errors import RealWeatherError
from realweather.host.folders import output_paths, refuse_if_running
from realweather.host.recipes import Options
from realweather.host.resuming import Resume, find_resume
from realweather.host.stock import hosted
from realweather.models.base import WeatherModel
from realweather.models.problems import Problems


@dataclass(frozen=True)
class Job:
    """`opt` is the recipe plus what BasicSR adds to one. `datasets` has the recipe's keys."""

    opt: Options
    datasets: dict[str, Any]
    model: Any
    resume: Resume | None


def build_job(recipe: Options, root: Path, *, is_train: bool, auto_resume: bool = False, gpus: int = 0) -> Job:
    """From a checked recipe. One error lists all the data and weights that are missing."""
    model_class = MODEL_REGISTRY.get(recipe["model_type"])
    ours = issubclass(model_class, WeatherModel)
    recipe = deepcopy(recipe)
    if is_train:
        _fit_training_set(recipe, raw=ours)
    paths = output_paths(root, recipe["name"], is_train=is_train)
    refuse_if_running(Path(paths["log"]))
    resume = find_resume(recipe, Path(paths["log"]), auto=auto_resume) if is_train else None
    opt = _basicsr_options(recipe, paths, resume)
    opt |= {"is_train": is_train, "auto_resume": auto_resume, "num_gpu": gpus}

    problems, datasets = Problems(), {}
    for key, options in opt["datasets"].items():
        if key == "train" or opt["val"] is not None:
            with problems.noting(f"datasets.{key}"):
                datasets[key] = DATASET_REGISTRY.get(options["type"])(deepcopy(options))
                if not len(datasets[key]):
                    raise RealWeatherError(f"no samples in {options.get('dataroot_gt')}")
    set_random_seed(opt["manual_seed"])  # The same on all ranks: they start from equal weights.
    with problems.noting():
        model = (model_class if ours else hosted(model_class))(deepcopy(opt))
        if resume:
            model.resume_training(resume.state)
    problems.raise_any(f"{recipe['name']} cannot start:")
    if ours:
        opt["network_g"] = recipe["network_g"] = model.network_options
    return Job(opt, datasets, model, resume)


def _fit_training_set(recipe: Options, *, raw: bool) -> None:
    """Our own sets leave the weather to our own models, and show the network the overview that it asks for."""
    options = recipe["datasets"]["train"]
    if getattr(DATASET_REGISTRY.get(options["type"]), "takes_draws", False) and "raw" in options:
        options["raw"] = raw
        if "overview_size" in options:
            options["overview_size"] = recipe["network_g"].get("overview_size") if raw else None


def _basicsr_options(recipe: Options, paths: dict[str, str], resume: Resume | None) -> Options:
    opt: Options = deepcopy(recipe) | {"recipe": recipe, "dist": distributed.is_initialized()}
    opt["rank"], opt["world_size"] = get_dist_info()
    for key, options in opt["datasets"].items():
        options |= {name: _expand_home(value) for name, value in options.items() if name.startswith("dataroot")}
        options |= {"phase": key.split("_")[0], "scale": options.get("scale", opt["scale"])}
    opt["path"] = {key: _expand_home(value) for key, value in opt["path"].items()} | paths
    opt["root_path"] = str(Path(paths["log"]).parents[1])
    if "train" in opt:
        batch = opt["datasets"]["train"]["batch_size_per_gpu"]
        opt["samples_per_iter"] = batch * opt["train"].get("accumulation_steps", 1) * opt["world_size"]
        opt["start"] = {key: resume.state[key] if resume else 0 for key in ("iter", "draws")}
    if resume:
        opt["path"]["resume_state"] = str(resume.path)
        for key, checkpoint in resume.checkpoints.items():
            letter = key.removeprefix("network_")
            opt["path"] |= {f"pretrain_{key}": str(checkpoint), f"param_key_{letter}": "params"}
            opt["path"][f"strict_load_{letter}"] = True
    return opt


def _expand_home(value: Any) -> Any:
    if isinstance(value, list):
        return [_expand_home(item) for item in value]
    return str(Path(value).expanduser()) if isinstance(value, str) and value.startswith("~") else value
