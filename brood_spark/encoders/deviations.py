"""How far a number, or a ratio of two, lies from what is usual for a level of a many-level categorical."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.hashing import mix
from brood_spark.core.ranks import add_tallies
from brood_spark.core.records import Json
from brood_spark.core.rows import BLOCK_VALUES, Rows
from brood_spark.encoders.column import Column, LevelColumn, TrainingRows, many_levelled, table_size
from brood_spark.inputs.graph_values import GraphFeatures, Value
from brood_spark.tables.schema import Features

DEVIATIONS = 10  # at most, and as many of ratios
LEAST_EXPLAINED = 0.1  # of a number's variance by the level, for its deviation to be worth a column
LEAST_CORRELATION = 0.5  # of two numbers within the levels, for their ratio to be
FEWEST_SHARING = 100  # sampled rows that share their level with another
FIXED_POINT = 2.0**24  # sums of whole numbers do not depend on their order
SAMPLED_ROWS = 50_000
STEP = 2.0**-16  # or trees split on the rounding of a logarithm, which differs between runtimes


@dataclass(frozen=True)
class Logs:
    """The logarithm of one number, or of the ratio of two. asinh stands in for it, as numbers may be 0 or less."""

    numbers: tuple[int, ...] = ()  # places among the numeric features
    units: tuple[float, ...] = ()  # small sizes, above which asinh is a logarithm

    def __call__(self, x: np.ndarray) -> np.ndarray:
        first, *others = (
            np.arcsinh(x[:, number] / unit) for number, unit in zip(self.numbers, self.units, strict=True)
        )
        return first - others[0] if others else first

    def onnx(self, features: GraphFeatures) -> Value:
        first, *others = (
            (features.number(number) / unit).asinh() for number, unit in zip(self.numbers, self.units, strict=True)
        )
        return first - others[0] if others else first


@dataclass(frozen=True)
class Deviation(LevelColumn):
    """`logs` less their mean over the negatives that have the row's level."""

    kind = "deviation"

    logs: Logs = Logs()

    @classmethod
    def derive(cls, training: TrainingRows) -> Sequence[Column]:
        columns = many_levelled(training.schema)
        numbers = training.free_numbers
        if not columns or not numbers:
            return ()
        events = training.events
        negatives = training.rows.map(lambda block: block[~events[block.label]])
        pairs = _promising(training.rows, columns, numbers)
        return list(_fitted(negatives, pairs, training)) if pairs else ()

    def values(self, features: Features, folds: np.ndarray | None) -> np.ndarray:
        return np.rint((self.logs(features.x) - super().values(features, folds)) / STEP) * STEP

    def feature(self, numeric_count: int) -> int:
        return self.logs.numbers[0]

    def onnx(self, features: GraphFeatures) -> Value:
        return ((self.logs.onnx(features) - super().onnx(features)) / STEP).then("Round") * STEP

    def stored(self) -> Json:
        return super().stored() | {"logs": {"numbers": self.logs.numbers, "units": self.logs.units}}

    @classmethod
    def restored(cls, stored: Json) -> Self:
        logs = Logs(tuple(stored["logs"]["numbers"]), tuple(stored["logs"]["units"]))
        return cls(stored["name"], stored["column"], np.array(stored["values"], float), logs=logs)


def _promising(rows: Blocks[Rows], columns: list[int], numbers: list[int]) -> list[tuple[int, Logs]]:
    """Chooses the pairs of a categorical and a number, or a ratio, in which the level says most about the number."""
    from brood_spark.core.survey import sample  # it loads numba, which scoring does without

    drawn = sample(rows, lambda block: mix(block.content), min(SAMPLED_ROWS, BLOCK_VALUES // len(numbers)))
    logs = [Logs((number,), (_unit(drawn.x[:, number]),)) for number in numbers]
    values = np.column_stack([log(drawn.x) for log in logs])
    values -= np.nansum(values, axis=0) / np.maximum((~np.isnan(values)).sum(axis=0), 1)
    values = np.nan_to_num(values)
    singles = []
    ratios = []
    for column in columns:
        residuals, sharing = _residuals(values, drawn.levels[:, column])
        if sharing.sum() < FEWEST_SHARING:
            continue
        within = (residuals**2).mean(axis=0)
        explained = 1 - within / np.maximum(values[sharing].var(axis=0), 1e-300)
        ranked = np.argsort(-explained, kind="stable")
        telling = [i for i in ranked if explained[i] > LEAST_EXPLAINED and within[i] > 1e-9][:DEVIATIONS]
        singles += [(explained[i], column, logs[i]) for i in telling]
        for i, j in itertools.combinations(telling, 2):
            correlation = (residuals[:, i] * residuals[:, j]).mean() / np.sqrt(within[i] * within[j])
            if correlation > LEAST_CORRELATION:
                ratio = Logs(logs[i].numbers + logs[j].numbers, logs[i].units + logs[j].units)
                ratios.append((correlation, column, ratio))
    best = (sorted(candidates, key=lambda candidate: -candidate[0])[:DEVIATIONS] for candidates in (singles, ratios))
    return [(column, log) for _, column, log in itertools.chain(*best)]


def _unit(values: np.ndarray) -> float:
    sizes = np.abs(values[np.abs(values) > 0])
    return float(np.quantile(sizes, 0.05)) if len(sizes) else 1.0


def _residuals(values: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the scatter about the level's mean of the rows that share a level with another, and flags those rows."""
    _, level, counts = np.unique(codes, return_inverse=True, return_counts=True)
    sums = np.zeros((len(counts), values.shape[1]))
    np.add.at(sums, level, values)
    sharing = counts[level] > 1
    sizes = counts[level[sharing], None]
    return (values[sharing] - sums[level[sharing]] / sizes) * np.sqrt(sizes / (sizes - 1)), sharing


def _fitted(rows: Blocks[Rows], pairs: list[tuple[int, Logs]], training: TrainingRows) -> Iterator[Deviation]:
    schema = training.schema
    folds = training.folds

    def tallies(block: Rows) -> list[tuple[np.ndarray, np.ndarray]]:
        fold = folds.counted_in(block)
        by_pair = []
        for column, logs in pairs:
            values = logs(block.x)
            present = ~np.isnan(values)
            cells, cell = np.unique((block.levels[:, column] * folds.count + fold)[present], return_inverse=True)
            sums = np.bincount(cell, np.rint(values[present] * FIXED_POINT), len(cells))
            by_pair.append((cells, np.column_stack([np.bincount(cell, minlength=len(cells)), sums]).astype(np.int64)))
        return by_pair

    merged = rows.map(tallies).reduce(lambda a, b: list(map(add_tallies, a, b)))
    for (column, logs), (cells, sums) in zip(pairs, merged, strict=True):
        by_fold = np.zeros((folds.count, table_size(schema, column), 2), np.int64)
        by_fold[cells % folds.count, cells // folds.count] = sums
        name = f"{' / '.join(schema.numeric[number] for number in logs.numbers)} for {schema.categorical[column]}"
        yield Deviation(name, column, _means(by_fold.sum(axis=0)), _means(folds.visible(by_fold)), logs)


def _means(sums: np.ndarray) -> np.ndarray:
    return sums[..., 1] / FIXED_POINT / np.where(sums[..., 0] > 0, sums[..., 0], np.nan)
