"""Builds checked settings from TOML, options, `--set` and keyword arguments."""

import contextlib
import dataclasses
import functools
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from brood_spark.core.settings.definitions import Settings
from brood_spark.core.settings.fields import Names
from brood_spark.core.settings.samplers import check_method
from brood_spark.errors import InputError, nearest


def fields_of(section: Any = Settings, prefix: str = "") -> Iterator[tuple[str, dataclasses.Field]]:
    """Yields every setting's dotted key and its dataclass field."""
    for field in dataclasses.fields(section):
        if dataclasses.is_dataclass(field.type):
            yield from fields_of(field.type, f"{field.name}.")
        else:
            yield prefix + field.name, field


FIELDS = dict(fields_of())
_SECTIONS = {key.partition(".")[0] for key in FIELDS if "." in key}
_TABLES = [key for key, field in FIELDS.items() if field.default_factory is dict]
_LISTS = {key for key, field in FIELDS.items() if field.type == Names} - {"input"} | {"compare.learners"}


def load(config: str | None, overrides: Mapping[str, Any]) -> Settings:
    try:
        stored = tomllib.loads(Path(config).read_text("utf-8-sig")) if config else {}
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read --config {config} as TOML in UTF-8: {error}") from error
    return validated(stored, overrides)


def parse_assignment(text: str) -> tuple[str, Any]:
    """Parses `section.key=value` into its key and value.

    A value stays text, for its setting's type to read, unless only TOML can tell.
    """
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"--set {text} has no value. Write --set section.key=value.")
    if value.startswith(("[", "{", '"')) or key.startswith(("xgboost.", "compare.")):
        with contextlib.suppress(tomllib.TOMLDecodeError):
            return key, tomllib.loads(f"value = {value}")["value"]
    return key, value


def changed(settings: Settings, overrides: Mapping[str, Any]) -> Settings:
    return validated(dataclasses.asdict(settings), overrides)


def validated(*layers: Mapping[str, Any]) -> Settings:
    """Merges layers of values into checked settings. Later layers win. Keys are dotted or nested."""
    import pydantic

    nested: dict[str, Any] = {}
    for layer in layers:
        for key, entry, value in _entries(layer):
            section, _, name = key.rpartition(".")
            place = nested.setdefault(section, {}) if section else nested
            if entry is None:
                place[name] = _as_typed(key, value)
            else:
                place.setdefault(name, {})[entry] = value
    try:
        settings = _adapter().validate_python(nested)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        where = [str(part) for part in first["loc"]]
        key = ".".join(where[:2]) if where[0] in _SECTIONS else where[0]
        raise InputError(f"Setting {key} cannot be {first['input']!r}. {first['msg']}.") from error
    _check_together(settings)
    return settings


def value_of(settings: Settings, key: str) -> Any:
    return functools.reduce(getattr, key.split("."), settings)


@functools.cache
def _adapter() -> Any:
    import pydantic

    config = pydantic.ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)
    return pydantic.TypeAdapter(pydantic.with_config(config)(Settings))


def _entries(layer: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str | None, Any]]:
    """Yields (setting, entry within a free-form table, value) for each value, and refuses unknown keys."""
    for name, value in layer.items():
        key = prefix + name
        table = next((table for table in _TABLES if key.startswith(f"{table}.")), None)
        if table:
            yield table, key[len(table) + 1 :], value
        elif isinstance(value, Mapping) and key in _TABLES:
            yield from ((key, str(entry), item) for entry, item in value.items())
        elif isinstance(value, Mapping) and key in _SECTIONS:
            yield from _entries(value, f"{key}.")
        elif key in FIELDS:
            yield key, None, value
        else:
            elsewhere = [name for name in FIELDS if name.rpartition(".")[2] == key.rpartition(".")[2]]
            suggestion = f"The nearest is {elsewhere[0]!r}." if elsewhere else nearest(key, FIELDS)
            raise InputError(f"There is no setting {key!r}. {suggestion}")


def _as_typed(key: str, value: Any) -> Any:
    """Converts a value to the form that its setting expects.

    It accepts `a,b` for a list, one item for a list, and NumPy's values and paths for Python's.
    """
    value = value.tolist() if hasattr(value, "tolist") else value
    value = str(value) if isinstance(value, Path) else value
    if key.startswith("cost.") and isinstance(value, str):
        with contextlib.suppress(ValueError):  # any other text names a column
            return float(value)
    if key == "brood.query" and value in ("minority", "all"):
        return value
    if isinstance(value, str) and (key in _LISTS or key == "brood.query"):
        return [item.strip() for item in value.split(",") if item.strip()]
    return [value] if key in ("input", "brood.query") and isinstance(value, str | int) else value


def _check_together(settings: Settings) -> None:
    check_method(settings.method)
    if settings.split_column and (settings.group or settings.time):
        raise InputError("--split-column defines the split, and so do --group and --time. Drop one or the other.")
    if settings.split.valid + settings.split.test >= 1:
        raise InputError("split.valid and split.test leave no training rows. Make their sum less than 1.")
    if (settings.cost.miss is None) != (settings.cost.alert is None):
        raise InputError("cost.miss and cost.alert choose the alerts together. Give both, or neither.")
    for key in ("cost.miss", "cost.alert"):
        if isinstance(cost := value_of(settings, key), float) and cost < 0:
            raise InputError(f"Setting {key} cannot be {cost}. A cost is not negative.")
    if settings.cost.miss is not None and settings.train.alert_budget:
        raise InputError("cost.miss and train.alert_budget each choose the alerts. Drop one.")
    if settings.predict.threshold is not None and (settings.cost.miss is not None or settings.train.alert_budget):
        raise InputError("predict.threshold chooses the alerts, and so do costs and train.alert_budget. Keep one.")
    if settings.brood.score_column and settings.brood.query_order == "random":
        raise InputError("brood.score_column and brood.query_order = random both set the order. Drop one.")
