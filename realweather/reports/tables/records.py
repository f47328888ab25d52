"""Small JSON files that say what a table's folder holds, so that a later run can carry on."""

import json
from pathlib import Path
from typing import Any

from realweather.errors import RealWeatherError
from realweather.media.files import atomic_output

FORMAT_VERSION = 1


def read_record(path: Path) -> dict[str, Any]:
    """The record, which is empty if there is none yet."""
    if not path.exists():
        return {}
    try:
        record = json.loads(path.read_text(encoding="utf-8-sig"))
        version = record.pop("version")
    except (ValueError, KeyError, AttributeError, TypeError):
        raise RealWeatherError(f"{path}: damaged; delete it to have it made again") from None
    if version != FORMAT_VERSION:
        raise RealWeatherError(f"{path}: has format version {version}; upgrade realweather to read it")
    return record


def write_record(path: Path, record: dict[str, Any]) -> None:
    with atomic_output(path) as partial:
        partial.write_text(json.dumps({"version": FORMAT_VERSION, **record}, indent=1), encoding="utf-8")
