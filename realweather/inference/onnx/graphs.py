"""What an ONNX file computes: a network's own modules, with no branch on sizes or on values."""

from math import prod

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from realweather.archs.base import RestorationNetwork
from realweather.archs.estimator.haze import HazeEstimate
from realweather.archs.estimator.overview import Overview
from realweather.archs.estimator.weather_estimator_arch import WeatherEstimator
from realweather.archs.orcanet.fpg import FEATURE_STRIDE
from realweather.archs.orcanet.orcanet_arch import ORCANet, RecurrentState
from realweather.archs.orcanet.propagation import HiddenState
from realweather.inference.judging.haze import SURE, estimate_haze, haze_to_remove, log_contrast
from realweather.inference.judging.restoring import kept_share
from realweather.utils.resampling import padded_side

JUDGING_STATE = 3


class PhotoGraph(nn.Module):
    def __init__(self, network: RestorationNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> Tensor:
        return _judged(self.network, image, self.network(image), image.new_zeros(JUDGING_STATE))[0]


class VideoGraph(nn.Module):
    """Restores the first `keep` of `keep` + lookahead frames (T, 3, H, W).

    The state is one vector, which is padded with zeros, so that a caller can start with a single zero at any size.
    """

    def __init__(self, network: ORCANet, keep: int) -> None:
        super().__init__()
        self.network, self.keep, self.length = network, keep, keep + network.limits.lookahead

    def forward(self, frames: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        shapes = self._state_shapes(frames)
        sizes = [prod(shape) for shape in shapes.values()]
        values = F.pad(state, (0, sum(sizes) - state.shape[0])).split(sizes)
        parts = {name: part.view(shape) for (name, shape), part in zip(shapes.items(), values, strict=True)}

        result = self.network.restore(frames[None], state=self._recurrent(parts), keep=self.keep)
        restored, judging = _judged(self.network, frames[: self.keep], result.frames[0], parts["judging"])

        after: RecurrentState = result.state
        # Only the place between key frames matters, and a count that stays small stays exact as a float.
        seen = (after.frames_seen - 1) % self.network.key_interval + 1
        parts |= {"judging": judging, "seen": torch.as_tensor(seen).float(), "frame": after.frame}
        parts |= {"static": after.static_prompt} if after.static_prompt is not None else {}
        for index, hidden in enumerate(after.hidden_states):
            if hidden is not None:
                parts[f"hidden {index}"] = hidden.hidden
                parts |= {f"prompt {index}": hidden.prompt} if hidden.prompt is not None else {}
        return restored, torch.cat([parts[name].flatten() for name in shapes])

    def _state_shapes(self, frames: Tensor) -> dict[str, tuple[int, ...]]:
        options = self.network.options
        height, width = (padded_side(side, self.network.limits.multiple) for side in frames.shape[-2:])
        prompt = (1, options.prompt_length)
        shapes = {"judging": (JUDGING_STATE,), "seen": (), "frame": (1, 1, 3, height, width), "static": prompt}
        for index, branch in enumerate(self.network.passes):
            if not branch.backward:
                shapes[f"hidden {index}"] = (1, options.channels, height // FEATURE_STRIDE, width // FEATURE_STRIDE)
                shapes[f"prompt {index}"] = prompt
        return shapes

    def _recurrent(self, parts: dict[str, Tensor]) -> RecurrentState:
        seen, fpg = parts["seen"].long(), self.network.fpg
        hidden_states: list[HiddenState | None] = []
        for index, branch in enumerate(self.network.passes):
            if branch.backward:
                hidden_states.append(None)
                continue
            hidden = parts[f"hidden {index}"]
            prompt = parts[f"prompt {index}"].where(seen > 0, fpg.first_descriptor(hidden)) if fpg else None
            hidden_states.append(HiddenState(hidden, prompt))
        return RecurrentState(seen, parts["frame"], parts["static"], hidden_states)


def _judged(network: RestorationNetwork, frames: Tensor, restored: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
    """`JudgedPass` for frames (T, 3, H, W) that fill their picture, with haze judged on these frames alone."""
    restored = restored.clamp(0, 1)
    if not isinstance(estimator := getattr(network, "estimator", None), WeatherEstimator):
        return restored, state
    energy, share, begun = state.unbind()
    corrections, kept = restored - frames, []
    for correction in corrections:
        energy, kept_now = kept_share(correction, energy)
        kept.append(kept_now)
    cleared = frames + torch.stack(kept)[:, None, None, None] * corrections

    overviews = Overview.of(cleared)
    estimates, (contrast, blank) = estimate_haze(estimator.haze, overviews), log_contrast(overviews.mean.mean(1))
    nothing_shown, hazes = blank.all(), []
    estimates = estimates._replace(logit=estimates.logit.where(~nothing_shown, -SURE))
    for now in range(len(frames)):
        haze, share = haze_to_remove(now, estimates, contrast, ~blank | nothing_shown, share, begun + now > 0)
        hazes.append(haze)
    result = HazeEstimate(*map(torch.cat, zip(*hazes, strict=True))).remove(cleared)
    return result.clamp(0, 1), torch.stack([energy, share, torch.ones(())])
