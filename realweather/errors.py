"""The one exception that users are meant to see."""


class RealWeatherError(Exception):
    """Bad input or a missing resource. The message names the file or key and the cause."""
