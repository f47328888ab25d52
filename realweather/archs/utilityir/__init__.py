"""UtilityIR, one file for each part that the paper names."""

from realweather.archs.utilityir.network import UtilityIR

__all__ = ["UtilityIR"]
