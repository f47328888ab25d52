"""The networks."""

from realweather.archs import orcanet as orcanet
