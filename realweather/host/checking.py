"""Checks a whole recipe against the schema and against the classes that it names, and fills in the defaults."""

import re
from typing import Annotated, Any, Literal

from basicsr.utils.registry import ARCH_REGISTRY, DATASET_REGISTRY, LOSS_REGISTRY, METRIC_REGISTRY, MODEL_REGISTRY
from pydantic import AfterValidator, BeforeValidator, Field

from realweather.host.clean_data import PHOTO_PAIRS
from realweather.inference.restorer import Restorer
from realweather.metrics.protocols import PROTOCOLS
from realweather.options import schema
from realweather.options.schema import Options
from realweather.options.section import Section, create_section, look_up, options_of, plain, suggest, typed
from realweather.training.schedulers import SCHEDULERS
from realweather.training.validation import DEFAULT_METRICS, RESERVED_NAMES, better
from realweather.utils.errors import all_errors

RESTORER_OPTIONS = options_of(Restorer, ("network", "device"))
_NETWORK = typed(ARCH_REGISTRY)
_METRIC = Annotated[  # type: ignore[valid-type]
    typed(METRIC_REGISTRY, ("img", "img2"), better=Literal["higher", "lower"]),
    BeforeValidator(lambda given: given | {"better": better(given)} if isinstance(given, dict) else given),
]


def model_class(recipe: Options, source: str) -> Any:
    with all_errors(f"{source} cannot be used:") as noting, noting("model_type"):
        model = look_up(recipe.get("model_type", "WeatherModel"), MODEL_REGISTRY)
    return model


def check_recipe(recipe: Options, *, is_train: bool, source: str = "the recipe") -> Options:
    """The recipe as it will be used, or one error that lists all its faults."""
    left_out = {"debug"} if is_train else {"debug", "train", "logger"}
    given = {key: value for key, value in recipe.items() if key not in left_out}
    parts = {"path": schema.Paths, "speed": schema.Speed, "dist_params": schema.Distribution}
    if is_train:
        parts |= {"train": _train(model_class(recipe, source), _mapping(given.get("train"))), "logger": schema.Logger}
    if not is_train or given.get("val", {}) is not None:
        parts["val"] = _Validation
    given |= {key: {} for key in parts if given.get(key) is None}
    weights_tell = _mapping(given["path"]).get("pretrain_network_g")
    if given.get("network_g") is None:
        given.pop("network_g", None)
    fields: dict[str, Any] = parts | {
        "datasets": _datasets(_mapping(given.get("datasets")), is_train),
        "network_g": (_NETWORK | None, None) if weights_tell else _NETWORK,
    }
    checked = plain(create_section("Recipe", schema.Recipe, fields).parse(given, f"{source} cannot be used:"))
    checked["datasets"] = {key: options for key, options in checked["datasets"].items() if options}
    if weights_tell and not is_train and checked["network_g"]:  # Defaults must not override what the weights say.
        checked["network_g"] = {key: checked["network_g"][key] for key in given["network_g"]}
    return {key: value for key, value in checked.items() if key not in left_out}


class _Validation(schema.Validation):
    metrics: Annotated[
        dict[str, _METRIC | None],  # type: ignore[valid-type]
        BeforeValidator(lambda metrics: DEFAULT_METRICS if metrics is None else metrics),
        AfterValidator(lambda metrics: _usable_metrics({name: one for name, one in metrics.items() if one})),
    ] = Field(None, validate_default=True)  # type: ignore[assignment]
    restorer: Annotated[
        Options, AfterValidator(lambda given: RESTORER_OPTIONS.model_validate(given).model_dump(exclude_unset=True))
    ] = {}


def _usable_metrics(metrics: Options) -> Options:
    for name, options in metrics.items():
        if name in RESERVED_NAMES:
            raise ValueError(f"{name}: this name is taken by a figure that is always reported")
        if options["type"].startswith("realweather_") and options.get("protocol", "rgb") not in PROTOCOLS:
            raise ValueError(f"{name}.protocol: {suggest(options['protocol'], PROTOCOLS)}")
    return metrics


def _train(model: Any, given: Options) -> Any:
    names = [name for name in given if str(name).endswith("_opt")]
    fields: dict[str, Any] = {name: (typed(LOSS_REGISTRY) | None, None) for name in names}
    fields["scheduler"] = (typed(SCHEDULERS.items()) | None, None)

    def has_a_loss(train: Section) -> Section:
        if not any(getattr(train, name) for name in names):
            raise ValueError("no loss; add one, such as pixel_opt: {type: L1Loss}")
        return train

    return Annotated[create_section("Train", (model.Options, schema.Train), fields), AfterValidator(has_a_loss)]


def _datasets(given: Options, is_train: bool) -> Any:
    def checked(key: str) -> Any:
        def check(options: Options) -> Options:
            if not re.fullmatch("train|val(_.+)?" if is_train else "(test|val)(_.+)?", key):
                verb, expected = ("training", "train, val or val_<word>") if is_train else ("test", "test_<word>")
                raise ValueError(f"not a key of a {verb} recipe; expected {expected}")
            if options.get("type") == "FilmedPhotosDataset" and options.keys() & {"dataroot", "dataroot_lq"}:
                raise ValueError(
                    "FilmedPhotosDataset takes clean photos alone. For pairs in FOLDER/input and FOLDER/gt, run\n"
                    f"    {PHOTO_PAIRS} datasets:train:dataroot=FOLDER"
                )
            own = getattr(look_up(options.get("type"), DATASET_REGISTRY), "Options", None)
            bases, extra = ((own, schema.Dataset), "forbid") if own else ((schema.Dataset,), "allow")
            options = {name: value for name, value in options.items() if name not in schema.IDLE_DATASET_KEYS}
            section = create_section("Dataset", bases, {}, extra=extra)
            return plain(section.model_validate({"name": key} | options))

        return Annotated[Options, AfterValidator(check)] | None

    def complete(datasets: Section) -> Section:
        sets = {key: options for key, options in datasets if options}
        if not (sets.get("train") if is_train else sets):
            raise ValueError(f"{'train' if is_train else 'test'} is missing")
        names = [options["name"] for key, options in sets.items() if key != "train"]
        for name in (name for name in names if names.count(name) > 1):
            raise ValueError(f"two sets are named {name}, and would share their results")
        return datasets

    fields: dict[str, Any] = {key: checked(key) for key in given}
    return Annotated[create_section("Datasets", Section, fields), AfterValidator(complete)]


def _mapping(value: Any) -> Options:
    """Anything else gets its error from the schema."""
    return value if isinstance(value, dict) else {}
