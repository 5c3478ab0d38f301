"""The augmented table: every real row as it came, then the artificial rows in the same columns."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import BROOD, NULL_LEVEL, Rows, block_rows
from brood_spark.core.settings import split_method
from brood_spark.core.threads import slices
from brood_spark.sampling.methods import Targets
from brood_spark.tables.description import Description
from brood_spark.tables.profile import PARTS
from brood_spark.tables.schema import Schema
from brood_spark.tables.source import Source, column_of

JOINED_VALUES = 1 << 24  # in one part of the join to the parents
LISTED_PARENTS = 2_000_000


class Placed(NamedTuple):
    rows: Rows  # encoded, as the sampler saw them
    parts: np.ndarray  # 0 for a training row, then valid, test, unused


@dataclass(frozen=True)
class Augmented:
    """It holds no engine, so tasks can carry it."""

    description: Description
    features: Schema  # with the training rows' levels, which artificial rows take theirs from
    added: Sequence[str]  # the numeric columns that the encoding adds
    targets: Targets
    place: Callable[[Rows], Placed]

    @functools.cached_property
    def schema(self) -> pa.Schema:
        settings = self.description.settings
        stored = self.description.output_schema
        doubled = self.features.numeric if split_method(settings.method)[1] else ()
        fields = [pa.field(field.name, pa.float64()) if field.name in doubled else field for field in stored]
        fields += [(name, pa.float64()) for name in self.added]
        fields += [
            ("_origin", pa.string()),
            stored.field(settings.id).with_name("_parent") if settings.id else ("_parent", pa.int64()),
            ("_class", self.description.classes.values.type),
            ("_target", pa.float64()),
            ("_weight", pa.float64()),
        ]
        return pa.schema(fields + [("_split", pa.string())] * bool(settings.group or settings.time))

    def tables(self, source: Source, artificial: Blocks[Rows] | None, count: int) -> Blocks[pa.Table]:
        """`count` is the number of artificial rows."""
        real = source.batches().map(self._real)
        if artificial is None:
            return real
        artificial = artificial.flat_map(lambda rows: [rows] if len(rows) else [])
        if not self.description.carried:
            return real.union(artificial.map(lambda rows: self._artificial(rows, {})))
        return real.union(self._with_parents(source, artificial, count))

    def _real(self, table: pa.Table) -> pa.Table:
        rows, parts = self.place(self.description.rows(table))
        written = self.description.as_written(table)
        columns = {name: column_of(written, name) for name in written.column_names}
        for i, name in enumerate(self.features.numeric):
            if self.schema.field(name).type != columns[name].type:
                columns[name] = (
                    pa.array(rows.x[:, i], from_pandas=True)
                    if pa.types.is_decimal(columns[name].type)
                    else columns[name].cast(pa.float64())
                )
        weights = np.where(parts == 0, self.targets.weights(rows.label, rows.origin), 1.0)
        return self._table(columns, rows, columns, weights, parts)

    def _with_parents(self, source: Source, artificial: Blocks[Rows], count: int) -> Blocks[pa.Table]:
        """Joins each artificial row to the carried columns of its parent."""
        description = self.description
        wanted = None
        if count <= LISTED_PARENTS:
            wanted = artificial.map(lambda rows: np.unique(rows.source)).reduce(np.union1d)
        size = count * len(self.schema) + (
            0 if wanted is not None else int(description.counts.sum()) * len(self.description.carried)
        )
        parts = size // JOINED_VALUES + 1

        def parents(table: pa.Table) -> Iterator[tuple[int, int, object]]:
            keys, firsts = np.unique(description.sources(table), return_index=True)
            needed = np.ones(len(keys), bool) if wanted is None else np.isin(keys, wanted)
            for part in np.unique(keys[needed] % parts).tolist():
                chosen = needed & (keys % parts == part)
                yield part, 0, (keys[chosen], description.as_carried(table.take(firsts[chosen])))

        def children(rows: Rows) -> Iterator[tuple[int, int, object]]:
            return ((part, 1, rows[rows.source % parts == part]) for part in np.unique(rows.source % parts).tolist())

        def join(_: int, arrivals: Iterator[object]) -> Iterator[pa.Table]:
            known: list[tuple[np.ndarray, pa.Table]] = []
            for arrival in arrivals:
                if not isinstance(arrival, Rows):
                    known.append(arrival)  # type: ignore[arg-type]
                    continue
                if known:
                    keys, firsts = np.unique(np.concatenate([keys for keys, _ in known]), return_index=True)
                    carried = pa.concat_tables(table for _, table in known).take(firsts)
                    known = []
                for part in slices(len(arrival), block_rows(len(self.schema))):
                    found = carried.take(np.searchsorted(keys, arrival.source[part]))
                    yield self._artificial(
                        arrival[part], {name: column_of(found, name) for name in self.description.carried}
                    )

        return (
            source.batches(self.description.carried)
            .flat_map(parents)
            .union(artificial.flat_map(children))
            .shuffle(parts, join)
        )

    def _artificial(self, rows: Rows, parents: dict[str, pa.Array]) -> pa.Table:
        settings = self.description.settings
        columns = dict(parents)
        for i, name in enumerate(self.features.numeric):
            columns[name] = _typed(rows.x[:, i], self.schema.field(name).type)
        for name, levels, codes in zip(self.features.categorical, self._levels, rows.levels.T, strict=True):
            columns[name] = levels.take(pa.array(codes - 1, mask=codes == NULL_LEVEL))
        soft = (rows.origin == BROOD) & (not settings.brood.hard_labels)
        columns[self.description.classes.name] = self.description.classes.values.take(pa.array(rows.label, mask=soft))
        if settings.id:
            columns[settings.id] = pa.nulls(len(rows), parents[settings.id].type)
        return self._table(
            columns, rows, parents, self.targets.weights(rows.label, rows.origin), np.zeros(len(rows), int)
        )

    @functools.cached_property
    def _levels(self) -> list[pa.Array]:
        """Each categorical's levels, in its column's type."""
        levels = zip(self.features.categorical, self.features.levels, strict=True)
        return [pa.array(texts, pa.string()).cast(self.schema.field(name).type) for name, texts in levels]

    def _table(
        self,
        columns: dict[str, pa.Array],
        rows: Rows,
        parents: dict[str, pa.Array],
        weights: np.ndarray,
        parts: np.ndarray,
    ) -> pa.Table:
        settings = self.description.settings
        origins = pa.array(["real", split_method(settings.method)[0], "brood"])
        added = {
            **dict(zip(self.added, rows.x.T[len(self.features.numeric) :], strict=True)),
            "_origin": origins.take(rows.origin),
            "_parent": parents[settings.id] if settings.id else rows.parent,
            "_class": self.description.classes.values.take(pa.array(rows.label, mask=rows.label < 0)),
            "_target": pa.array(self.targets.targets(rows.label, rows.origin), from_pandas=True),
            "_weight": weights * rows.weights,
            "_split": pa.array([*PARTS, "unused"]).take(parts),
        }
        return pa.table([(columns | added)[name] for name in self.schema.names], schema=self.schema)


def _typed(values: np.ndarray, kind: pa.DataType) -> pa.Array:
    if pa.types.is_decimal(kind):
        largest = 10.0 ** (kind.precision - kind.scale) - 10.0**-kind.scale
        values = np.clip(values, -largest * (1 - 1e-15), largest * (1 - 1e-15))
    return pa.array(values, from_pandas=True).cast(kind, safe=False)
