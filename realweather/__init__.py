"""Weather removal for BasicSR. Importing the package registers its networks, data sets, losses, metrics and models."""

import gc
from importlib import import_module
from pathlib import Path

# Collecting while torch and BasicSR are imported finds nothing, and takes a fifth of a command's start.
_was_collecting = gc.isenabled()
gc.disable()
try:
    from realweather.host import compat  # isort: skip  # noqa: F401  # BasicSR cannot be imported before this.
    from realweather.inference.restorer import Restorer
    from realweather.utils.errors import RealWeatherError

    # As in BasicSR, a file's suffix says that it registers something.
    for _file in sorted(Path(__file__).parent.rglob("[a-z]*.py")):
        if _file.stem.endswith(("_arch", "_dataset", "_loss", "_metric", "_model")):
            import_module(".".join(_file.relative_to(Path(__file__).parents[1]).with_suffix("").parts))
finally:
    if _was_collecting:
        gc.enable()

__all__ = ["RealWeatherError", "Restorer"]
