"""Finds the columns that together spell one categorical, so that an oversampler mixes them as one.

An indicator is a numeric column of 0 and 1, or a categorical of two levels, such as a boolean, whose
second level is the hot one. A group is a set of indicators of which every row has exactly one hot, or at
most one where their names share a prefix.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from brood_spark.core.rows import Rows
from brood_spark.sampling.table import Table

COLD, HOT = 1, 2  # a categorical's codes
SEARCH_STEPS = 2_000  # for each group that names do not give away


@dataclass(frozen=True)
class OneHot:
    groups: tuple[np.ndarray, ...] = ()  # places among the numeric columns, followed by the categorical ones

    @staticmethod
    def of(table: Table) -> "OneHot":
        moments = table.survey.overall
        p = len(moments.count)
        numeric = np.flatnonzero(moments.binary() & (moments.count == table.survey.size))
        sampled_levels = table.survey.keyed.levels
        categorical = np.arange(sampled_levels.shape[1])
        if len(numeric) + _has_two_levels(sampled_levels).sum() < 2:
            return OneHot()

        def overlaps(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
            two_levels = _has_two_levels(rows.levels)
            hot = np.hstack([rows.x[:, numeric] == 1, (rows.levels == HOT) & two_levels]).astype(float)
            return hot.T @ hot, two_levels

        together, two_levels = table.rows.map(overlaps).reduce(lambda a, b: (a[0] + b[0], a[1] & b[1]))
        usable = np.append(np.ones(len(numeric), bool), two_levels) & (together.diagonal() > 0)
        columns = np.append(numeric, p + categorical)[usable]
        names = dict(enumerate(table.names)) | dict(enumerate(table.categorical_names, p))
        groups = _groups(together[usable][:, usable], table.survey.size, [names.get(at, "") for at in columns])
        return OneHot(tuple(columns[group] for group in groups))

    def codes(self, x: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """Encodes each one-hot group as one int32 code, in an array (n, groups).

        The code is 1 where no column is hot, else 2 plus the hot one's place in its group.
        """
        codes = np.ones((len(x), len(self.groups)), np.int32)
        for number, place, column in self._members():
            hot = x[:, column] == 1 if column < x.shape[1] else levels[:, column - x.shape[1]] == HOT
            codes[hot, number] = 2 + place
        return codes

    def write(self, codes: np.ndarray, x: np.ndarray, levels: np.ndarray) -> None:
        for number, place, column in self._members():
            hot = codes[:, number] == 2 + place
            if column < x.shape[1]:
                x[:, column] = hot
            else:
                levels[:, column - x.shape[1]] = np.where(hot, HOT, COLD)

    def _members(self) -> Iterator[tuple[int, int, int]]:
        return ((number, *member) for number, group in enumerate(self.groups) for member in enumerate(group.tolist()))


def _has_two_levels(levels: np.ndarray) -> np.ndarray:
    return ((levels == COLD) | (levels == HOT)).all(axis=0)


def _groups(together: np.ndarray, size: int, names: Sequence[str]) -> list[np.ndarray]:
    """Finds the groups of indicators that one-hot encode a categorical.

    `together` counts the rows in which two indicators are both hot.
    """
    apart = together == 0
    counts = together.diagonal()
    free = np.ones(len(names), bool)
    groups = []

    def claim(group: np.ndarray) -> None:
        if len(group) > 1 and free[group].all() and apart[np.ix_(group, group)].sum() == len(group) * (len(group) - 1):
            groups.append(group)
            free[group] = False

    named = _by_prefix(names)
    for group in named:
        if counts[group].sum() == size:
            claim(group)
    for first in range(len(names)):
        if free[first]:
            claim(_completed(first, free & (np.arange(len(names)) > first), apart, counts, size))
    for group in named:
        claim(group[free[group]])
    return groups


def _by_prefix(names: Sequence[str]) -> list[np.ndarray]:
    """Returns the columns under each prefix that ends in a separator, short prefixes first."""
    members = defaultdict(list)
    for place, name in enumerate(names):
        for separator in re.finditer(r"[_=:.\- ]", name):
            members[name[: separator.end()]].append(place)
    return [np.array(members[prefix]) for prefix in sorted(members, key=len)]


def _completed(first: int, allowed: np.ndarray, apart: np.ndarray, counts: np.ndarray, size: int) -> np.ndarray:
    """Finds indicators that, with `first`, are hot once in every row; none if a bounded search finds none."""
    stack = [([first], allowed & apart[first])]
    for _ in range(SEARCH_STEPS + len(counts)):
        if not stack:
            break
        chosen, candidates = stack.pop()
        lacking = size - counts[chosen].sum()
        if not lacking:
            return np.array(chosen)
        if counts[candidates].sum() >= lacking:
            following = int(candidates.argmax())
            rest = candidates & (np.arange(len(counts)) != following)
            stack += [(chosen, rest), ([*chosen, following], rest & apart[following])]
    return np.empty(0, np.int64)
