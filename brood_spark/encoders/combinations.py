"""The count and the weight of evidence of a combination of levels, such as a role and a resource."""

import base64
import functools
import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from brood_spark.core.hashing import mix
from brood_spark.core.records import Json
from brood_spark.core.rows import Rows
from brood_spark.encoders.column import Column, TrainingRows, read_by_fold
from brood_spark.encoders.counts import visible_counts
from brood_spark.encoders.levels import shrunk_woe, visible_woe
from brood_spark.inputs.graph_values import GraphFeatures, Value, code
from brood_spark.tables.schema import Features

MOST_KEYS = 32_768  # in one column's table; rarer combinations count as unseen
FOLD_KEYS = 4_000_000  # in the tables of all combinations and folds; tasks carry them
HASHED_KEYS = 2048
MODULUS = 2.0**31 - 1  # of a number in a key, which so fits in 63 bits. A null has this value itself
MULTIPLIERS = (1_073_741_789, 805_306_457, 664_579_231)  # one for each feature of a key


@dataclass(frozen=True)
class Key:
    """Hashes the levels of up to three features to one integer. A number's level is its whole part."""

    numbers: tuple[int, ...]  # places among the numeric features
    categoricals: tuple[int, ...]

    def __call__(self, features: Features) -> np.ndarray:
        levels = features.levels.take(self.categoricals, axis=1)
        if self.numbers:
            remainders = np.fmin(np.fmod(features.x.take(self.numbers, axis=1), MODULUS), MODULUS)
            levels = np.concatenate([remainders.astype(np.int64), levels], axis=1)
        return levels @ MULTIPLIERS[: levels.shape[1]]

    def of_one(self, features: Features) -> int:
        """Computes the same for a single row, without NumPy's cost for each call."""
        numbers = map(features.x.item, self.numbers)
        levels = [int(math.fmod(number, MODULUS) if math.isfinite(number) else MODULUS) for number in numbers]
        levels += map(features.levels.item, self.categoricals)
        return sum(map(operator.mul, levels, MULTIPLIERS))

    def onnx(self, features: GraphFeatures) -> Value:
        remainders = (features.number(number).then("Mod", MODULUS, fmod=1) for number in self.numbers)
        levels = [remainder.or_else(MODULUS).then("Cast", to=np.dtype(np.int64)) for remainder in remainders]
        levels += [features.levels[column] for column in self.categoricals]
        terms = (level * code(multiplier) for level, multiplier in zip(levels, MULTIPLIERS, strict=False))
        return functools.reduce(operator.add, terms)


@dataclass(frozen=True)
class Combination(Column):
    """A number for each combination of levels that training held."""

    kind = "combination"
    is_searched = True

    key: Key
    credited: int  # the place in `Schema.names` of the feature that its SHAP values count toward
    known: np.ndarray  # the sorted keys
    table: np.ndarray  # float32: an entry for each of them, and last one for all others
    fold_tables: np.ndarray | None = None  # (folds, ·): what training rows read instead; not stored

    @classmethod
    def derive(cls, training: TrainingRows) -> Sequence[Column]:
        from brood_spark.encoders.combination_search import helpful_combinations  # scoring does without its imports

        return list(cls._fitted(helpful_combinations(training), training))

    @classmethod
    def _fitted(cls, combinations: Sequence[Sequence[int]], training: TrainingRows) -> Iterator[Self]:
        """Fits both columns of each combination of features, which go by their places in `Schema.names`."""
        if not combinations:
            return
        schema = training.schema
        numeric_count = len(schema.numeric)
        keys = [
            Key(
                tuple(place for place in places if place < numeric_count),
                tuple(place - numeric_count for place in places if place >= numeric_count),
            )
            for places in combinations
        ]
        known_keys = _commonest(keys, training)

        def entries(rows: Rows) -> np.ndarray:
            features = Features.of(rows)
            return np.column_stack(
                [_entries(known, key(features)) for key, known in zip(keys, known_keys, strict=True)]
            )

        counted = training.level_counts(entries, [len(known) + 1 for known in known_keys])
        for places, key, known, counts in zip(combinations, keys, known_keys, counted, strict=True):
            name = " × ".join(schema.names[place] for place in places)
            total = counts.sum(axis=0)
            tables = {
                "count": np.vstack([total.sum(axis=1), visible_counts(counts, training.folds)]),
                "woe": np.vstack([shrunk_woe(total), visible_woe(counts, training)]),
            }
            for statistic, table in tables.items():
                table[:, -1] = 0
                table = table.astype(np.float32)
                yield cls(f"{name}_{statistic}", key, places[0], known, table[0].copy(), table[1:])

    def values(self, features: Features, folds: np.ndarray | None) -> np.ndarray:
        if len(features.x) == 1 and folds is None:
            key = self.key.of_one(features)
            place = self.known.searchsorted(key)
            is_known = place < len(self.known) and self.known.item(place) == key
            return self.table[place : place + 1] if is_known else self.table[-1:]
        return read_by_fold(self.table, self.fold_tables, _entries(self.known, self.key(features)), folds)

    def for_scoring(self) -> Self:
        return replace(self, fold_tables=None)

    def feature(self, numeric_count: int) -> int:
        return self.credited

    def onnx(self, features: GraphFeatures) -> Value:
        entries = self.key.onnx(features).then(
            "ai.onnx.ml.LabelEncoder",
            keys_int64s=self.known.tolist(),
            values_int64s=list(range(len(self.known))),
            default_int64=-1,
        )
        return entries.look_up(self.table).doubles()

    def stored(self) -> Json:
        return {
            "name": self.name,
            "numbers": self.key.numbers,
            "categoricals": self.key.categoricals,
            "feature": self.credited,
            "keys": base64.b64encode(self.known.astype("<i8").tobytes()).decode(),
            "values": base64.b64encode(self.table.astype("<f4").tobytes()).decode(),
        }

    @classmethod
    def restored(cls, stored: Json) -> Self:
        key = Key(tuple(stored["numbers"]), tuple(stored["categoricals"]))
        known = np.frombuffer(base64.b64decode(stored["keys"]), "<i8")
        table = np.frombuffer(base64.b64decode(stored["values"]), "<f4").reshape(len(known) + 1)
        return cls(stored["name"], key, stored["feature"], known, table)


def _entries(known: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Finds each key's place among the sorted `known` ones, or -1."""
    if len(keys) >= max(len(known) // 8, HASHED_KEYS):  # these repay the hash table
        return pc.index_in(pa.array(keys), pa.array(known)).fill_null(-1).to_numpy()
    places = known.searchsorted(keys)
    return np.where(known.take(places, mode="clip") == keys, places, -1)


def _commonest(keys: Sequence[Key], training: TrainingRows) -> list[np.ndarray]:
    """Lists the commonest values of each key, sorted. No label has a say, or being listed would give it away."""
    from brood_spark.core.survey import sample  # it loads numba, which scoring does without

    def keyed(rows: Rows) -> Rows:
        features = Features.of(rows)
        return rows.without_values().but(levels=np.column_stack([key(features) for key in keys]))

    drawn = sample(training.rows.map(keyed), lambda rows: rows.records, 4 * MOST_KEYS)
    most = min(MOST_KEYS, FOLD_KEYS // (len(keys) * training.folds.count))
    commonest = []
    for values in drawn.levels.T:
        distinct, counts = np.unique(values, return_counts=True)
        by_count = np.lexsort((mix(distinct), -counts))
        commonest.append(np.sort(distinct[by_count[:most]]))
    return commonest
