"""A data set's own keys, picked out of BasicSR's option dictionary."""

from collections.abc import Mapping
from dataclasses import MISSING, fields
from typing import TYPE_CHECKING, Any, TypeVar

from realweather.errors import RealWeatherError

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

OptionsT = TypeVar("OptionsT", bound="DataclassInstance")


def read_options(cls: type[OptionsT], opt: Mapping[str, Any]) -> OptionsT:
    """Build the dataclass `cls` from its keys in `opt`. The other keys are the loader's, or BasicSR's."""
    for field in fields(cls):
        if field.name not in opt and field.default is MISSING and field.default_factory is MISSING:
            raise RealWeatherError(f"data set {opt.get('name', '')!r}: the key {field.name} is missing")
    return cls(**{field.name: opt[field.name] for field in fields(cls) if field.name in opt})
