"""The distinct values of columns: from the profile where they are few, else from one more pass."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from brood_spark.core.hashing import mix
from brood_spark.core.settings import limits
from brood_spark.tables.hashes import hash_rows
from brood_spark.tables.profile import Profile, merged_tallies, tally_of
from brood_spark.tables.source import Source, column_of

PART_ROWS = 2_000_000


@dataclass(frozen=True)
class Distinct:
    count: int
    present: int  # the cells that hold them
    words: int  # in all of them together
    values: list[pa.Array] | None  # None past the limit on levels

    @staticmethod
    def of(tally: pa.Table, most: float = math.inf) -> "Distinct":
        values = column_of(tally, "values")
        words = len(values)
        if pa.types.is_string(values.type):
            words = pc.sum(pc.count_substring_regex(values, r"\S+")).as_py() or 0
        return Distinct(
            len(values), pc.sum(tally["counts"]).as_py() or 0, words, [values] if len(values) <= most else None
        )

    def __add__(self, other: "Distinct") -> "Distinct":
        """Combines two summaries, which must have no value in common."""
        values = None if self.values is None or other.values is None else self.values + other.values
        return Distinct(self.count + other.count, self.present + other.present, self.words + other.words, values)

    def listed(self) -> list[object]:
        return [value for values in self.values or () for value in values.to_pylist()]


def distinct_in(source: Source, profile: Profile, names: Sequence[str]) -> dict[str, Distinct]:
    """Finds the distinct values of these columns. The profile remembers those that took a pass."""
    by_column = {name: Distinct.of(tally) for name in names if (tally := profile.columns[name].tally) is not None}
    many = [name for name in names if name not in by_column]
    if uncounted := [name for name in many if name not in profile.counted]:
        profile.counted.update(_counted(source, profile.rows, uncounted))
    return by_column | {name: profile.counted[name] for name in many}


def _counted(source: Source, rows: int, many: list[str]) -> dict[str, Distinct]:
    parts = rows // PART_ROWS + 1
    most = 1.05 * limits.LEVELS / parts + 1000

    def send(table: pa.Table) -> Iterator[tuple[int, int, pa.Table]]:
        for place, name in enumerate(many):
            tally = tally_of(column_of(table, name))
            homes = mix(hash_rows(tally, ["values"])) % parts
            yield from ((place * parts + home, 0, tally.filter(homes == home)) for home in range(parts))

    def count(part: int, tallies: Iterator[pa.Table]) -> list[tuple[str, Distinct]]:
        return [(many[part // parts], Distinct.of(merged_tallies(list(tallies)), most))]

    by_column = dict.fromkeys(many, Distinct(0, 0, 0, []))
    for name, distinct in source.batches(many).flat_map(send).shuffle(len(many) * parts, count).collect():
        by_column[name] += distinct
    return by_column
