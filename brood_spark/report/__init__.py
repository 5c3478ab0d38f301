"""The report, for programs and for people. Matplotlib and Jinja2 load only when a page is made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from brood_spark.core.settings.fields import Label

if TYPE_CHECKING:
    from brood_spark.sampling.picture import Picture

MODEL_NAMES = ("This model", "Plain XGBoost")


@dataclass(frozen=True)
class Evidence:
    """What the plots need beyond `report.json`."""

    picture: "Picture | None" = None
    classes: Sequence[Label] = ()
    curves: Mapping[str, np.ndarray] = field(default_factory=dict)  # `Measured.bins`, by the model's name
    only_ranking: Sequence[str] = ()  # the names of those whose scores are no probabilities
