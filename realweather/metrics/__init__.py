"""Scoring protocols."""

from realweather.metrics.protocols import PROTOCOLS, Protocol, protocol_named
from realweather.metrics.registry import realweather_psnr, realweather_ssim

__all__ = ["PROTOCOLS", "Protocol", "protocol_named", "realweather_psnr", "realweather_ssim"]
