"""The keys of a dataclass or a function, and the checking of one mapping against them."""

import dataclasses
import inspect
import json
import typing
from collections.abc import Callable, Collection, Iterable
from difflib import get_close_matches
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union

from pydantic import PydanticSchemaGenerationError, TypeAdapter, ValidationError

REQUIRED: Any = inspect.Parameter.empty

_WORDS = {int: "integer", float: "number", bool: "true or false", str: "text", NoneType: "null", Any: "anything"}
_BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


@dataclasses.dataclass(frozen=True)
class Key:
    annotation: Any = Any
    default: Any = REQUIRED


def keys_of(source: Callable[..., Any]) -> dict[str, Key]:
    """The fields of a dataclass, or the named parameters of a constructor or function."""
    if dataclasses.is_dataclass(source):
        hints = typing.get_type_hints(source, include_extras=True)
        return {field.name: Key(hints[field.name], _default(field)) for field in dataclasses.fields(source)}
    keys = {}
    for name, parameter in inspect.signature(source).parameters.items():
        if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
            annotation = parameter.annotation
            if annotation is parameter.empty or isinstance(annotation, str):
                annotation = float | None if isinstance(parameter.default, float) else Any
            keys[name] = Key(annotation, parameter.default)
    return keys


def takes_any_key(source: Callable[..., Any]) -> bool:
    return any(each.kind is each.VAR_KEYWORD for each in inspect.signature(source).parameters.values())


def describe(annotation: Any) -> str:
    """A type in the words of a recipe."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        bounds = [
            f"{sign} {getattr(m, name)}" for m in arguments[1:] for name, sign in _BOUNDS.items() if hasattr(m, name)
        ]
        return f"{describe(arguments[0])} {' and '.join(bounds)}".strip()
    if origin is Literal:
        return " or ".join(map(str, arguments))
    if origin in (Union, UnionType):
        return " or ".join(dict.fromkeys(map(describe, arguments)))
    if origin is tuple and ... not in arguments:
        return f"[{', '.join(map(describe, arguments))}]"
    if isinstance(origin, type) and issubclass(origin, Iterable):
        return "mapping" if hasattr(origin, "keys") else f"[{describe(arguments[0])}, ...]"
    return _WORDS.get(annotation) or getattr(annotation, "__name__", str(annotation)).lower()


def suggest(word: str, known: Collection[str]) -> str:
    nearest = get_close_matches(word.lower(), spellings := {name.lower(): name for name in known}, n=1, cutoff=0.5)
    return f"did you mean {spellings[nearest[0]]}?" if nearest else f"expected one of {', '.join(sorted(known))}"


def check_keys(
    given: Any, keys: dict[str, Key], where: str, problems: list[str], *, others: bool = False
) -> dict[str, Any]:
    """`given` with its defaults filled in. Faults are added to `problems`, and faulty values left out.

    `others` lets unknown keys through, unless they look like a slip for a known one.
    """
    if not isinstance(given, dict | None):
        problems.append(f"{where}: expected a mapping, got {given!r}")
        return {}
    given, checked, prefix = given or {}, {}, f"{where}." if where else ""
    for name, key in keys.items():
        if name in given:
            try:
                checked[name] = _validated(given[name], key.annotation)
            except ValidationError:
                problems.append(f"{prefix}{name}: expected {describe(key.annotation)}, got {given[name]!r}")
        elif key.default is REQUIRED:
            problems.append(f"{prefix}{name}: missing; expected {describe(key.annotation)}")
        elif _is_plain(key.default):
            checked[name] = json.loads(json.dumps(key.default))
    for name in (name for name in given if name not in keys):
        if others and not get_close_matches(name, keys.keys() - given.keys(), cutoff=0.9):
            checked[name] = given[name]
        else:
            problems.append(f"{prefix}{name}: unknown key; {suggest(name, keys)}")
    return checked


def _default(field: dataclasses.Field) -> Any:
    if field.default_factory is not dataclasses.MISSING:
        return field.default_factory()
    return REQUIRED if field.default is dataclasses.MISSING else field.default


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple | dict):
        return all(map(_is_plain, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str | int | float | None)


def _validated(value: Any, annotation: Any) -> Any:
    """Strict JSON rules: a list serves as a tuple, but `true` is no number and `"3"` no integer."""
    try:
        adapter = TypeAdapter(annotation)
    except PydanticSchemaGenerationError:  # Another project's class, which pydantic cannot judge.
        return value
    try:
        adapter.validate_json(json.dumps(value), strict=True)
    except ValidationError:
        value = _whole_numbers(value)  # BasicSR's recipes write counts as `!!float 5e3`.
        adapter.validate_json(json.dumps(value), strict=True)
    return value


def _whole_numbers(value: Any) -> Any:
    if isinstance(value, list):
        return [_whole_numbers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
