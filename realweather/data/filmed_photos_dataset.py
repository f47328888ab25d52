"""Training clips from clean photos, which are easier to come by than clean video."""

from typing import Any

import numpy as np
import torch
from basicsr.utils.registry import DATASET_REGISTRY
from torch.utils.data import Dataset

from realweather.data.allweather_entries import parse_weather
from realweather.data.sample_key import SampleKey
from realweather.data.samples import Sample, channels_first, degrade
from realweather.data.stills import draw_stills, find_stills
from realweather.data.virtual_camera.depth_layouts import behind_foreground
from realweather.data.virtual_camera.look_alikes import look_alike
from realweather.data.virtual_camera.motion_augmentation import augment_motion
from realweather.data.virtual_camera.scene import Layer, Scene, Viewport
from realweather.options.schema import Count, as_list
from realweather.options.section import Section
from realweather.synthesis import plan_weather
from realweather.synthesis.depth import PRIOR_SIZE
from realweather.synthesis.styles import RandomDraws

# The clip of which a sample is a window. Intensity profiles stretch over it.
CLIP_FRAMES = 48


@DATASET_REGISTRY.register()
class FilmedPhotosDataset(Dataset[Sample]):
    """Clean photos filmed by a moving virtual camera, with a moving foreground, under weather drawn on the fly."""

    takes_sample_keys = True

    class Options(Section):
        dataroot_gt: str | list[str]
        """Folders of clean photos, searched in depth, or `builtin`. Each video there gives three stills."""
        setting: int | str | list[int | str] = "wide"
        """The weather: 1 to 5, `wide`, or a list to draw from, in which a setting may be repeated."""
        types: list[str] | None = None
        """The weathers that `wide` draws from, such as `rain+haze` or `clear`. One may be repeated."""
        keep_haze: bool = False
        """Leave the haze in the target, for a network whose weather estimator removes it."""
        sideways_share: float = 0.0
        """The share of samples whose rain and snow fall across the frame, as if filmed with the camera on its side."""
        num_frame: Count = 1
        """Frames in a sample."""
        gt_size: Count = 96
        """The side of the crop."""
        overview_size: tuple[Count, Count] | None = PRIOR_SIZE
        """The size of the whole frame's overview that goes with a crop. The launcher sets the network's own."""
        io_backend: dict[str, Any] | None = None
        """`{type: disk}` or `{type: lmdb}`."""
        raw: bool = False
        """Leave the weather for our models to draw on their device, which is faster. The launcher sets this."""

    def __init__(self, opt: dict[str, Any]) -> None:
        self.opt, self.options = opt, self.Options.pick(opt)
        self.settings = as_list(self.options.setting)
        self.types = [() if text == "clear" else parse_weather(text, "types") for text in self.options.types or ()]
        for setting in self.settings:
            plan_weather(setting, seed=0, frames=1)
        self.sources = find_stills(self.options.dataroot_gt, self.options.io_backend)

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, key: SampleKey | int) -> Sample:
        key, frames, side = SampleKey.of(key), self.options.num_frame, self.options.gt_size
        draws = RandomDraws(rng := key.rng())
        still, other = draw_stills(self.sources, key, rng)
        # The weather is that of 480p footage, and at times that of sharper or coarser footage.
        weather_scale = draws.log_uniform(0.7, 2.2) if rng.random() < 0.35 else 1.0
        # Coarse weather comes with a soft scene where a picture was enlarged, and with a sharp one where it was not.
        enlarged = max(1, weather_scale) ** draws.maybe(0.5, 1.0)
        shown = look_alike(draws, still, other)
        scene = Scene.draw(draws, shown, other, side, enlarged)
        top, left = (int(rng.integers(size - side + 1)) for size in scene.size)
        overview = Viewport.overview(scene.size, self.options.overview_size or PRIOR_SIZE)

        crop = scene.film(frames, Viewport((side, side), (top, left)))
        if frames > 1:
            passer_by = Layer.draw(draws, other, (side, side), 1.0, draws.log_uniform(2, 24))
            crop = augment_motion(
                draws, crop, np.stack([passer_by.film(time, Viewport((side, side))) for time in range(frames)])
            )

        setting = self.settings[rng.integers(len(self.settings))]
        types = self.types[rng.integers(len(self.types))] if self.types and setting == "wide" else None
        if shown.thumbnail is not still.thumbnail:  # Haze on a page or among the stars would only blur their lesson.
            setting, types = "wide", tuple(name for name in types or () if name != "haze")
        plan = plan_weather(setting, seed=int(rng.integers(2**62)), frames=max(frames, CLIP_FRAMES), types=types)
        start = int(rng.integers(max(CLIP_FRAMES - frames, 0) + 1))
        if rng.random() < self.options.sideways_share:
            plan = plan.sideways()
        sample: Sample = {
            "gt": channels_first(crop),
            "gt_overview": channels_first(scene.film(frames, overview)),
            "depth_layout": scene.depth(frames, overview.size),
            "layout_trust": torch.tensor([draws.uniform(0.5, 1) * (scene.layout is None)]),
            "box": torch.tensor([top, left, *scene.size, weather_scale]),
            "weather": plan.window(start, start + frames),
        }
        if "haze" in (types or ()) and rng.random() < 0.2:
            sample["depth_layout"] = behind_foreground(draws, sample["depth_layout"], sample["gt_overview"])
            sample["layout_trust"] = torch.ones(1)
        if self.options.keep_haze:
            sample["keep_haze"] = torch.tensor(True)
        return sample if self.options.raw else degrade(sample)
