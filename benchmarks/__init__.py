"""Measurements of speed and of consistency. Run `python -m benchmarks --help` in the checkout."""

import realweather  # noqa: F401  # Makes BasicSR importable.
