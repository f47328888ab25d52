"""Choosing the state that a run continues from."""

import pickle
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from basicsr.utils import get_root_logger

from realweather.errors import RealWeatherError
from realweather.host.recipes import Options, differences
from realweather.models.saving import STATE_VERSION, numbered


@dataclass(frozen=True)
class Resume:
    """A training state, its file, and the checkpoint of each network by its recipe key."""

    path: Path
    state: dict[str, Any]
    checkpoints: dict[str, Path]


class _DamagedError(RealWeatherError):
    pass


def find_resume(recipe: Options, run: Path, *, auto: bool) -> Resume | None:
    """The newest sound state in the folder `run` if `auto`, else the one that the recipe names, if any."""
    networks = [key for key, options in recipe.items() if key.startswith("network_") and options]
    named = recipe["path"]["resume_state"]
    states = numbered(run / "training_states") if auto else []
    faults = []
    for _, path in reversed(states):
        try:
            return _accept(_read(path, networks), recipe)
        except _DamagedError as error:
            faults.append(str(error))
            get_root_logger().warning(f"{error}. Falling back to the state before it.")
    if faults:
        raise RealWeatherError("\n  ".join([f"{run} has no state to resume from:", *faults]))
    if named:
        return _accept(_read(Path(named).expanduser(), networks), recipe)
    if auto:
        # A single checkpoint without a state is a first save that was cut short.
        if len({iteration for iteration, _ in numbered(run / "models")}) > 1 or any(run.glob("models/*_latest.pth")):
            raise RealWeatherError(
                f"{run} has checkpoints but no training state. To fine-tune one, name it in path.pretrain_network_g; "
                "to start again, leave out --auto_resume"
            )
        get_root_logger().warning(f"--auto_resume: {run} has no saved state; starting from iteration 0.")
    return None


def _read(path: Path, networks: list[str]) -> Resume:
    _verify(path)
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except (RuntimeError, pickle.UnpicklingError):
        raise _DamagedError(f"{path} is damaged, or holds more than tensors and plain values") from None
    if not isinstance(state, dict) or not {"version", "iter"} <= state.keys():
        raise _DamagedError(f"{path} is not one of realweather's training states")
    if state["version"] > STATE_VERSION:
        raise RealWeatherError(f"{path} has format version {state['version']}; upgrade realweather to resume it")
    models = path.absolute().parents[1] / "models"
    checkpoints = {key: models / f"net_{key.removeprefix('network_')}_{state['iter']}.pth" for key in networks}
    for checkpoint in checkpoints.values():
        _verify(checkpoint)
    return Resume(path, state, checkpoints)


def _verify(path: Path) -> None:
    """torch.load ignores the checksums that torch.save writes."""
    try:
        with zipfile.ZipFile(path) as archive:
            sound = archive.testzip() is None
    except FileNotFoundError:
        raise _DamagedError(f"{path} is missing") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError):
        sound = False
    if not sound:
        raise _DamagedError(f"{path} is damaged")


def _accept(resume: Resume, recipe: Options) -> Resume:
    before, done = resume.state["recipe"], resume.state["iter"]
    if recipe["train"]["total_iter"] < done:
        raise RealWeatherError(f"train.total_iter is {recipe['train']['total_iter']}, but {resume.path} is past that")
    for change in differences(_identity(before), _identity(recipe)):
        raise RealWeatherError(
            f"cannot resume {resume.path} with another {change}. Start a new run from its weights "
            "with path.pretrain_network_g"
        )
    for change in differences(before, recipe):
        get_root_logger().warning(f"Changed since the save, and in effect from iteration {done + 1}: {change}")
    return resume


def _identity(recipe: Options) -> Options:
    return {
        "model_type": recipe["model_type"],
        "network_g.type": recipe["network_g"]["type"],
        "train.optim_g.type": recipe["train"]["optim_g"]["type"],
    }
