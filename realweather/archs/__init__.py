"""The networks."""

from realweather.archs import baselines as baselines
from realweather.archs import orcanet as orcanet
from realweather.archs import utilityir as utilityir
