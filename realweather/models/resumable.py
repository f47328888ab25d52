"""Schedules and training states that make a resumed run the same as an unbroken one."""

from pathlib import Path
from typing import Any

import torch
from basicsr.models.base_model import BaseModel
from basicsr.utils import get_root_logger

from realweather.errors import RealWeatherError
from realweather.models.saving import STATE_VERSION, keep_newest, save_checkpoint
from realweather.models.schedules import build_schedule


class ResumableModel(BaseModel):
    """The base of our models, and mixed into BasicSR's own by the launcher."""

    iteration = 0
    saved_iteration = 0

    def setup_schedulers(self) -> None:
        train = self.opt["train"]
        total = train["total_iter"]
        self.schedule = build_schedule(
            train.get("scheduler"), total_iter=total, warmup_iter=train.get("warmup_iter", 0)
        )
        for group in self._groups():
            group.setdefault("initial_lr", group["lr"])
        if total > 1 and not any(self.schedule(1, iteration) for iteration in (total - 1, total)):
            get_root_logger().warning("train.scheduler reaches a rate of 0 before train.total_iter; lengthen it.")

    def update_learning_rate(self, current_iter: int, warmup_iter: int = -1) -> None:
        self.iteration = current_iter
        self.set_rates([self.schedule(group["initial_lr"], current_iter) for group in self._groups()])

    def set_rates(self, rates: list[float]) -> None:
        for group, rate in zip(self._groups(), rates, strict=True):
            group["lr"] = rate

    def save_training_state(self, epoch: int, current_iter: int) -> None:
        """Called after the weights are saved, so a state on the disk always has them."""
        if current_iter == -1:
            if self.iteration > self.saved_iteration:  # So that a finished run can be continued.
                self.save(0, self.iteration)
            return
        self.saved_iteration = current_iter
        if self.opt["rank"]:
            return
        start, paths = self.opt.get("start", {"iter": 0, "draws": 0}), self.opt["path"]
        state = {
            "version": STATE_VERSION,
            "epoch": epoch,
            "iter": current_iter,
            "draws": start["draws"] + (current_iter - start["iter"]) * self.opt.get("samples_per_iter", 0),
            "optimizers": [optimizer.state_dict() for optimizer in self.optimizers],
            "recipe": self.opt.get("recipe"),
        }
        save_checkpoint(state, Path(paths["training_states"]) / f"{current_iter}.state")
        if count := self.opt["logger"].get("keep_checkpoints"):
            keep_newest(count, Path(paths["training_states"]), Path(paths["models"]))

    def resume_training(self, resume_state: dict[str, Any]) -> None:
        """Take the optimisers' moments from the state, and their rates and other settings from the recipe."""
        self.iteration = self.saved_iteration = resume_state["iter"]
        for optimizer, saved in zip(self.optimizers, resume_state["optimizers"], strict=True):
            groups = optimizer.state_dict()["param_groups"]
            if [group["params"] for group in groups] != [group["params"] for group in saved["param_groups"]]:
                raise RealWeatherError("cannot resume: the recipe now trains other parameters than the saved run did")
            settings = [dict(group) for group in optimizer.param_groups]
            optimizer.load_state_dict({"state": saved["state"], "param_groups": groups})
            for group, own in zip(optimizer.param_groups, settings, strict=True):
                group.update(own)
            for parameter, moments in optimizer.state.items():
                for name, moment in moments.items():
                    # Fused kernels walk raw memory, so each moment needs its parameter's layout.
                    if torch.is_tensor(moment) and moment.ndim > 1 and moment.shape == parameter.shape:
                        moments[name] = torch.empty_like(parameter, dtype=moment.dtype).copy_(moment)

    def _groups(self) -> list[dict[str, Any]]:
        return [group for optimizer in self.optimizers for group in optimizer.param_groups]
