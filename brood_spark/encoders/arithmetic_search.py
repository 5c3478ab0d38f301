"""Finds the ratios and differences that tell something new about held-out rows."""

import itertools
from collections.abc import Callable
from typing import Literal

import numpy as np

from brood_spark.encoders.column import Column, TrainingRows
from brood_spark.encoders.screening import LEAST_Z, Screening, forward_selection, ranks
from brood_spark.tables.schema import Features

MOST_COLUMNS = 8
LEADING_NUMBERS = 14  # by importance: all of their pairs are tried
CORRELATED_NUMBERS = 128  # by importance: of their pairs, the most correlated are tried
CORRELATED_PAIRS = 30
CLASS_ROWS = 3000  # of each class, that a candidate is tested on
BINS = 16
LEAST_OWN_Z = 1.5  # beyond what each of the two numbers explains alone


Operator = Literal["-", "/"]
OPERATORS: tuple[Operator, ...] = ("-", "/")


def helpful_arithmetic(training: TrainingRows, column_of: Callable[[str, int, Operator, int], Column]) -> list[Column]:
    """Lists the best few that pass the test, each with its more important number first."""
    if len(training.free_numbers) < 2 or not (whole := training.once(Screening.of)):
        return []
    screening = whole.thinned(CLASS_ROWS)
    features = Features.of(screening.rows)
    residuals = screening.residuals
    names = training.schema.numeric
    numbers = sorted(training.free_numbers, key=lambda number: -screening.importance[number])
    passed = {}
    for first, second in _pairs(features.x, numbers):
        for operator in OPERATORS:
            column = column_of(f"{names[first]} {operator} {names[second]}", first, operator, second)
            bins = _bins(column.values(features, None))
            if residuals.z_score(bins) < LEAST_Z:
                continue
            unexplained = residuals.without(_bins(features.x[:, first])).without(_bins(features.x[:, second]))
            if unexplained.z_score(bins) >= LEAST_OWN_Z:
                passed[column] = bins
    return forward_selection(passed, residuals, MOST_COLUMNS)


def _pairs(x: np.ndarray, numbers: list[int]) -> list[tuple[int, int]]:
    """Pairs the leading numbers, and those that move together, as two such may matter only by their gap."""
    numbers = numbers[:CORRELATED_NUMBERS]
    scaled = np.nan_to_num(ranks(x[:, numbers]))
    scaled -= scaled.mean(axis=0)
    scaled /= np.maximum(np.linalg.norm(scaled, axis=0), 1e-9)
    firsts, seconds = np.triu_indices(len(numbers), 1)
    correlations = (scaled.T @ scaled)[firsts, seconds].round(6)
    closest = np.argsort(-correlations, kind="stable")[:CORRELATED_PAIRS]
    correlated = [(numbers[firsts[pair]], numbers[seconds[pair]]) for pair in closest]
    return list(dict.fromkeys([*itertools.combinations(numbers[:LEADING_NUMBERS], 2), *correlated]))


def _bins(values: np.ndarray) -> np.ndarray:
    """Numbers bins of about equal size. The nulls have their own, and so has a value that fills a bin."""
    ordered = np.sort(values)  # NumPy puts NaN last, and searches in that order too
    edges = ordered[np.arange(1, BINS) * len(ordered) // BINS]
    repeated = edges[1:][edges[1:] == edges[:-1]]
    return np.unique([*edges, *np.nextafter(repeated, np.inf), np.nan]).searchsorted(values, "right")
