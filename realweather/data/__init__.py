"""Data sets, and the frame sources under them."""

from realweather.data import allweather as allweather
from realweather.data import filmed_photos as filmed_photos
from realweather.data import seud as seud
