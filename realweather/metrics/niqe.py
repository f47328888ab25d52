"""NIQE (Mittal et al. 2013), for footage without ground truth. Lower is more natural.

It has BasicSR's definition and pristine model, but fits a whole row of blocks at once, which is many times faster.
"""

from functools import cache
from importlib.resources import files

import cv2
import numpy as np
from basicsr.metrics.metric_util import to_y_channel
from basicsr.utils.matlab_functions import imresize
from scipy.special import gamma

from realweather.utils.errors import RealWeatherError

_BLOCK = 96
_NEIGHBOURS = ((0, 1), (1, 0), (1, 1), (1, -1))
# The generalised Gaussian's shapes, and the ratio of moments by which each is recognised.
_SHAPES = np.arange(0.2, 10.001, 0.001)
_RATIOS = gamma(2 / _SHAPES) ** 2 / (gamma(1 / _SHAPES) * gamma(3 / _SHAPES))


def niqe(image: np.ndarray) -> float | None:
    """Of RGB (H, W, 3) in 0..255, or None where too little of the image has any texture."""
    height, width = image.shape[:2]
    rows, columns = height // _BLOCK, width // _BLOCK
    if rows * columns < 2:
        raise RealWeatherError(f"NIQE needs room for two blocks of {_BLOCK}x{_BLOCK} pixels, got {width}x{height}")
    strips = np.split(image[: rows * _BLOCK, : columns * _BLOCK, ::-1], rows)
    luma = np.concatenate([to_y_channel(strip)[..., 0].round() for strip in strips])
    half = imresize(luma / 255, 0.5) * 255
    with np.errstate(invalid="ignore", divide="ignore"):  # Flat blocks have no statistics.
        features = np.hstack([np.vstack([*map(_features, np.split(_normalised(one), rows))]) for one in (luma, half)])
    textured = features[~np.isnan(features).any(1)]
    if len(textured) < 2:
        return None
    offset = _pristine()["mu_pris_param"][0] - np.nanmean(features, 0)
    covariance = (_pristine()["cov_pris_param"] + np.cov(textured, rowvar=False)) / 2
    return float(np.sqrt(offset @ np.linalg.pinv(covariance) @ offset))


@cache
def _pristine() -> dict[str, np.ndarray]:
    with (files("basicsr.metrics") / "niqe_pris_params.npz").open("rb") as file:
        return dict(np.load(file))


def _normalised(luma: np.ndarray) -> np.ndarray:
    """The paper's Eq. 1. The filter runs in fp64, so that a flat region stays exactly zero."""
    line = _pristine()["gaussian_window"].sum(0)
    mean, square = (
        cv2.sepFilter2D(one, cv2.CV_64F, line, line, borderType=cv2.BORDER_REPLICATE).astype(np.float32)
        for one in (luma, luma * luma)
    )
    return (luma - mean) / (np.sqrt(np.abs(square - mean * mean)) + 1)


def _features(strip: np.ndarray) -> np.ndarray:
    """18 for each square block of the strip."""
    blocks = np.stack(np.hsplit(strip, strip.shape[1] // len(strip)))
    shape, left, right = _fit(blocks)
    features = [shape, (left + right) / 2]
    for shift in _NEIGHBOURS:
        shape, left, right = _fit(blocks * np.roll(blocks, shift, (1, 2)))
        features += [shape, (right - left) * gamma(2 / shape) / gamma(1 / shape), left, right]
    return np.column_stack(features)


def _fit(blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The shape and the two scales of each block's asymmetric generalised Gaussian (Eq. 7)."""
    values = blocks.reshape(len(blocks), -1)
    sides = np.minimum(values, 0), np.maximum(values, 0)
    energies = [np.einsum("ij,ij->i", side, side) for side in sides]
    left, right = (np.sqrt(energy / (side != 0).sum(1)) for energy, side in zip(energies, sides, strict=True))
    skew, ratio = left / right, np.abs(values).mean(1) ** 2 * values.shape[1] / sum(energies)
    ratio = ratio * (skew**3 + 1) * (skew + 1) / (skew**2 + 1) ** 2
    shape = _SHAPES[np.searchsorted((_RATIOS[1:] + _RATIOS[:-1]) / 2, np.nan_to_num(ratio))]
    scale = np.sqrt(gamma(1 / shape) / gamma(3 / shape))
    return shape, left * scale, right * scale
