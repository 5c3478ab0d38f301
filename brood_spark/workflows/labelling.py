"""What a model is to predict: two classes, some labels against the rest, or many classes."""

from brood_spark.core.settings import Settings
from brood_spark.errors import InputError
from brood_spark.inputs.dataset import Dataset
from brood_spark.model.target import Target
from brood_spark.tables.description import Description
from brood_spark.tables.types import sql_name

MOST_CLASSES = 50
FEWEST_CLASS_ROWS = 10  # so that each part of a split, and each fold, can have some


def has_many_classes(description: Description) -> bool:
    return description.positive is None


def check_many_classes(description: Description, fewest_rows: int = FEWEST_CLASS_ROWS) -> None:
    """Refuses a label, or a setting, that a model of many classes cannot take."""
    name = description.classes.name
    labels = description.classes.labels
    if any(isinstance(label, float) and not label.is_integer() for label in labels):
        raise InputError(
            f"The label {name!r} holds {len(labels)} different numbers with fractions, so it looks continuous. "
            "This predicts classes: cut it into some, or name a value with --positive."
        )
    if len(labels) > MOST_CLASSES:
        raise InputError(
            f"The label {name!r} has {len(labels)} classes, and the limit is {MOST_CLASSES}. "
            "Merge some, or name those to look for with --positive."
        )
    if (rows := description.counts.min()) < fewest_rows:
        raise InputError(
            f"The class {labels[description.counts.argmin()]!r} has {rows} rows, too few to split: each class needs "
            f"{fewest_rows}. Merge it with another, drop its rows, or name the classes to look for with --positive."
        )
    for setting in _two_class_settings(description.settings):
        raise InputError(
            f"{setting} needs two classes, and the label {name!r} has {len(labels)}. "
            "Drop it, or name the classes to look for with --positive."
        )


def _two_class_settings(settings: Settings) -> list[str]:
    given = {
        "cost.miss": settings.cost.miss is not None,
        "features.increasing": settings.features.increasing,
        "features.decreasing": settings.features.decreasing,
        "xgboost.monotone_constraints": settings.xgboost.get("monotone_constraints"),
        "xgboost.scale_pos_weight": settings.xgboost.get("scale_pos_weight"),
    }
    return [setting for setting, is_set in given.items() if is_set]


def target_of(description: Description, data: Dataset) -> Target:
    """Describes the label, as a model stores it."""
    settings = description.settings
    classes = description.classes
    kind = sql_name(classes.values.type)
    negative, positive = data.classes
    if len(classes.labels) == 2:
        return Target(classes.name, kind, negative, positive)
    positives = [classes.labels[number] for number in description.positives]
    if has_many_classes(description):
        by_threshold = settings.train.alert_budget or settings.predict.threshold is not None
        return Target(classes.name, kind, negative, positive, (), positives, classes.labels, not by_threshold)
    others = [label for label in classes.labels if label not in positives]
    return Target(classes.name, "string", str(negative), str(positive), others, positives if positives[1:] else ())
