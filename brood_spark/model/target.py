"""What a model predicts."""

from collections.abc import Sequence
from dataclasses import dataclass

from brood_spark.core.records import Json
from brood_spark.core.settings.fields import Label


@dataclass(frozen=True)
class Target:
    column: str
    type: str  # as Spark's SQL names it
    negative: Label
    positive: Label
    others: Sequence[Label] = ()  # the classes behind the negative, for one against the rest

    def stored(self) -> Json:
        return {
            "label": self.column,
            "label_type": self.type,
            "negative": self.negative,
            "positive": self.positive,
            "others": self.others,
        }

    @staticmethod
    def restored(stored: Json) -> "Target":
        return Target(stored["label"], stored["label_type"], stored["negative"], stored["positive"], stored["others"])
