"""Which settings each command uses. One that it would ignore is refused, unless it comes from a --config file."""

from collections.abc import Iterable

from brood_spark.errors import InputError

_READING = {"input", "format", "where", "csv", "excel", "read", "master", "output", "overwrite", "mlflow"}
_ROLES = {"label", "positive", "id", "exclude", "features.categorical", "features.numeric"}
_PAST = {"time", "entity", "label_delay", "history.windows", "history.numbers", "history.categoricals", "history.as_of"}
_SAMPLING = {"method", "seed", "weight", "group", "split_column", "split", "brood", "oversample", "undersample"}
_RESAMPLING = _READING | _ROLES | _PAST | _SAMPLING | {"features.encoding", "engine.cell_rows"}
_FITTING = _RESAMPLING | {"features", "xgboost", "engine", "cost"}
_SCORING = _READING | {"model", "history.log", "cost", "predict.threshold", "predict.accept_drift", "predict.prefix"}
_TRAINING = _FITTING | {"train", "guard", "predict", "codes"}

USED = {
    "resample": _RESAMPLING | {"output_table"},
    "train": _TRAINING,
    "demo": _TRAINING,
    "compare": _FITTING - {"method"} | {"methods", "compare", "train"},
    "predict": _SCORING | {"reasons", "codes", "output_table"},
    "evaluate": _SCORING | {"segment", "against", "against_column", "label", "weight", "group", "seed"},
    "history": _READING | _ROLES | _PAST,
    "verify": _READING - {"output", "overwrite", "mlflow"} | {"verify", "engine.cell_rows", "seed"},
}


def refuse_unused(command: str, keys: Iterable[str]) -> None:
    """Refuses the first of these dotted keys that the command does not use."""
    for key in keys:
        if not _uses(command, key):
            users = [f"`{other}`" for other in USED if other != "demo" and _uses(other, key)]
            raise InputError(f"`{command}` has no use for the setting {key}, which is for {', '.join(users)}. Drop it.")


def _uses(command: str, key: str) -> bool:
    parts = key.split(".")
    return parts[0] in USED[command] or ".".join(parts[:2]) in USED[command]
