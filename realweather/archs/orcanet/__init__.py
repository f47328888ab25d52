"""ORCANet, one file for each part that the paper names."""

from realweather.archs.orcanet.network import ORCANet

__all__ = ["ORCANet"]
