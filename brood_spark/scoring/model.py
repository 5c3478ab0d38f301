"""A trained model: how it scores rows, and how it is stored (docs/outputs.md has the format)."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from brood_spark.core.rows import UNSEEN_LEVEL, Rows
from brood_spark.errors import InputError
from brood_spark.features.encoding import Encoder, Lookup
from brood_spark.learners.boosting import Trees
from brood_spark.selection.trials import Ensemble, Member
from brood_spark.tables.schema import Schema

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Model:
    schema: Schema
    ensemble: Ensemble
    label: str
    label_type: str  # as Spark names it
    classes: tuple[Any, ...]  # the negative, then the positive
    threshold: float
    ranges: np.ndarray  # (2, p): the lowest and highest training values

    def score(self, table: pa.Table) -> dict[str, np.ndarray]:
        """Of the features, in the schema's order. `outside` flags a value that training did not span."""
        rows = self.schema.rows(table)
        probability = self.ensemble(rows)
        return {"probability": probability, "flagged": probability >= self.threshold, "outside": self.outside(rows)}

    def outside(self, rows: Rows) -> np.ndarray:
        beyond = (rows.x < self.ranges[0]) | (rows.x > self.ranges[1])
        return beyond.any(axis=1) | (rows.levels == UNSEEN_LEVEL).any(axis=1)

    def files(self) -> dict[str, bytes]:
        """By their paths within an output folder."""
        trees = {f"trees-{i}.ubj": member.scorer.raw for i, member in enumerate(self.ensemble.members)}
        description = {
            "format_version": FORMAT_VERSION,
            "label": self.label,
            "label_type": self.label_type,
            "negative": self.classes[0],
            "positive": self.classes[1],
            "threshold": self.threshold,
            "numeric": self.schema.numeric,
            "categorical": self.schema.categorical,
            "levels": self.schema.levels,
            "ranges": _listed(self.ranges),
            "members": [
                {"trees": name, "shift": member.scorer.shift, **_described(member.encoder)}
                for name, member in zip(trees, self.ensemble.members, strict=True)
            ],
        }
        files = {**trees, "model.json": json.dumps(description, indent=1).encode()}
        return {f"model/{name}": data for name, data in files.items()}

    @staticmethod
    def from_files(read: Callable[[str], bytes]) -> "Model":
        try:
            stored = json.loads(read("model.json"))
            if (version := stored["format_version"]) > FORMAT_VERSION:
                raise InputError(
                    f"The model has format_version {version}, and this release reads up to {FORMAT_VERSION}. "
                    "Upgrade brood-spark."
                )
            members = tuple(Member(_encoder(own), Trees(read(own["trees"]), own["shift"])) for own in stored["members"])
            for member in members:
                member.scorer.booster.num_features()  # damaged trees fail here, not in a task
            return Model(
                Schema(stored["numeric"], stored["categorical"], stored["levels"]),
                Ensemble(members),
                stored["label"],
                stored["label_type"],
                (stored["negative"], stored["positive"]),
                stored["threshold"],
                np.array(stored["ranges"], float).reshape(2, -1),
            )
        except InputError:
            raise
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"The model's files are damaged ({str(error)[:80]}). Restore them, or train again."
            ) from error


def _listed(values: np.ndarray) -> list[Any]:
    """JSON has null, and no NaN."""
    return np.where(np.isfinite(values), values, np.array(None)).tolist()


def _described(encoder: Encoder) -> dict[str, Any]:
    def lookups(own: tuple[Lookup, ...]) -> list[dict[str, Any]]:
        return [{"name": x.name, "kind": x.kind, "column": x.column, "values": _listed(x.values)} for x in own]

    return {
        "encoding": encoder.kind,
        "fill": None if encoder.fill is None else encoder.fill.tolist(),
        "added": lookups(encoder.added),
        "active": encoder.active.tolist(),
        "late": lookups(encoder.late),
    }


def _encoder(stored: dict[str, Any]) -> Encoder:
    def lookups(own: list[dict[str, Any]]) -> tuple[Lookup, ...]:
        return tuple(Lookup(x["name"], x["kind"], x["column"], np.array(x["values"], float)) for x in own)

    fill = None if stored["fill"] is None else np.array(stored["fill"], float)
    return Encoder(
        stored["encoding"], np.array(stored["active"], bool), lookups(stored["added"]), lookups(stored["late"]), fill
    )
