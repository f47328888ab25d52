"""Runs BasicSR's pipelines on a prepared job. Every patch of BasicSR is here, and lasts for one run."""

from argparse import Namespace
from contextlib import ExitStack, closing
from importlib import import_module
from typing import Any
from unittest.mock import patch

from basicsr.utils import get_root_logger, init_wandb_logger
from torch.utils.data import DataLoader

from realweather.host.feeding import Feed
from realweather.host.job import Job
from realweather.host.logs import Log, ProgressLogger
from realweather.models.base import WeatherModel
from realweather.models.ranks import wait_for_all
from realweather.models.stopping import StoppedError, deferred_signals


def run_train_pipeline(job: Job, log: Log) -> None:
    opt, model, pipeline = job.opt, job.model, import_module("basicsr.train")
    val_loaders = [DataLoader(dataset) for key, dataset in job.datasets.items() if key != "train"]
    start = opt["start"]["iter"]

    def catch_up() -> None:
        """The run may have died between its last save and that iteration's validation."""
        if start and val_loaders and isinstance(model, WeatherModel) and start % opt["val"]["val_freq"] == 0:
            for loader in val_loaders:
                model.validation(loader, start, board, opt["val"]["save_img"])

    with ExitStack() as stack:
        feed = stack.enter_context(closing(Feed(job.datasets["train"], opt, catch_up)))
        board = _open_tensorboard(job, stack)
        replacements: dict[str, Any] = {
            "parse_options": lambda *_, **__: _parsed(job),
            "load_resume_state": lambda _: {"epoch": 0, "iter": start},
            "copy_opt_file": _nothing,
            "get_root_logger": log.open,
            "init_tb_loggers": lambda _: board,
            "create_train_val_dataloader": lambda *_: (feed, feed, val_loaders, 0, opt["train"]["total_iter"]),
            "build_model": lambda _: model,
            "MessageLogger": ProgressLogger,
        }
        if not job.resume:
            replacements |= {"load_resume_state": _nothing, "make_exp_dirs": _nothing, "mkdir_and_rename": _nothing}
        stack.enter_context(patch.multiple(pipeline, **replacements))
        stack.enter_context(patch.object(model, "resume_training", _nothing))  # Done while it could still be refused.
        stack.enter_context(deferred_signals())
        get_root_logger().info(
            f"{len(job.datasets['train']):,} training samples; {opt['samples_per_iter']} in each iteration, "
            f"over {opt['world_size']} process(es) on {model.device.type}."
        )
        try:
            pipeline.train_pipeline(opt["root_path"])
        except StoppedError:
            if model.iteration > model.saved_iteration:
                model.save(0, model.iteration)
            get_root_logger().warning(f"Stopped after iteration {model.iteration}, from which --auto_resume continues.")
            wait_for_all()  # Once one rank has gone, torchrun does not wait long for the one that saves.
            raise


def run_test_pipeline(job: Job, log: Log) -> None:
    pipeline = import_module("basicsr.test")
    datasets = {job.opt["datasets"][key]["name"]: dataset for key, dataset in job.datasets.items()}
    with patch.multiple(
        pipeline,
        parse_options=lambda *_, **__: _parsed(job),
        make_exp_dirs=_nothing,
        get_root_logger=log.open,
        build_dataset=lambda options: datasets[options["name"]],
        build_dataloader=lambda dataset, *_, **__: DataLoader(dataset),
        build_model=lambda _: job.model,
    ):
        pipeline.test_pipeline(job.opt["root_path"])


def _open_tensorboard(job: Job, stack: ExitStack) -> Any:
    options = job.opt["logger"]
    if not options["use_tb_logger"] or job.opt["rank"]:
        return None
    from torch.utils.tensorboard import SummaryWriter

    if (options["wandb"] or {}).get("project"):
        init_wandb_logger(job.opt)
    # Hides what a killed run logged after its last save.
    purge_step = job.opt["start"]["iter"] + 1 if job.resume else None
    return stack.enter_context(SummaryWriter(job.opt["path"]["tb_logger"], purge_step=purge_step))


def _parsed(job: Job) -> tuple[dict[str, Any], Namespace]:
    """What `parse_options` returns. The pipelines print it, so the copy of the recipe is left out."""
    return {key: value for key, value in job.opt.items() if key != "recipe"}, Namespace(opt=None)


def _nothing(*_: Any) -> None:
    """For steps that the launcher has already taken."""
