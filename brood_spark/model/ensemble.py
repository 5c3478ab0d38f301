"""A model's members, each an encoder and a predictor, and their weighted sum in log-odds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from brood_spark.core.records import Json, as_json
from brood_spark.encoders.encoder import Encoder
from brood_spark.inputs.graph_values import GraphFeatures, Value
from brood_spark.learners.base import Predictor, StoredPredictor
from brood_spark.learners.registry import LEARNERS
from brood_spark.learners.trees.predictor import Trees, installed_release
from brood_spark.tables.schema import Features


@dataclass(frozen=True)
class Member:
    encoder: Encoder
    predictor: Predictor
    shift: float = 0.0  # added to the log-odds, to undo resampling or class weights
    weight: float = 1.0

    @property
    def storable(self) -> StoredPredictor:
        assert isinstance(self.predictor, StoredPredictor)
        return self.predictor

    def shifted(self, shift: float) -> "Member":
        return replace(self, shift=self.shift + shift)


@dataclass(frozen=True)
class Ensemble:
    members: tuple[Member, ...]
    shift: float = 0.0
    in_log_odds: bool = True  # format 1 takes the weighted mean of probabilities instead

    def _matrices(self, features: Features) -> Iterator[tuple[Member, np.ndarray]]:
        """Yields each member with its matrix, which neighbours that share an encoder share too."""
        last = None
        for member in self.members:
            if member.encoder is not last:
                matrix = member.encoder.matrix_of(features)
                last = member.encoder
            yield member, matrix

    def margins(self, features: Features, one_row: bool = False) -> np.ndarray:
        """Computes each row's log-odds. `one_row` is quicker for a single row, from the second call on."""
        total = np.zeros(len(features.x))
        for member, matrix in self._matrices(features):
            predict = member.predictor.margins_of_one if one_row else member.predictor.margins
            margins = predict(matrix) + member.shift
            total += member.weight * (margins if self.in_log_odds else special.expit(margins))
        return total + self.shift if self.in_log_odds else special.logit(np.minimum(total, 1))

    def contributions(self, features: Features, one_row: bool = False) -> np.ndarray:
        """Computes what each feature adds to the log-odds, (n, p + c + 1), with the base value last."""
        total = np.zeros((len(features.x), features.x.shape[1] + features.levels.shape[1] + 1))
        total[:, -1] = self.shift + sum(member.weight * member.shift for member in self.members)
        for member, matrix in self._matrices(features) if len(total) else ():
            explain = member.storable.contributions_of_one if one_row else member.storable.contributions
            np.add.at(total.T, [*member.encoder.matrix_features(), -1], member.weight * explain(matrix).T)
        return total

    def onnx(self, features: GraphFeatures) -> Value:
        """Computes the probability in a graph."""
        total = features.zeros
        matrices: dict[int, Value] = {}
        for member in self.members:
            if id(member.encoder) not in matrices:
                matrices[id(member.encoder)] = member.encoder.onnx(features)
            margins = member.storable.onnx(matrices[id(member.encoder)]) + member.shift
            total += (margins if self.in_log_odds else margins.then("Sigmoid")) * member.weight
        return (total + self.shift).then("Sigmoid") if self.in_log_odds else total.then("Min", 1)

    def stored(self) -> Json:
        encoders: list[Json] = []
        members = []
        for member in self.members:
            if (encoder := as_json(member.encoder.stored())) not in encoders:
                encoders.append(encoder)
            own = {"encoder": encoders.index(encoder), "shift": member.shift, "weight": member.weight}
            members.append({"kind": member.storable.kind, **own, **member.storable.stored()})
        releases = [member.predictor.oldest_xgboost for member in self.members if isinstance(member.predictor, Trees)]
        return {
            "oldest_xgboost": max(releases, default=installed_release()),
            "average": "log_odds" if self.in_log_odds else "probabilities",
            "shift": self.shift,
            "members": sorted(members, key=lambda member: member["encoder"]),
            "encoders": encoders,
        }

    @staticmethod
    def restored(stored: Json) -> "Ensemble":
        kinds = {learner.predictor.kind: learner.predictor for learner in LEARNERS}
        encoders = list(map(Encoder.restored, stored["encoders"]))
        members = []
        for member in stored["members"]:
            encoder = encoders[member["encoder"]]
            fields = member | {"oldest_xgboost": stored["oldest_xgboost"]}
            predictor = kinds[member["kind"]].restored(fields, len(encoder.matrix_types()))
            members.append(Member(encoder, predictor, member["shift"], member["weight"]))
        return Ensemble(tuple(members), stored["shift"], stored["average"] == "log_odds")
