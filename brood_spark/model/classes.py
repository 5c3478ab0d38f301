"""The members of a model of many classes: one ensemble for each class against the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from brood_spark.core.records import Json
from brood_spark.inputs.graph_values import GraphFeatures, Value, beside
from brood_spark.model.ensemble import Ensemble
from brood_spark.tables.schema import Features


def combined(class_margins: np.ndarray, ordinary: int) -> tuple[np.ndarray, np.ndarray]:
    """Scales each class's probability against the rest, given as log-odds (n, classes), to add up to 1.

    The `ordinary` class's column holds the log-odds of the rest. Returns the log-odds of not being that class, and
    each class's share (n, classes) of that probability.
    """
    logs = special.log_expit(class_margins)
    of_ordinary = special.log_expit(-class_margins[:, ordinary])
    logs[:, ordinary] = -np.inf
    of_others = np.logaddexp.reduce(logs, axis=1)
    return of_others - of_ordinary, np.exp(logs - of_others[:, None])


@dataclass(frozen=True)
class ClassEnsembles:
    """It scores like an `Ensemble` whose positive class is "not the ordinary one"."""

    members: tuple[Ensemble, ...]  # by class. The largest class's gives the log-odds of the rest
    ordinary: int  # the largest class
    shift: float = 0.0
    in_log_odds = True

    def _class_margins(self, features: Features, one_row: bool = False) -> np.ndarray:
        return np.column_stack([ensemble.margins(features, one_row) for ensemble in self.members])

    def margins_and_shares(self, features: Features, one_row: bool = False) -> tuple[np.ndarray, np.ndarray]:
        margins, shares = combined(self._class_margins(features, one_row), self.ordinary)
        return margins + self.shift, shares

    def margins(self, features: Features, one_row: bool = False) -> np.ndarray:
        return self.margins_and_shares(features, one_row)[0]

    def contributions(self, features: Features, one_row: bool = False) -> np.ndarray:
        """Gives each row the SHAP values of its likeliest rare class. The base value holds the rest of the log-odds."""
        margins, shares = self.margins_and_shares(features, one_row)
        likeliest = shares.argmax(axis=1)
        total = np.empty((len(margins), features.x.shape[1] + features.levels.shape[1] + 1))
        for number in np.unique(likeliest):
            own = likeliest == number
            total[own] = self.members[number].contributions(features.take(own), one_row)
        total[:, -1] = margins - total[:, :-1].sum(axis=1)
        return total

    def onnx_with_shares(self, features: GraphFeatures) -> tuple[Value, Value]:
        """Computes in a graph the probability of not being the ordinary class, and the classes' shares of it."""
        each = [ensemble.onnx(features).then("Max", 1e-300) for ensemble in self.members]
        rare = beside(each) * (np.arange(len(each)) != self.ordinary).astype(float)
        total = rare.across("Sum")
        odds = total * np.exp(self.shift)
        return odds / (odds + (each[self.ordinary] * -1 + 1)), rare / total

    def stored(self) -> Json:
        each = [ensemble.stored() for ensemble in self.members]
        oldest = max(stored.pop("oldest_xgboost") for stored in each)
        return {"oldest_xgboost": oldest, "ordinary": self.ordinary, "shift": self.shift, "members": each}

    @staticmethod
    def restored(stored: Json) -> "ClassEnsembles":
        each: Sequence[Json] = [own | {"oldest_xgboost": stored["oldest_xgboost"]} for own in stored["members"]]
        return ClassEnsembles(tuple(map(Ensemble.restored, each)), stored["ordinary"], stored["shift"])


Members = Ensemble | ClassEnsembles


def class_probabilities(probability: np.ndarray, shares: np.ndarray, ordinary: int) -> np.ndarray:
    """Divides the probability of not being the ordinary class among the others, (n, classes)."""
    probabilities = probability[:, None] * shares
    probabilities[:, ordinary] = 1 - probability
    return probabilities
