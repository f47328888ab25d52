"""Checks a whole recipe against the schema and against the classes that it names, and fills in the defaults."""

import re
from collections.abc import Callable, Collection, Iterable
from typing import Any, Literal

from basicsr.utils.registry import ARCH_REGISTRY, DATASET_REGISTRY, LOSS_REGISTRY, METRIC_REGISTRY, MODEL_REGISTRY

from realweather.errors import RealWeatherError
from realweather.host import schema
from realweather.host.keys import Key, check_keys, keys_of, suggest, takes_any_key
from realweather.host.recipes import Options
from realweather.inference.restorer import Restorer
from realweather.metrics import PROTOCOLS
from realweather.models.base import WeatherModel
from realweather.models.schedules import SCHEDULES, build_schedule
from realweather.models.scores import DEFAULT_METRICS, RESERVED_NAMES

_STOCK_PATH_KEY = re.compile(r"(pretrain_network|strict_load|param_key)_\w+|ignore_resume_networks")


def check_recipe(recipe: Options, *, is_train: bool, source: str = "the recipe") -> Options:
    """The recipe as it will be used, or one error that lists all its faults."""
    checker = _Checker(is_train)
    checked = checker.recipe({key: value for key, value in recipe.items() if key != "debug"})
    if checker.problems:
        raise RealWeatherError("\n  ".join([f"{source} cannot be used:", *checker.problems]))
    return checked


