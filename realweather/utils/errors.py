"""The one exception that users are meant to see."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager


class RealWeatherError(Exception):
    """Bad input or a missing resource. The message names the file or key and the cause."""


@contextmanager
def all_errors(heading: str | None = None) -> Iterator[Callable[..., AbstractContextManager[None]]]:
    """Yield `noting(key)`, whose blocks may fail without stopping the rest. Users then hear of every fault at once."""
    keys: dict[str, dict[str | None, None]] = {}  # Of each message, in order.

    @contextmanager
    def noting(key: str | None = None) -> Iterator[None]:
        try:
            yield
        except (RealWeatherError, OSError, ValueError, AssertionError) as error:  # BasicSR's classes raise all three.
            keys.setdefault(str(error) or repr(error), {})[key] = None
        except KeyError as error:
            keys.setdefault(f"the key {error} is missing", {})[key] = None

    yield noting
    places = {message: ", ".join(filter(None, its_keys)) for message, its_keys in keys.items()}
    if text := "\n".join(f"{place}: {message}" if place else message for message, place in places.items()):
        raise RealWeatherError(f"{heading}\n{text}".replace("\n", "\n  ") if heading else text)
