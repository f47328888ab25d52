"""The papers' losses."""

from realweather.losses.contrastive import WeatherContrastiveLoss
from realweather.losses.haze_intensity import HazeIntensityLoss
from realweather.losses.log_mse import LogMSELoss
from realweather.losses.perceptual import VGG16PerceptualLoss
from realweather.losses.prompt_metric import PromptMetricLoss
from realweather.losses.severity import MQRLoss, SeverityRankingLoss, SeverityRegressionLoss
from realweather.losses.ssim import SSIMLoss

__all__ = [
    "HazeIntensityLoss",
    "LogMSELoss",
    "MQRLoss",
    "PromptMetricLoss",
    "SSIMLoss",
    "SeverityRankingLoss",
    "SeverityRegressionLoss",
    "VGG16PerceptualLoss",
    "WeatherContrastiveLoss",
]