class _Checker:
    def __init__(self, is_train: bool) -> None:
        self.is_train = is_train
        self.problems: list[str] = []
        self.stock = False

    def recipe(self, given: Options) -> Options:
        model = self.look_up(given.get("model_type", schema.Recipe.model_type), MODEL_REGISTRY, "model_type")
        if model is None:
            return given
        self.stock = not issubclass(model, WeatherModel)
        recipe = self.section(given, schema.Recipe, "")
        self.folder_name(recipe, "name")
        if "datasets" in recipe:
            recipe["datasets"] = self.datasets(recipe["datasets"])
        for key in [key for key in recipe if key.startswith("network_")]:
            if recipe[key] is not None:
                recipe[key] = self.typed(recipe[key], ARCH_REGISTRY, key)
        recipe["path"] = self.paths(recipe.get("path") or {})
        weights_tell = not self.is_train and not self.stock and recipe["path"].get("pretrain_network_g")
        if weights_tell and recipe.get("network_g"):  # Defaults must not override what the weights say.
            recipe["network_g"] = {
                key: value for key, value in recipe["network_g"].items() if key in given["network_g"]
            }
        if given.get("network_g") is None and not weights_tell:
            self.problems.append("network_g: missing" + ("" if self.is_train else ", as is path.pretrain_network_g"))
        if not self.stock:
            recipe["speed"] = self.section(recipe.get("speed"), schema.Speed, "speed")
        if not self.is_train or recipe.get("val") is not None:
            recipe["val"] = self.validation(recipe.get("val"))
        recipe["dist_params"] = self.section(recipe.get("dist_params"), schema.Distribution, "dist_params")
        if not self.is_train:
            return {key: value for key, value in recipe.items() if key not in ("train", "logger")}
        recipe["train"] = self.train(recipe.get("train") or {}, model)
        recipe["logger"] = self.section(recipe.get("logger"), schema.Logger, "logger")
        return recipe

    def section(self, given: Any, definition: type, where: str, more: dict[str, Key] | None = None) -> Options:
        keys = keys_of(definition) | (more or {})
        if self.stock:
            keys = {name: key for name, key in keys.items() if name not in schema.WEATHER_MODEL_KEYS}
            for name in sorted(schema.WEATHER_MODEL_KEYS.intersection(given or ())):
                self.problems.append(f"{where}.{name}: only realweather's models have this option".lstrip("."))
        return check_keys(given, keys, where, self.problems, others=self.stock)

    def look_up(self, name: Any, registry: Iterable[tuple[str, Any]], where: str) -> Any:
        known = {key.removesuffix("_basicsr"): value for key, value in registry} | dict(iter(registry))
        if isinstance(name, str) and name in known:
            return known[name]
        fault = "missing" if name is None else f"{name} is not known"
        self.problems.append(f"{where}: {fault}; {suggest(str(name or ''), known)}")
        return None

    def typed(self, given: Any, registry: Any, where: str, supplied: Collection[str] = (), **more: Key) -> Options:
        """A mapping of `type` and the arguments of that class or function, less those `supplied` by its caller."""
        if not isinstance(given, dict):
            self.problems.append(f"{where}: expected a mapping with a type, got {given!r}")
            return {}
        target: Callable[..., Any] | None = self.look_up(given.get("type"), registry, f"{where}.type")
        if target is None:
            return {}
        keys = {"type": Key(str)} | {name: key for name, key in keys_of(target).items() if name not in supplied} | more
        return check_keys(given, keys, where, self.problems, others=takes_any_key(target))

    def folder_name(self, section: Options, where: str) -> None:
        name = section.get("name", "unnamed")
        if not name.strip(". ") or re.search(r"[/\\\x00-\x1f]", name) or len(name.encode()) > 200:
            self.problems.append(f"{where}: expected the name of one folder, up to 200 bytes, got {name!r}")

    def datasets(self, given: Options) -> Options:
        checked = {}
        pattern, expected = (
            ("train|val(_.+)?", "train, val or val_<word>") if self.is_train else ("(test|val)(_.+)?", "test_<word>")
        )
        for key, options in given.items():
            if options is None:
                continue
            if not re.fullmatch(pattern, key):
                verb = "training" if self.is_train else "test"
                self.problems.append(f"datasets.{key}: not a key of a {verb} recipe; expected {expected}")
            elif not isinstance(options, dict):
                self.problems.append(f"datasets.{key}: expected a mapping, got {options!r}")
            else:
                checked[key] = self.dataset({"name": key, **options}, f"datasets.{key}")
        if not (given.get("train") if self.is_train else any(given.values())):
            self.problems.append(f"datasets.{'train' if self.is_train else 'test'}: missing")
        names = [options["name"] for key, options in checked.items() if key != "train" and "name" in options]
        for name in sorted({name for name in names if names.count(name) > 1}):
            self.problems.append(f"datasets: two sets are named {name}, and would share their results")
        return checked

    def dataset(self, given: Options, where: str) -> Options:
        dataset = self.look_up(given.get("type"), DATASET_REGISTRY, f"{where}.type")
        own = getattr(dataset, "Options", None)
        common = keys_of(schema.Dataset)
        keys = common | {name: key for name, key in (keys_of(own) if own else {}).items() if name not in common}
        given = {name: value for name, value in given.items() if name not in schema.IDLE_DATASET_KEYS}
        checked = check_keys(given, keys, where, self.problems, others=own is None) if dataset else {}
        if where != "datasets.train":
            self.folder_name(checked, f"{where}.name")
        return checked

    def paths(self, given: Options) -> Options:
        keys = keys_of(schema.Paths)
        if self.stock:
            keys["param_key_g"] = Key(str | None, "params")
            keys |= {name: Key() for name in given if name not in keys and _STOCK_PATH_KEY.fullmatch(name)}
        return check_keys(given, keys, "path", self.problems)

    def train(self, given: Options, model: Any) -> Options:
        names = [f"{name}_opt" for name in getattr(model, "loss_names", None) or ()]
        losses = {name: Key(schema.Section | None, None) for name in names or given if name.endswith("_opt")}
        own = {"ema_decay": Key(schema.Fraction, 0)} if self.stock else keys_of(model.Options)
        train = self.section(given, schema.Train, "train", losses | own)
        for name in losses:
            if train.get(name) is not None:
                train[name] = self.typed(train[name], LOSS_REGISTRY, f"train.{name}")
        if not any(given[name] for name in given if name.endswith("_opt")):
            self.problems.append("train: no loss; add one, such as pixel_opt: {type: L1Loss}")
        if "optim_g" in train:
            only_adam = {"type": Key(Literal["Adam"], "Adam"), "lr": Key(float)} if self.stock else {}
            train["optim_g"] = self.section(train["optim_g"], schema.Optimizer, "train.optim_g", only_adam)
        if train.get("scheduler") is not None:
            known_faults = len(self.problems)
            train["scheduler"] = self.typed(train["scheduler"], SCHEDULES.items(), "train.scheduler")
            if len(self.problems) == known_faults:
                try:
                    build_schedule(train["scheduler"], total_iter=1)
                except ValueError as error:
                    self.problems.append(f"train.scheduler: {error}")
        return train

    def validation(self, given: Options | None) -> Options:
        # BasicSR's own models read `suffix`, and so stock test recipes carry it.
        val = self.section(given, schema.Validation, "val", {"suffix": Key(str | None, None)} if self.stock else None)
        metrics = val.get("metrics")
        if not self.stock:
            metrics = DEFAULT_METRICS if metrics is None else metrics
            keys = {name: key for name, key in keys_of(Restorer).items() if name not in ("network", "device")}
            restorer = check_keys(val.get("restorer"), keys, "val.restorer", self.problems)
            val["restorer"] = {name: value for name, value in restorer.items() if name in val.get("restorer", ())}
            for name in sorted(RESERVED_NAMES.intersection(metrics)):
                self.problems.append(f"val.metrics.{name}: this name is taken by a figure that is always reported")
        if metrics is not None:
            # BasicSR's own models would pass a default `better` on to the metric.
            more = {} if self.stock else {"better": Key(Literal["higher", "lower"], "higher")}
            val["metrics"] = {
                name: self.typed(options, METRIC_REGISTRY, f"val.metrics.{name}", ("img", "img2"), **more)
                for name, options in metrics.items()
                if options is not None
            }
            for name, options in val["metrics"].items():
                if (
                    options.get("type", "").startswith("realweather_")
                    and options.get("protocol", "rgb") not in PROTOCOLS
                ):
                    self.problems.append(f"val.metrics.{name}.protocol: {suggest(options['protocol'], PROTOCOLS)}")
        return val
