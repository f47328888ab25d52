"""The model under ORCANet's and UtilityIR's: BasicSR's loop calls it to step, save and validate."""

import gc
from collections.abc import Container, Hashable
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, cast

import torch
from basicsr.losses import build_loss
from basicsr.models.base_model import BaseModel
from basicsr.utils import get_root_logger
from basicsr.utils.dist_util import master_only
from basicsr.utils.registry import MODEL_REGISTRY
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from realweather.archs.base import Restoration
from realweather.data.samples import degrade, send_batch, view_of
from realweather.inference.memory import GIB, free_memory
from realweather.inference.restorer import Restorer
from realweather.inference.weights.formats import checkpoint_contents, read_weights
from realweather.options import schema
from realweather.options.section import Section
from realweather.training.checkpoints import STATE_VERSION, beats_saved, keep_newest, save_checkpoint
from realweather.training.cuda_graph import GraphedStep, capture_obstacle
from realweather.training.ema import update_ema
from realweather.training.load_network import initial_network, load_tensors
from realweather.training.loss_meter import LossMeter
from realweather.training.objective import Objective, across_ranks, image_term
from realweather.training.optim import ParameterGroup, build_optimizer, guarded_step, load_moments
from realweather.training.recompute import recompute_units, step_memory
from realweather.training.results import add_results, read_results, report
from realweather.training.schedulers import build_schedule
from realweather.training.seeding import seed_generators
from realweather.training.signals import stop_if_asked
from realweather.training.speed import Acceleration, without_cudnn_search
from realweather.training.validation import DEFAULT_METRICS, better, load_metrics, validate
from realweather.utils import dist
from realweather.utils.errors import RealWeatherError, all_errors

__all__ = ["Batch", "ParameterGroup", "WeatherModel"]

Batch = dict[str, Any]
Terms = dict[str, Tensor]


