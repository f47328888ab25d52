"""Overviews of clear and hazy scenes, for the weather estimator."""

from typing import Annotated, Any

import cv2
import numpy as np
import torch
from basicsr.utils.registry import DATASET_REGISTRY
from pydantic import Field
from torch import Tensor
from torch.utils.data import Dataset

from realweather.archs.estimator.haze import THICKEST
from realweather.archs.estimator.overview import DETAIL, OVERVIEW_SIZE
from realweather.data.sample_key import SampleKey
from realweather.data.samples import Sample, channels_first
from realweather.data.stills import draw_stills, find_stills
from realweather.data.virtual_camera.depth_layouts import behind_foreground, fog_banks
from realweather.data.virtual_camera.look_alikes import faded, in_a_studio, look_alike, overcast
from realweather.data.virtual_camera.scene import Scene, Still, Viewport
from realweather.options.section import Section
from realweather.synthesis.depth import PRIOR_SIZE, depth_from_fit, fit_to_edges, prior_depth
from realweather.synthesis.haze import airlight_of, haze_depth
from realweather.synthesis.styles import RandomDraws, seud_style, wide_style
from realweather.synthesis.tables import Canvas, tabulate
from realweather.utils.resampling import make_overview

# How often each is drawn.
KINDS_OF_HAZE = {"wide": 4, "wet": 2, "seud": 3, "even": 4, "dense": 2, "opening": 5, "banks": 4}
# The mean range within an overview's pixels. Six in ten clean scenes have more.
WIDE_VIEW_DETAIL = 0.06


@DATASET_REGISTRY.register()
class HazyOverviewsDataset(Dataset[Sample]):
    """Overviews of clean photos as a virtual camera frames them, some under haze drawn on the fly."""

    takes_sample_keys = True

    class Options(Section):
        dataroot_gt: str | list[str]
        """Folders of clean photos, searched in depth, or `builtin`. Each video there gives three stills."""
        hazy_share: Annotated[float, Field(gt=0, lt=1)] = 0.6
        """The share of photos that get haze."""
        io_backend: dict[str, Any] | None = None
        """`{type: disk}` or `{type: lmdb}`."""

    def __init__(self, opt: dict[str, Any]) -> None:
        self.opt, self.options = opt, self.Options.pick(opt)
        self.sources = find_stills(self.options.dataroot_gt, self.options.io_backend)

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, key: SampleKey | int) -> Sample:
        """`lq` holds the three parts of an `Overview`. `gt` keeps the haze that is too thick to remove."""
        key = SampleKey.of(key)
        draws = RandomDraws(rng := key.rng())
        still, other = draw_stills(self.sources, key, rng)
        hazy = rng.random() < self.options.hazy_share
        if not hazy:
            still = _clear_scene(draws, still, other)
        scene = Scene.draw(draws, still, other, 1)
        # Soft footage has less detail than sharp photos, and is no hazier for it.
        pixels = film_overview(scene, min(DETAIL, int(rng.integers(2, 7))))
        clean = pixels / 255
        thickness, airlight = _haze(draws, scene, pixels) if hazy else (0 * clean[0, :1], clean[0])
        return {
            # Haze keeps the order of values, so it can be put on their extremes.
            "lq": airlight.lerp(clean, torch.exp(-thickness)),
            "gt": airlight.lerp(clean[0], torch.exp((THICKEST - thickness).clamp(max=0))),
            "thickness": thickness,
            "airlight": airlight,
        }


def film_overview(scene: Scene, detail: int) -> Tensor:
    """The parts of `Overview.of` as uint8 (3, 3, *OVERVIEW_SIZE), which OpenCV gives many times faster."""
    height, width = OVERVIEW_SIZE
    frame = scene.film(1, Viewport.overview(scene.size, (detail * height, detail * width)))[0]
    cell = np.ones((detail, detail), np.uint8)
    extremes = (pick(frame, cell, anchor=(0, 0))[::detail, ::detail] for pick in (cv2.erode, cv2.dilate))
    return channels_first(np.stack([cv2.resize(frame, (width, height), interpolation=cv2.INTER_AREA), *extremes]))


def _clear_scene(draws: RandomDraws, still: Still, other: Still) -> Still:
    kind = draws.uniform(0, 1)
    if kind < 0.1:
        return in_a_studio(draws, still)
    if kind < 0.25:
        return overcast(draws, still)
    return faded(draws, still) if kind < 0.4 else look_alike(draws, still, other)


def _haze(draws: RandomDraws, scene: Scene, pixels: Tensor) -> tuple[Tensor, Tensor]:
    """The optical thickness (1, h, w) and the airlight (3, h, w) for the parts of an overview, as uint8."""
    clean, fine_detail = pixels[:1] / 255, (pixels[2] - pixels[1]).float().mean() / 255
    # On a smooth close-up, fog in a part of the frame would look like a grey backdrop.
    shares = KINDS_OF_HAZE if fine_detail > WIDE_VIEW_DETAIL else KINDS_OF_HAZE | {"opening": 0, "banks": 0}
    kind = draws.rng.choice(np.repeat(list(shares), list(shares.values())))
    haze, depth = wide_style(draws.rng, wet=kind == "wet").haze, scene.depth(1, OVERVIEW_SIZE)
    fitted = depth_from_fit(fit_to_edges(make_overview(depth, PRIOR_SIZE), clean), clean)
    beta, depth = haze.beta * draws.uniform(0.6, 1), fitted.lerp(depth, draws.uniform(0.5, 1) * (scene.layout is None))
    if kind == "seud":
        haze, depth = seud_style(draws.rng).haze, prior_depth(clean)
        beta = haze.beta * draws.uniform(0.15, 1)
    elif kind == "even":  # From a tower or through a long lens, the bottom of a frame is no nearer than its top.
        haze = haze._replace(veil=draws.uniform(0.7, 1), patchiness=draws.uniform(0, 0.25), clear_within=0.0)
        beta, depth = draws.log_uniform(0.2, 1.8), depth.flip(2) if draws.uniform(0, 1) < 0.3 else depth
    elif kind == "dense":
        beta *= draws.uniform(1.5, 3)
    elif kind in ("opening", "banks"):  # Real fog often leaves one part of a scene clear and hides another.
        haze, beta = haze._replace(veil=0.0), draws.log_uniform(1, 5)
        depth = depth * fog_banks(draws, pixels[0]) if kind == "banks" else behind_foreground(draws, depth, pixels[:1])
    table, canvas = tabulate(haze, 1), Canvas(*torch.tensor([0.0, 0.0, 1.0, 1.0, *OVERVIEW_SIZE])[:, None])
    # A camera's white balance tints the airlight too. In thick fog, a tint taken for the scene's is multiplied.
    strength = draws.maybe(0.9 if kind in ("dense", "opening", "banks") else 0.3, 0.025)
    tint = 1 + strength * torch.from_numpy(draws.rng.standard_normal((3, 1, 1), np.float32))
    airlight = (airlight_of(table, canvas, clean) * tint).clamp(max=1)
    return beta * haze_depth(table, depth, canvas)[0], airlight.expand_as(clean)[0]
