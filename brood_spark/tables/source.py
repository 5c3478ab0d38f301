"""A table as a back end offers it: a schema, and Arrow batches. What the columns mean is decided elsewhere."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from brood_spark.core.blocks import Blocks, in_piles
from brood_spark.engines.base import Engine
from brood_spark.errors import InputError, nearest


@dataclass(frozen=True)
class Source:
    engine: Engine
    schema: pa.Schema  # as stored, with dictionaries decoded
    read: Callable[[list[str]], Blocks[pa.Table]]  # these columns, in batches that are not empty
    places: Sequence[str] = ()  # the URIs that an output must not overlap
    text_file: bool = False  # CSV or JSON, whose labels may be typed by hand
    untyped: frozenset[str] = frozenset()  # columns that are text only because their format has no types
    categoricals: frozenset[str] = frozenset()  # columns that are stored as categoricals
    unusable: Mapping[str, str] = field(default_factory=dict)  # columns that are no features, and why
    lacking: Mapping[str, str] = field(default_factory=dict)  # columns that some file lacks, and one such file
    delimiter: str = ","  # hints at the decimal mark
    quicker_than_cache: bool = False  # whether reading it again costs less than the engine's cache would
    may_change: bool = False  # whether reading it again could give other rows

    @property
    def names(self) -> list[str]:
        return self.schema.names

    def batches(self, columns: Iterable[str] | None = None) -> Blocks[pa.Table]:
        return self.read(self.names if columns is None else list(dict.fromkeys(columns)))

    def require(self, wanted: Iterable[str], option: str) -> None:
        require(self.names, wanted, option)

    def require_everywhere(self, wanted: Iterable[str]) -> None:
        for name in wanted:
            if name in self.lacking:
                raise InputError(
                    f"The file {self.lacking[name]} lacks the column {name!r}, which other files have. "
                    "Add it there, with nulls if that is what you mean, or leave that file out."
                )


def require(names: Sequence[str], wanted: Iterable[str], option: str) -> None:
    for name in wanted:
        if name not in names:
            raise InputError(f"{option} names the column {name!r}, and the input has none. {nearest(name, names)}")


def refuse_clashes(names: Iterable[str], added: Iterable[str] = (), remedy: str = "Rename or drop it") -> None:
    """Refuses column names that repeat or are among `added`, ignoring case as Spark and its file formats do."""
    seen = {name.casefold(): "the output adds a column of that name" for name in added}
    for name in names:
        if name.casefold() in seen:
            raise InputError(f"The column {name!r} clashes: {seen[name.casefold()]}. {remedy}.")
        seen[name.casefold()] = f"the input has that name twice, ignoring case (a duplicate of {name!r})"


def column_of(table: pa.Table, name: str) -> pa.Array:
    """Returns a table's column as one contiguous array."""
    column = table[name]
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def in_blocks(batches: Iterable[pa.RecordBatch], rows: int) -> Iterator[pa.Table]:
    """Joins small batches and cuts large ones, to tables of at most `rows`."""
    pieces = (batch.slice(start, rows) for batch in batches for start in range(0, len(batch), rows))
    return map(pa.Table.from_batches, in_piles(pieces, rows))
