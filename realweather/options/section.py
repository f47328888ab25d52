"""The base of every mapping in a recipe: a pydantic model whose errors speak in a recipe's words."""

import inspect
import re
import typing
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from difflib import get_close_matches
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Self, Union

from basicsr.utils.registry import Registry
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    create_model,
    field_validator,
    model_validator,
)
from pydantic_core import InitErrorDetails, PydanticCustomError
from torch.utils._pytree import tree_leaves

from realweather.utils.errors import RealWeatherError

_PLAIN = str | int | float | BaseModel | None
_WORDS = {int: "integer", float: "number", bool: "true or false", str: "text", NoneType: "null", Any: "anything"}
_BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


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
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return "mapping"
    return _WORDS.get(annotation) or getattr(annotation, "__name__", str(annotation)).lower()


def suggest(word: str, known: Collection[str]) -> str:
    nearest = get_close_matches(word.lower(), spellings := {name.lower(): name for name in known}, n=1, cutoff=0.5)
    return f"did you mean {spellings[nearest[0]]}?" if nearest else f"expected one of {', '.join(sorted(known))}"


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, arbitrary_types_allowed=True)

    @classmethod
    def parse(cls, given: Any, heading: str | None = None, *, strict: bool = False) -> Self:
        """The section, or one error that lists all its faults."""
        try:
            return cls.model_validate(given, strict=strict)
        except ValidationError as error:
            faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".lstrip(": ") for fault in error.errors()]
            raise RealWeatherError("\n  ".join([heading, *faults] if heading else faults)) from None

    @classmethod
    def pick(cls, opt: Mapping[str, Any]) -> Self:
        """From a mapping that also holds BasicSR's keys, or another section's."""
        return cls.parse({name: opt[name] for name in cls.model_fields if name in opt})

    @classmethod
    def expected(cls, name: str) -> str:
        return describe(cls.model_fields[name].rebuild_annotation())

    @field_validator("*", mode="before")
    @classmethod
    def _true_is_no_number(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, bool) and not re.search("true or false|anything", cls.expected(str(info.field_name))):
            raise PydanticCustomError("bool", "not a switch")
        return value

    @model_validator(mode="wrap")
    @classmethod
    def _reword(cls, given: Any, validate: Callable[[Any], Self]) -> Self:
        try:
            return validate(given)
        except ValidationError as error:
            faults = [
                InitErrorDetails(type=PydanticCustomError("worded", "{text}", {"text": text}), loc=place, input=None)
                for place, text in dict(cls._faults(error, given)).items()
            ]
            raise ValidationError.from_exception_data(cls.__name__, faults) from None

    @classmethod
    def _faults(cls, error: ValidationError, given: Any) -> Iterator[tuple[tuple[Any, ...], str]]:
        for fault in error.errors():
            place, name = fault["loc"], str((*fault["loc"], "")[0])
            if fault["type"] in ("worded", "value_error"):
                yield place, fault["msg"].removeprefix("Value error, ")
            elif not place:
                yield place, f"expected a mapping, got {given!r}"
            elif name not in cls.model_fields:
                yield (name,), f"unknown key; {suggest(name, cls.model_fields)}"
            elif name not in given:
                yield (name,), f"missing; expected {cls.expected(name)}"
            else:
                yield (name,), f"expected {cls.expected(name)}, got {given[name]!r}"


def create_section(name: str, base: Any, fields: Mapping[str, Any], **config: str) -> type[Section]:
    # It has no source, and pydantic would search every frame and module for its docstrings.
    return create_model(name, __base__=base, __cls_kwargs__={"use_attribute_docstrings": False, **config}, **fields)


@cache
def options_of(target: Any, without: tuple[str, ...] = ()) -> type[Section]:
    """The keys of a class or function: its `Options`, or else its parameters, as its docstring's Args describe them."""
    if isinstance(own := getattr(target, "Options", target), type) and issubclass(own, Section):
        return own
    arguments = (inspect.getdoc(target) or "").partition("Args:\n")[2]
    meanings = dict(re.findall(r"^    (\w+): (.*(?:\n {5,}.*)*)", arguments, re.MULTILINE))
    fields: dict[str, Any] = {}
    extra = "forbid"
    for name, parameter in inspect.signature(target).parameters.items():
        annotation, default = parameter.annotation, ... if parameter.default is parameter.empty else parameter.default
        if annotation is parameter.empty or isinstance(annotation, str):
            annotation = float | None if isinstance(default, float) else Any
        if parameter.kind is parameter.VAR_KEYWORD:
            extra = "allow"
        elif parameter.kind is not parameter.VAR_POSITIONAL and name not in without:
            fields[name] = annotation, Field(default, description=meanings.get(name))
    return create_section(target.__name__, Section, fields, extra=extra)


def look_up(name: Any, registry: Iterable[tuple[str, Any]]) -> Any:
    known = {key.removesuffix("_basicsr"): value for key, value in registry} | dict(iter(registry))
    if not isinstance(name, str) or name not in known:
        fault = "type is missing" if name is None else f"{name} is not known"
        advice = " (A class of your own needs --import FILE.)" if name and isinstance(registry, Registry) else ""
        raise ValueError(f"{fault}; {suggest(str(name or ''), known)}{advice}")
    return known[name]


def typed(registry: Iterable[tuple[str, Any]], without: tuple[str, ...] = (), **more: Any) -> Any:
    """The annotation of a mapping with a `type` from `registry`, that type's options, and `more` fields."""

    def check(given: dict[str, Any]) -> dict[str, Any]:
        base = options_of(look_up(given.get("type"), registry), without)
        checked = create_section("Typed", base, {"type": str, **more}).model_validate(given)
        return {"type": given["type"], **plain(checked)}

    return Annotated[dict[str, Any], AfterValidator(check)]


def plain(section: Section) -> dict[str, Any]:
    """The section as a recipe holds it. Another project's defaults may be objects, and are then left to it."""
    objects = {name for name, value in section if not all(isinstance(leaf, _PLAIN) for leaf in tree_leaves(value))}
    return section.model_dump(mode="json", exclude=objects, warnings=False)
