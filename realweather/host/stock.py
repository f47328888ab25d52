"""Gives models that are not ours the same schedules, saving and resuming, and lets them run on CPU ranks."""

from pathlib import Path
from typing import Any

import torch
from basicsr.utils.dist_util import master_only
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from realweather.archs.base import RestorationNetwork
from realweather.errors import RealWeatherError
from realweather.models.resumable import ResumableModel
from realweather.models.saving import save_checkpoint


def hosted(model: type) -> type:
    """A subclass in which `_Hosted` comes just before BasicSR's BaseModel, so the model's own overrides stand."""
    return type(model.__name__, (model, _Hosted), {})


class _Hosted(ResumableModel):
    net_g: nn.Module

    def model_to_device(self, net: nn.Module) -> nn.Module:
        if type(net).__name__ == "BasicVSRPlusPlus" and not torch.cuda.is_available():
            raise RealWeatherError("BasicSR builds BasicVSRPlusPlus without its alignment where there is no GPU")
        if isinstance(net, RestorationNetwork) and self.is_train and not self.opt["path"]["pretrain_network_g"]:
            net.load_pretrained_parts()
        if self.opt["dist"] and self.device.type == "cpu":
            return DistributedDataParallel(net, find_unused_parameters=self.opt.get("find_unused_parameters", False))
        return super().model_to_device(net)

    def model_ema(self, decay: float = 0.999) -> None:
        super().model_ema(decay)
        for average, buffer in zip(self.net_g_ema.buffers(), self.net_g.buffers(), strict=True):
            average.copy_(buffer)

    def load_network(self, net: nn.Module, load_path: str, strict: bool = True, param_key: Any = "params") -> None:
        contents = torch.load(load_path, map_location="cpu", weights_only=True)
        # BasicSR's models ask for params_ema by themselves, and count on getting params where there is none.
        by_itself = param_key == "params_ema" and net is getattr(self, "net_g_ema", None)
        if param_key is not None and param_key not in contents and not by_itself:
            raise RealWeatherError(f"{load_path} has no {param_key}; it holds {', '.join(list(contents)[:5])}")
        super().load_network(net, load_path, strict, param_key)

    def resume_training(self, resume_state: dict[str, Any]) -> None:
        super().resume_training(resume_state)
        # VideoRecurrentModel freezes these at iteration 1 only.
        if self.iteration < (getattr(self, "fix_flow_iter", None) or 0):
            for name, parameter in self.net_g.named_parameters():
                if "spynet" in name or "edvr" in name:
                    parameter.requires_grad_(False)

    def validation(self, dataloader: Any, current_iter: Any, tb_logger: Any, save_img: bool = False) -> None:
        """On the EMA weights, which the video models overlook, and never through the DDP wrapper."""
        self.__dict__.pop("metric_results", None)  # The video models keep the first set's clips in it.
        trained, average = self.net_g, getattr(self, "net_g_ema", None)
        self.net_g = self.get_bare_model(trained) if average is None else average
        try:
            super().validation(dataloader, current_iter, tb_logger, save_img)
        finally:
            self.net_g = trained

    @master_only
    def save_network(self, net: Any, net_label: str, current_iter: int, param_key: Any = "params") -> None:
        nets, keys = (net, param_key) if isinstance(net, list) else ([net], [param_key])
        contents = {key: self.get_bare_model(each).state_dict() for key, each in zip(keys, nets, strict=True)}
        name = f"{net_label}_{'latest' if current_iter == -1 else current_iter}.pth"
        save_checkpoint(contents, Path(self.opt["path"]["models"]) / name)
