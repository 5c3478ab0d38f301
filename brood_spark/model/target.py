"""What a model predicts."""

from collections.abc import Sequence
from dataclasses import dataclass

from brood_spark.core.records import Json
from brood_spark.core.settings.fields import Label
from brood_spark.tables.levels import verbatim


@dataclass(frozen=True)
class Target:
    """`negative` and `positive` name the two sides of `probability`. Either may stand for several labels."""

    column: str
    type: str  # of `prediction`, as Spark's SQL names it
    negative: Label
    positive: Label
    others: Sequence[Label] = ()  # the labels behind the negative, where it is not one itself
    positives: Sequence[Label] = ()  # the labels behind the positive, likewise
    classes: Sequence[Label] = ()  # all labels, for a model of many classes
    predicts_likeliest: bool = False  # among those, without a threshold

    @property
    def predictions(self) -> Sequence[Label]:
        """The values that `prediction` can take."""
        return self.classes or (self.negative, self.positive)

    @property
    def class_columns(self) -> list[str]:
        return [f"probability_{verbatim(label)}" for label in self.classes]

    def stored(self) -> Json:
        return {
            "label": self.column,
            "label_type": self.type,
            "negative": self.negative,
            "positive": self.positive,
            "others": self.others,
            "positives": self.positives,
            "classes": self.classes,
            "predicts_likeliest": self.predicts_likeliest,
        }

    @staticmethod
    def restored(stored: Json) -> "Target":
        names = ("label", "label_type", "negative", "positive", "others", "positives", "classes", "predicts_likeliest")
        return Target(*(stored[name] for name in names))
