"""Depth-Anything, the depth branch."""

from collections.abc import Sequence
from typing import Any, Literal

from torch import Tensor, nn

from realweather.utils.depth import between, depth_ends, distance, inverse_depth, load_depth_anything
from realweather.utils.errors import RealWeatherError

DepthScale = Literal["range", "maximum"]

_PROJECTIONS = {
    "attention.query": "q_proj",
    "attention.key": "k_proj",
    "attention.value": "v_proj",
    "output.dense": "o_proj",
}


class DepthAnything(nn.Module):
    """Depth-Anything with a ViT-S backbone, read at `layers`, giving distance on the synthesiser's scale."""

    def __init__(self, layers: Sequence[int], scale: DepthScale = "range") -> None:
        from transformers import DepthAnythingConfig, DepthAnythingForDepthEstimation

        super().__init__()
        self.scale = scale
        config: Any = DepthAnythingConfig()
        config.backbone_config.out_indices = list(layers)
        self.model: Any = DepthAnythingForDepthEstimation(config)
        # With transformers' own start, an untrained output is so flat that bf16 leaves no depth, and no gradient.
        for layer in (*self.model.neck.modules(), *self.model.head.modules()):
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
        self.model.head.conv3.weight.data.abs_()  # It lies between two ReLUs, of which the last must not close.
        # transformers builds these two but never runs them.
        self.model.backbone.embeddings.mask_token.requires_grad_(False)
        self.model.neck.fusion_stage.layers[0].residual_layer1.requires_grad_(False)
        self.stored_names = _stored_names(self.model)
        self.register_state_dict_post_hook(_to_stored_names)
        self.register_load_state_dict_pre_hook(_from_stored_names)

    def load_pretrained(self, name_or_folder: str) -> None:
        pretrained = load_depth_anything(name_or_folder)
        theirs, ours = (model.config.backbone_config for model in (pretrained, self.model))
        if theirs.hidden_size != ours.hidden_size:
            raise RealWeatherError(f"network_g.depth_weights: '{name_or_folder}' is not the Small Depth-Anything")
        if list(theirs.out_indices) != list(ours.out_indices):
            raise RealWeatherError(f"'{name_or_folder}' needs network_g.depth_layers: {list(theirs.out_indices)}")
        self.model.load_state_dict(pretrained.state_dict())

    def forward(self, frames: Tensor) -> Tensor:
        inverse = inverse_depth(self.model, frames)
        if self.scale == "maximum":
            return distance(inverse / inverse.amax(dim=(2, 3), keepdim=True).clamp(min=1e-6))
        low, high = depth_ends(inverse)
        return distance(between(inverse, low, high.maximum(low + 1e-6)))


def stored_name(published: str) -> str:
    """What our checkpoints call a tensor of the published Depth-Anything."""
    for theirs, ours in _PROJECTIONS.items():
        published = published.replace(f".attention.{theirs}.", f".attention.{ours}.")
    return published


def _stored_names(model: Any) -> dict[str, str]:
    """Ours by transformers' names, which change between its releases. Those in the published file do not."""
    from transformers.core_model_loading import revert_weight_conversion

    tensors = model.state_dict()
    internal = {id(tensor): name for name, tensor in tensors.items()}
    published = revert_weight_conversion(model, tensors)
    return {f"model.{internal[id(tensor)]}": f"model.{stored_name(name)}" for name, tensor in published.items()}


def _to_stored_names(module: DepthAnything, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    _rename(state, prefix, module.stored_names)


def _from_stored_names(module: DepthAnything, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    _rename(state, prefix, {stored: internal for internal, stored in module.stored_names.items()})


def _rename(state: dict[str, Tensor], prefix: str, names: dict[str, str]) -> None:
    for key in [key for key in state if key.startswith(prefix)]:
        state[prefix + names.get(name := key.removeprefix(prefix), name)] = state.pop(key)