@MODEL_REGISTRY.register()
class WeatherModel(BaseModel):
    """Trains any network on the sum of its losses. A subclass overrides some of the first four methods."""

    special_losses: ClassVar[tuple[str, ...]] = ()
    """The `train.<name>_opt` to which `compute_losses` gives inputs of their own. All others compare images."""

    class Options(Section):
        """A subclass's own keys under `train`."""

    def degrade_batch(self, batch: Batch) -> Batch:
        """Turn the loader's batch, as `send_batch` left it, into clips (B, T, 3, H, W). Runs outside any graph."""
        batch = batch.get("crops", batch) if batch["gt"].is_floating_point() else degrade(batch)
        if "rows" not in batch:  # Another project's data set, which gives finished images or clips.
            return {key: batch[key] if batch[key].ndim == 5 else batch[key][:, None] for key in ("lq", "gt")}
        groups = batch["lq"].ndim - 5  # A sample may be several clips.
        return {key: value.flatten(0, groups) for key, value in batch.items()}

    def compute_losses(self, batch: Batch, iteration: int) -> dict[str, Tensor]:
        """Weighted terms named l_*, which are summed; others are only logged. Must not wait for the device."""
        return self.image_terms(self.net_g.restore(batch["lq"], view_of(batch)), batch)

    def stage(self, iteration: int) -> Hashable:
        """All that `compute_losses` may conclude from the iteration: a graph is captured for each value."""
        return None

    def parameter_groups(self) -> list[ParameterGroup]:
        return [ParameterGroup(self.net_g.parameters())]

    def image_terms(self, restoration: Restoration, batch: Batch, only: Container[str] | None = None) -> Terms:
        """A term for each loss of the result and its truth, or `only` for those named."""
        restored, truth = restoration.frames.float().flatten(0, 1), batch["gt"].flatten(0, 1)
        names = (name for name in self.losses if name not in self.special_losses and (only is None or name in only))
        return {f"l_{name}": image_term(name, self.losses[name], restored, truth) for name in names}

    def __init__(self, opt: dict[str, Any]) -> None:
        super().__init__(opt)
        self.speed = schema.Speed.parse(opt.get("speed") or {})
        self.losses: dict[str, nn.Module] = {}
        self.iteration = self.saved_iteration = self.samples_drawn = 0
        with all_errors() as noting:
            with noting():
                self.net_g, self.network_options = initial_network(opt)
            for key, options in opt["train"].items() if self.is_train else ():
                if key.endswith("_opt") and options:
                    with noting(f"train.{key}"):
                        self.losses[key.removesuffix("_opt")] = build_loss(options).to(self.device)
            with noting("val.metrics"):
                load_metrics((opt.get("val") or {}).get("metrics") or {})
        self.net_g.to(self.device)
        get_root_logger().info(f"Parameters: {sum(each.numel() for each in self.net_g.parameters()):,}")
        if self.is_train:
            self._prepare_training()
        if (opt.get("val") or {}).get("restorer"):
            with all_errors() as noting, noting("val.restorer"):  # Now, rather than at the first validation.
                self._restorer()

    def _prepare_training(self) -> None:
        self.options: Any = self.Options.pick(self.opt["train"])
        self.training = train = schema.Train.pick(self.opt["train"])
        if self.opt["num_gpu"] > 1 and not self.opt["dist"]:
            raise RealWeatherError("num_gpu: each GPU needs a process; use torchrun, with --launcher pytorch")
        if train.accumulation_steps > 1 and "recipe" not in self.opt:
            raise RealWeatherError("train.accumulation_steps: BasicSR's loader cannot do this; use `realweather train`")
        dist.copy_from_first_(self.net_g.state_dict().values())  # BasicSR seeds each rank differently.
        left = train.total_iter - self.opt.get("start_iter", 0)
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
        self.optimizers = [
            build_optimizer(self.groups, train.optim_g, fused=self.acceleration.fused, bf16=self.acceleration.bf16)
        ]
        self.schedule = build_schedule(train.scheduler, total_iter=train.total_iter, warmup_iter=train.warmup_iter)
        if train.total_iter > 1 and not any(self.schedule(1, train.total_iter - back) for back in (0, 1)):
            get_root_logger().warning("train.scheduler reaches a rate of 0 before train.total_iter; lengthen it.")
        self.net_g_ema = deepcopy(self.net_g).eval().requires_grad_(False)
        self.meter = LossMeter(min(train.max_skipped_steps, train.total_iter))
        self.graphed: GraphedStep | None = None
        self.objective: nn.Module = nn.Identity()
        self._stage: Hashable = None

    def update_learning_rate(self, current_iter: int, warmup_iter: int = -1) -> None:
        self.rates = [self.schedule(group["initial_lr"], current_iter) for group in self.optimizers[0].param_groups]
        for group, rate in zip(self.optimizers[0].param_groups, self.rates, strict=True):
            group["lr"].fill_(rate)

    def get_current_learning_rate(self) -> list[float]:
        return self.rates

    def feed_data(self, data: Batch | RealWeatherError) -> None:
        """Takes the samples of a whole iteration, or the error of one, and splits them for accumulation."""
        stop_if_asked(data if isinstance(data, RealWeatherError) else None)
        # Dropout and the like then repeat after a resume.
        seed = seed_generators(self.opt["manual_seed"], self.iteration + 1, self.opt["rank"], 1)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)
        batch = send_batch(cast(Batch, data), self.device)
        self.samples_drawn += len(batch["gt"]) * self.opt["world_size"]
        count = self.training.accumulation_steps
        parts = (tree_map_only(Tensor, partial(_part, index=index, count=count), batch) for index in range(count))
        with torch.no_grad():
            self.batches = [self.degrade_batch(part) for part in parts]

    def optimize_parameters(self, current_iter: int) -> None:
        learning = tuple(current_iter > group.frozen_until for group in self.groups)
        with self.acceleration.stepping():
            if (stage := (self.stage(current_iter), learning)) != self._stage:
                self._begin_stage(learning, current_iter)
                self._stage = stage
            step = partial(self._step, iteration=current_iter)
            terms, finite = self.graphed(step, self.batches, stage) if self.graphed else step(self.batches)
        update_ema(self.net_g_ema, self.net_g, self.training.ema_decay, current_iter, finite)
        self.meter.add(current_iter, terms, finite)
        self.iteration = current_iter

    def _begin_stage(self, learning: tuple[bool, ...], iteration: int) -> None:
        self.release_graph()
        for group, learns in zip(self.groups, learning, strict=True):
            for parameter in group.parameters:
                parameter.requires_grad = learns
        # The last stage's wrapper goes first, with its hooks. A graph needs the new one made on its own stream.
        self.objective = Objective(self.net_g, self.compute_losses, bf16=self.acceleration.bf16)
        if self.speed.recompute == "auto" and self.device.type == "cuda" and not self.acceleration.recompute:
            self._recompute_if_short(iteration)
        find_unused = self.opt.get("find_unused_parameters", False)
        if self.acceleration.cuda_graph:
            if obstacle := capture_obstacle(recompute=self.acceleration.recompute, find_unused_parameters=find_unused):
                get_root_logger().warning(f"Running without a CUDA graph, as {obstacle}.")
                self.acceleration = replace(self.acceleration, cuda_graph=False)
            else:
                self.graphed = GraphedStep()
        with self.graphed.on_side_stream() if self.graphed else nullcontext():
            self.objective = across_ranks(self.objective, find_unused)

    def _recompute_if_short(self, iteration: int) -> None:
        if not (units := self.net_g.repeated_units()):
            return
        modules = nn.ModuleList([self.net_g, *self.losses.values()])
        needed = step_memory(partial(self.objective, self.batches[0], iteration), modules, self.device)
        if dist.on_any(needed > (free := free_memory(self.device))):
            get_root_logger().warning(
                f"Recomputing activations, as a step would take {needed / GIB:.1f} GiB and {free / GIB:.1f} are free."
            )
            recompute_units(units)
            self.acceleration = replace(self.acceleration, recompute=True)

    def release_graph(self) -> None:
        """Nothing else can use a captured graph's memory, and one that outlives the process group hangs the exit."""
        if self.graphed:
            self._stage, self.objective, self.graphed = None, nn.Identity(), None
            self.optimizers[0].zero_grad()
            gc.collect()

    def _step(self, batches: list[Batch], iteration: int) -> tuple[dict[str, Tensor], Tensor]:
        self.optimizers[0].zero_grad()
        rows = []
        for batch in batches:
            terms = self.objective(batch, iteration)
            (terms["l_total"] / len(batches)).backward()
            rows.append(torch.stack(list(terms.values())).detach())
        means = torch.stack(rows).mean(0)
        dist.average_(means)
        terms = dict(zip(terms, means, strict=True))
        finite, terms["grad_norm"] = guarded_step(self.optimizers[0], terms["l_total"], self.training.clip_grad_norm)
        return terms, finite

    def get_current_log(self) -> dict[str, float]:
        return self.meter.means()

    def save(self, epoch: int, current_iter: int) -> None:
        """The end of a run, -1, gets a numbered save too, so that the run can be continued."""
        self.meter.check()
        if self.iteration > self.saved_iteration or current_iter != -1:
            self._save_weights(str(self.iteration))
            self.save_training_state(max(epoch, 0), self.iteration)  # After the weights, so a state always has them.
            self.saved_iteration = self.iteration
        if current_iter == -1:
            self._save_weights("latest")
            self.release_graph()

    @master_only
    def _save_weights(self, label: str, **extra: Any) -> None:
        contents = checkpoint_contents(self.network_options, self.net_g.state_dict(), self.net_g_ema.state_dict())
        save_checkpoint(contents | extra, Path(self.opt["path"]["models"]) / f"net_g_{label}.pth")

    @master_only
    def save_training_state(self, epoch: int, current_iter: int) -> None:
        states, models = (Path(self.opt["path"][key]) for key in ("training_states", "models"))
        state: dict[str, Any] = {
            "version": STATE_VERSION,
            "epoch": epoch,
            "iter": current_iter,
            "draws": self.samples_drawn,
        }
        state |= {"optimizers": [self.optimizers[0].state_dict()], "recipe": self.opt.get("recipe")}
        save_checkpoint(state, states / f"{current_iter}.state")
        if count := self.opt["logger"].get("keep_checkpoints"):
            keep_newest(count, states, models)

    def resume_training(self, resume_state: dict[str, Any]) -> None:
        self.iteration = self.saved_iteration = resume_state["iter"]
        self.samples_drawn = resume_state["draws"]
        load_moments(self.optimizers[0], resume_state["optimizers"][0])
        checkpoint = self.opt["path"]["pretrain_network_g"]
        for network, key in ((self.net_g, "params"), (self.net_g_ema, "params_ema")):
            load_tensors(network, read_weights(checkpoint, key).state_dict, checkpoint)

    def validation(self, dataloader: Any, current_iter: Any, tb_logger: Any, save_img: bool = False) -> None:
        """Score the EMA weights in training, and the loaded ones in a test. No set is scored twice."""
        for loader in dataloader if isinstance(dataloader, list) else [dataloader]:
            self._validate(loader.dataset, tb_logger, save_img)

    def _validate(self, dataset: Any, tb_logger: Any, save_img: bool) -> None:
        name, run = dataset.opt["name"], Path(self.opt["path"]["log"])
        results, images = run / "metrics.json", run / "visualization" / name
        if self.is_train:
            results, images = run / "validation" / f"{self.iteration}.json", images / str(self.iteration)
            dist.copy_from_first_(self.net_g_ema.buffers())
        if dist.on_any(name in read_results(results)):
            return
        if self.is_train:
            self.release_graph()
        metrics = DEFAULT_METRICS if self.opt["val"].get("metrics") is None else self.opt["val"]["metrics"]
        with without_cudnn_search():
            figures, pictures = validate(self._restorer(), dataset, metrics, images if save_img else None)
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
        if beats_saved(record, Path(self.opt["path"]["models"]) / "net_g_best.pth", better(options)):
            self._save_weights("best", validation=record)
            get_root_logger().info(f"Best {metric} on {name} so far; saved as net_g_best.pth.")


def _part(tensor: Tensor, index: int, count: int) -> Tensor:
    return tensor.chunk(count)[index]
