"""Data sets, and the frame sources under them."""

from realweather.data import filmed_photos as filmed_photos
