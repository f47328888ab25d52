"""Weather synthesis in torch, on any device."""

from realweather.synthesis.depth import prior_depth
from realweather.synthesis.plan import WEATHER_TYPES, WeatherPlan, plan_weather
from realweather.synthesis.rendering import render

__all__ = ["WEATHER_TYPES", "WeatherPlan", "plan_weather", "prior_depth", "render"]
