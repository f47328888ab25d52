"""BasicSR models: what one training step and one validation do."""

from realweather.models import base as base
from realweather.models import orcanet as orcanet
from realweather.models import utilityir as utilityir
