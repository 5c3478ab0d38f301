"""The report for people. Matplotlib and Jinja2 load only when a page is made."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from brood_spark.sampling.picture import Picture


@dataclass(frozen=True)
class Evidence:
    """What the plots need beyond `report.json`. Pairs are the model's, then plain XGBoost's."""

    picture: Picture | None = None
    classes: Sequence[Any] = ()
    curves: Sequence[np.ndarray] = ()  # `Measured.bins` of the test rows
    far: Sequence[np.ndarray] = ()  # probabilities of far-away rows
