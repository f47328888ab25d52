"""A run's folders. What is in the way is moved aside, never deleted."""

import shlex
from itertools import count
from pathlib import Path

from basicsr.utils import get_root_logger, get_time_str

from realweather.host.recipes import Options
from realweather.host.resuming import Resume
from realweather.host.yaml_text import dump_yaml
from realweather.media.files import atomic_output
from realweather.models.saving import numbered


def output_paths(root: Path, name: str, *, is_train: bool) -> dict[str, str]:
    """BasicSR's layout, under its keys."""
    run = root / ("experiments" if is_train else "results") / name
    paths = {
        "experiments_root" if is_train else "results_root": run,
        "log": run,
        "visualization": run / "visualization",
    }
    if is_train:
        paths |= {"models": run / "models", "training_states": run / "training_states"}
        paths["tb_logger"] = root / "tb_logger" / name
    return {key: str(path) for key, path in paths.items()}


def create_folders(opt: Options, resume: Resume | None, argv: list[str]) -> None:
    run = Path(opt["path"]["log"])
    if resume and resume.path.resolve().parents[1] == run.resolve():
        _clear_after(run, resume.state["iter"])
    else:
        for key in ("log", "tb_logger"):
            if key in opt["path"] and (folder := Path(opt["path"][key])).exists():
                archive = folder.rename(_unused(folder.with_name(f"{folder.name}_archived")))
                get_root_logger().warning(f"{folder} already existed; it is now {archive}.")
    header = "".join(f"# {line}\n" for line in f"The values used, from: {shlex.join(argv)}".splitlines())
    with atomic_output(run / "options.yml") as partial:
        partial.write_text(header + dump_yaml(opt["recipe"]), encoding="utf-8", errors="backslashreplace")


def _clear_after(run: Path, iteration: int) -> None:
    """Later files, damaged or abandoned, must not be taken for this run's by the next resume."""
    aside = _unused(run / "superseded")
    for name in ("training_states", "models", "validation"):
        for partial in (run / name).glob(".partial-*"):
            partial.unlink()
        for number, path in numbered(run / name):
            if number > iteration:
                (aside / name).mkdir(parents=True, exist_ok=True)
                path.rename(aside / name / path.name)
    if aside.exists():
        get_root_logger().warning(f"Files from after iteration {iteration} are now in {aside}.")


def _unused(stem: Path) -> Path:
    names = (f"{stem.name}_{get_time_str()}{f'_{number}' if number else ''}" for number in count())
    return next(path for path in map(stem.with_name, names) if not path.exists())
