"""Gathers what is missing, so that users hear of all of it at once."""

from collections.abc import Iterator
from contextlib import contextmanager

from realweather.errors import RealWeatherError


class Problems:
    def __init__(self) -> None:
        self.messages: list[str] = []

    @contextmanager
    def noting(self, key: str | None = None) -> Iterator[None]:
        """Note the block's failure under a recipe key, and carry on."""
        prefix = f"{key}: " if key else ""
        try:
            yield
        except (RealWeatherError, OSError, ValueError, AssertionError) as error:  # BasicSR's classes raise all three.
            self.messages.append(f"{prefix}{str(error) or repr(error)}")
        except KeyError as error:
            self.messages.append(f"{prefix}the key {error} is missing")

    def raise_any(self, heading: str | None = None) -> None:
        if self.messages:
            text = "\n".join(self.messages)
            raise RealWeatherError(f"{heading}\n{text}".replace("\n", "\n  ") if heading else text)
