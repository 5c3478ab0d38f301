"""The report for people. Matplotlib and Jinja2 load only when a page is made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from brood_spark.sampling.picture import Picture

MODEL_NAMES = ("This model", "Plain XGBoost")


@dataclass(frozen=True)
class Evidence:
    """What the plots need beyond `report.json`. Pairs are the model's, then plain XGBoost's."""

    picture: Picture | None = None
    classes: Sequence[Any] = ()
    curves: Mapping[str, np.ndarray] = field(default_factory=dict)  # `Measured.bins` of the test rows, by name
    far: Sequence[np.ndarray] = ()  # probabilities of far-away rows
