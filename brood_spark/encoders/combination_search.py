"""Finds the combinations of levels that tell something new about held-out rows."""

import itertools
import math
from collections.abc import Iterable, Mapping

import numpy as np

from brood_spark.encoders.column import NATIVE_LEVELS, TrainingRows
from brood_spark.encoders.screening import LEAST_Z, Screening, forward_selection

MOST_COMBINATIONS = 16
MOST_NUMBERS = 10  # that are tried as codes
MOST_PAIRS = 2000
SCREENED_VALUES = 20_000_000  # pairs times sampled rows
EXTENDED_PAIRS = 4  # the best, which are tried with a third feature
LEADING_FEATURES = 7  # by importance: all of their triples are tried
SHORTLIST = 48

Places = tuple[int, ...]  # of features in `Schema.names`


def helpful_combinations(training: TrainingRows) -> list[Places]:
    """Lists the best few that pass the test, each with its most important feature first.

    A whole number with many values counts on its own too, since it may be a code that was read as a number.
    """
    if not (screening := training.once(Screening.of)):
        return []
    residuals = screening.residuals
    budget = SCREENED_VALUES if residuals.groups is None else SCREENED_VALUES // 4  # groups need a sort
    pair_count = min(budget // len(screening.rows), MOST_PAIRS)
    levels = dict(itertools.islice(_levels(training, screening).items(), math.isqrt(2 * pair_count)))

    def tested(candidates: Iterable[Places]) -> dict[Places, float]:
        return {places: residuals.z_score(_cells(levels, places)) for places in candidates}

    numeric_count = len(training.schema.numeric)
    codes = tested((place,) for place in levels if place < numeric_count and levels[place].max() >= NATIVE_LEVELS)
    pairs = tested(itertools.combinations(levels, 2))
    triples = {
        places: score
        for places, score in tested(_triples(list(levels), _best(pairs, EXTENDED_PAIRS))).items()
        if score > max(pairs[pair] for pair in itertools.combinations(places, 2))
    }
    scores = codes | pairs | triples
    if max(scores.values(), default=0) < LEAST_Z:
        return []
    shortlist = {places: _cells(levels, places) for places in _best(scores, SHORTLIST)}
    return forward_selection(shortlist, residuals, MOST_COMBINATIONS)


def _best(scores: Mapping[Places, float], count: int) -> list[Places]:
    return sorted(scores, key=lambda places: -scores[places])[:count]


def _triples(features: list[int], best_pairs: list[Places]) -> list[Places]:
    """Lists the triples of the leading features, and the best pairs with any third feature."""
    extended = (
        tuple(sorted((*pair, third), key=features.index))
        for pair in best_pairs
        for third in features
        if third not in pair
    )
    return list(dict.fromkeys([*itertools.combinations(features[:LEADING_FEATURES], 3), *extended]))


def _levels(training: TrainingRows, screening: Screening) -> dict[int, np.ndarray]:
    """Numbers the levels of each feature that may be combined, the most important first.

    Those are the categoricals, and the whole numbers, which may be codes.
    """
    numeric_count = len(training.schema.numeric)
    rows = screening.rows
    free_numbers = set(training.free_numbers)
    levels = {}
    numbers = 0
    for place in np.argsort(-screening.importance, kind="stable").tolist():
        if place >= numeric_count and place not in training.constrained:
            values = rows.levels[:, place - numeric_count]
        elif place in free_numbers and numbers < MOST_NUMBERS and not (rows.x[:, place] % 1 > 0).any():
            values = rows.x[:, place]
            numbers += 1
        else:
            continue
        distinct, codes = np.unique(values, return_inverse=True)
        if len(distinct) > 1:
            levels[place] = codes
    return levels


def _cells(levels: Mapping[int, np.ndarray], places: Places) -> np.ndarray:
    """Numbers the combinations of these features' levels, with numbers that stay below the count of rows."""
    cells = levels[places[0]]
    for place in places[1:]:
        cells = cells * (levels[place].max() + 1) + levels[place]
        if cells.max() >= len(cells):
            cells = np.unique(cells, return_inverse=True)[1]
    return cells
