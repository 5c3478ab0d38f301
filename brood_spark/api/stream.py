"""A model with the recent past of an event log, for a service."""

from collections.abc import Mapping
from typing import Any

from brood_spark.api.arguments import in_pythons_words
from brood_spark.history.stream import HistoryStream
from brood_spark.model.pipeline import Pipeline
from brood_spark.model.single import checked_row, score_one


class Stream:
    """What `TrainedModel.stream` returns. It is safe under threads, and forgets rows that no window can reach."""

    def __init__(self, model: Pipeline, past: HistoryStream) -> None:
        self._model = model
        self._past = past

    def predict_one(
        self, row: Mapping[Any, object], *, reasons: int = 0, threshold: float | None = None, remember: bool = True
    ) -> dict[str, object]:
        """Scores a row as the nightly job would, and then remembers it.

        Parameters
        ----------
        row : mapping
            From each column of the log to its value; None is missing.
        reasons, threshold
            As for `TrainedModel.predict_one`.
        remember : bool
            False scores a row that is not to become part of the past.
        """
        model = self._model.with_threshold(threshold)
        with in_pythons_words():
            values = checked_row(model, row, model.raw_columns)
            return score_one(model, values | self._past.observe(values, remember), reasons)

    def set_label(self, id: object, label: object) -> bool:
        """Gives a remembered row its label. Returns False if the row is unknown or forgotten.

        Parameters
        ----------
        id
            The row's value in the `id` column that the model was trained with.
        label
            One of the label's values, or None to clear it.
        """
        with in_pythons_words():
            return self._past.set_label(id, label)
