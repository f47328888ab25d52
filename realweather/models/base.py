"""The model under ORCANet's and UtilityIR's: BasicSR's loop calls it to step, save and validate."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import torch
from basicsr.losses import build_loss
from basicsr.utils import get_root_logger
from basicsr.utils.registry import MODEL_REGISTRY
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from realweather.archs.view import WHOLE
from realweather.data.options import read_options
from realweather.data.samples import develop, view_of
from realweather.errors import RealWeatherError
from realweather.host import schema
from realweather.inference.restorer import Restorer
from realweather.inference.weights import checkpoint_contents, read_weights
from realweather.models import ranks
from realweather.models.acceleration import Acceleration, without_cudnn_search
from realweather.models.graph import GraphedStep
from realweather.models.history import History
from realweather.models.problems import Problems
from realweather.models.results import add_results, read_results, report
from realweather.models.resumable import ResumableModel
from realweather.models.saving import beats_saved, save_checkpoint
from realweather.models.scores import DEFAULT_METRICS
from realweather.models.starting import load_tensors, starting_network
from realweather.models.updates import GuardedUpdate, MovingAverage, ParameterGroup, build_optimizer
from realweather.models.validation import validate

__all__ = ["Batch", "ParameterGroup", "WeatherModel"]

Batch = dict[str, Any]


@MODEL_REGISTRY.register()
class WeatherModel(ResumableModel):
    """Trains any `RestorationNetwork` on the sum of its losses. A subclass overrides some of the first four methods."""

    loss_names: ClassVar[tuple[str, ...] | None] = None
    """The `train.<name>_opt` that `compute_losses` reads, so that others are refused. None takes any."""

    @dataclass(frozen=True)
    class Options:
        """A subclass's own keys under `train`."""

    def develop_batch(self, batch: Batch) -> Batch:
        """Turn the loader's batch, already on the device, into clips (B, T, 3, H, W). Runs outside any graph."""
        if batch["gt"].is_floating_point():  # Another project's data set, which gives finished images or clips.
            return {key: batch[key] if batch[key].ndim == 5 else batch[key][:, None] for key in ("lq", "gt")}
        developed = develop(batch)
        groups = developed["lq"].ndim - 5  # A sample may be several clips.
        return {key: value.flatten(0, groups) for key, value in developed.items()}

    def compute_losses(self, batch: Batch, iteration: int) -> dict[str, Tensor]:
        """Weighted terms named l_*, which are summed; others are only logged. Must not wait for the device."""
        restored = self.net_g.restore(batch["lq"], view_of(batch) if "rows" in batch else WHOLE).frames.float()
        truth = batch["gt"].flatten(0, 1)
        return {f"l_{name}": loss(restored.flatten(0, 1), truth) for name, loss in self.losses.items()}

    def stage(self, iteration: int) -> Hashable:
        """All that `compute_losses` may conclude from the iteration: a graph is captured for each value."""
        return None

    def parameter_groups(self) -> list[ParameterGroup]:
        return [ParameterGroup(self.net_g.parameters())]

    def __init__(self, opt: dict[str, Any]) -> None:
        super().__init__(opt)
        self.speed = read_options(schema.Speed, opt.get("speed") or {})
        self.losses: dict[str, nn.Module] = {}
        problems = Problems()
        with problems.noting():
            self.net_g, self.network_options = starting_network(opt)
        for key, options in opt["train"].items() if self.is_train else ():
            if key.endswith("_opt") and options:
                with problems.noting(f"train.{key}"):
                    self.losses[key.removesuffix("_opt")] = build_loss(options).to(self.device)
        problems.raise_any()
        self.net_g.to(self.device)
        get_root_logger().info(f"Parameters: {sum(each.numel() for each in self.net_g.parameters()):,}")
        if self.is_train:
            self._prepare_training()
        if (opt.get("val") or {}).get("restorer"):
            with problems.noting("val.restorer"):  # Now, rather than at the first validation.
                self._restorer()
            problems.raise_any()

    def _prepare_training(self) -> None:
        self.options: Any = read_options(self.Options, self.opt["train"])
        self.training = train = read_options(schema.Train, self.opt["train"])
        left = train.total_iter - self.opt.get("start", {}).get("iter", 0)
        self.acceleration = Acceleration.choose(self.speed, self.device, left)
        self.acceleration.apply(self.net_g.train())
        get_root_logger().info(self.acceleration)
        groups = (
            replace(group, parameters=[each for each in group.parameters if each.requires_grad])
            for group in self.parameter_groups()
        )
        self.groups = [group for group in groups if group.parameters]
        if not self.groups:
            raise RealWeatherError(f"network_g: {self.network_options['type']} has nothing to train")
        optimizer_options = read_options(schema.Optimizer, train.optim_g)
        self.optimizers = [build_optimizer(self.groups, optimizer_options, fused=self.acceleration.fused)]
        self.setup_schedulers()
        self.update = GuardedUpdate(self.optimizers[0], train.clip_grad_norm)
        self.average = MovingAverage(self.net_g, train.ema_decay)
        self.net_g_ema = self.average.network
        self.history = History(min(train.max_skipped_steps, train.total_iter))
        self.graphed = GraphedStep() if self.acceleration.cuda_graph else None

    def set_rates(self, rates: list[float]) -> None:
        self.rates = rates
        self.update.set_rates(rates)

    def get_current_learning_rate(self) -> list[float]:
        return self.rates

    def feed_data(self, data: Batch) -> None:
        """Takes the samples of a whole iteration, and splits them for accumulation."""
        data = tree_map_only(Tensor, lambda tensor: tensor.to(self.device, non_blocking=True), data)
        count = self.training.accumulation_steps
        parts = (tree_map_only(Tensor, partial(_part, index=index, count=count), data) for index in range(count))
        with torch.no_grad():
            self.batches = [self.develop_batch(part) for part in parts]

    def optimize_parameters(self, current_iter: int) -> None:
        learning = tuple(current_iter > group.frozen_until for group in self.groups)
        for group, learns in zip(self.groups, learning, strict=True):
            for parameter in group.parameters:
                parameter.requires_grad = learns
        step = partial(self._step, iteration=current_iter)
        stage = (self.stage(current_iter), learning)
        terms, sound = self.graphed(step, self.batches, stage) if self.graphed else step(self.batches)
        self.average.update(current_iter, sound)
        self.history.add(current_iter, terms, sound)

    def _step(self, batches: list[Batch], iteration: int) -> tuple[dict[str, Tensor], Tensor]:
        self.optimizers[0].zero_grad()
        rows = []
        for batch in batches:
            with torch.autocast(self.device.type, torch.bfloat16, enabled=self.acceleration.bf16):
                terms = {name: term.float().mean() for name, term in self.compute_losses(batch, iteration).items()}
            terms["l_total"] = torch.stack([term for name, term in terms.items() if name.startswith("l_")]).sum()
            (terms["l_total"] / len(batches)).backward()
            rows.append(torch.stack(list(terms.values())).detach())
        means = torch.stack(rows).mean(0)
        ranks.average_(means)
        terms = dict(zip(terms, means, strict=True))
        sound, terms["grad_norm"] = self.update(terms["l_total"])
        return terms, sound

    def get_current_log(self) -> dict[str, float]:
        return self.history.means()

    def save(self, epoch: int, current_iter: int) -> None:
        self.history.check()
        if current_iter == -1:  # The end: the numbered save comes first, as everywhere.
            self.save_training_state(epoch, current_iter)
            self._save_weights("latest")
        else:
            self._save_weights(str(current_iter))
            self.save_training_state(epoch, current_iter)

    def _save_weights(self, label: str, **extra: Any) -> None:
        if self.opt["rank"] == 0:
            contents = checkpoint_contents(self.network_options, self.net_g.state_dict(), self.net_g_ema.state_dict())
            save_checkpoint(contents | extra, Path(self.opt["path"]["models"]) / f"net_g_{label}.pth")

    def resume_training(self, resume_state: dict[str, Any]) -> None:
        super().resume_training(resume_state)
        checkpoint = self.opt["path"]["pretrain_network_g"]
        load_tensors(self.net_g_ema, read_weights(checkpoint, "params_ema").state_dict, checkpoint)

    def validation(self, dataloader: Any, current_iter: Any, tb_logger: Any, save_img: bool = False) -> None:
        """Score the EMA weights in training, and the loaded ones in a test. No set is scored twice."""
        name, run = dataloader.dataset.opt["name"], Path(self.opt["path"]["log"])
        results, images = run / "metrics.json", run / "visualization" / name
        if self.is_train:
            results, images = run / "validation" / f"{self.iteration}.json", images / str(self.iteration)
            ranks.copy_from_first_(self.net_g_ema.buffers())
        if ranks.on_any(name in read_results(results)):
            return
        metrics = self.opt["val"].get("metrics")
        metrics = DEFAULT_METRICS if metrics is None else metrics
        with without_cudnn_search():
            figures, pictures = validate(self._restorer(), dataloader.dataset, metrics, images if save_img else None)
        if self.opt["rank"] == 0:
            report(name, figures, pictures, tb_logger, self.iteration)
            if self.is_train and metrics:
                self._keep_if_best(name, figures, metrics)
            add_results(results, name, figures)

    def _restorer(self) -> Restorer:
        options: dict[str, Any] = {"precision": self.speed.precision} if self.speed.tuned else {"tune": False}
        if self.is_train or self.speed.compile is False:
            options["compile_after"] = None  # Each validation has a new copy of the network to compile.
        options |= self.opt["val"].get("restorer", {})
        return Restorer(self.net_g_ema if self.is_train else self.net_g, device=self.device, **options)

    def _keep_if_best(self, name: str, figures: dict[str, Any], metrics: dict[str, Any]) -> None:
        if name != next(options["name"] for key, options in self.opt["datasets"].items() if key != "train"):
            return
        metric, options = next(iter(metrics.items()))
        record = {"set": name, "metric": metric, "value": figures[metric], "iter": self.iteration}
        if beats_saved(record, Path(self.opt["path"]["models"]) / "net_g_best.pth", options.get("better", "higher")):
            self._save_weights("best", validation=record)
            get_root_logger().info(f"Best {metric} on {name} so far; saved as net_g_best.pth.")


def _part(tensor: Tensor, index: int, count: int) -> Tensor:
    return tensor.chunk(count)[index]
