"""Weather removal for BasicSR. Importing the package registers its networks, data sets, losses, metrics and models."""

from realweather.host import compat  # isort: skip  # BasicSR cannot be imported before this.
from realweather import archs, data, losses, metrics, models
from realweather.errors import RealWeatherError
from realweather.inference.restorer import Restorer

__all__ = ["RealWeatherError", "Restorer", "archs", "compat", "data", "losses", "metrics", "models"]
