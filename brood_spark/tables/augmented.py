"""The augmented table: the real rows that stay, as they came, then the artificial rows in the same columns."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import types

from brood_spark.core.blocks import Blocks
from brood_spark.core.hashing import mix
from brood_spark.core.rows import BROOD, NULL_LEVEL, REAL, Rows
from brood_spark.core.settings import split_method
from brood_spark.sampling.made import Seeds
from brood_spark.sampling.methods import Added, RealQuotas, Targets
from brood_spark.sampling.quotas import ALL, copy_numbers, dealt, is_disputed, joined
from brood_spark.tables.description import Description
from brood_spark.tables.hashes import hash_rows
from brood_spark.tables.parents import Children, Parents, with_parents
from brood_spark.tables.profile import PARTS
from brood_spark.tables.roles import CHANGING
from brood_spark.tables.schema import Schema
from brood_spark.tables.source import Source, column_of
from brood_spark.tables.stability import changing_column

LOOKED_UP_LABELS = 100


class Placed(NamedTuple):
    rows: Rows  # encoded, as the sampler saw them
    parts: np.ndarray  # 0 for a training row, then valid, test, unused

    def take(self, which: np.ndarray) -> "Placed":
        return Placed(self.rows[which], self.parts[which])


class RealRowLookup(NamedTuple):
    """What real rows get, where their label decides it. A query engine can then add that by itself."""

    label: str
    stored_labels: list[object]
    added: dict[str, list[object]]  # by column: its value for each stored label, and last for a null
    id: str  # fills `_parent`
    weight: str | None  # multiplies `_weight`


class _Copies(NamedTuple):
    """Duplicated real rows, of which only some copies are kept."""

    table: pa.Table
    identities: np.ndarray
    sources: np.ndarray
    quotas: np.ndarray


@dataclass(frozen=True)
class Augmented:
    """Builds the augmented table. It holds no engine, so it can be sent to tasks."""

    description: Description
    features: Schema  # with the training rows' levels, which artificial rows take theirs from
    added: Sequence[str]  # the numeric columns that the encoding adds
    targets: Targets
    quotas: RealQuotas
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

    def real_tables(self, source: Source) -> Blocks[pa.Table]:
        """Returns the real rows that stay."""
        for name, role in self.description.roles.items():
            if role == CHANGING:  # an artificial row finds its parent by the carried values
                raise changing_column(name)
        parts = [source.batches().flat_map(self._staying)]
        if self.quotas.disputed:
            parts.append(source.batches().flat_map(self._disputed).shuffle(self.quotas.tasks, _settled))
        return joined(parts)

    def artificial_tables(self, source: Source, added: Sequence[Added]) -> list[Blocks[pa.Table]]:
        parts = []
        if added and added[0].method == "random":  # a later `random` may copy artificial rows
            parts.append(self._copies(source, added[0]))
            added = added[1:]
        if added:
            parts.append(self._new_rows(source, added))
        return parts

    def lookup(self, source: Source) -> RealRowLookup | None:
        """Returns what the real rows get by their label. Returns None if they need more than that, or if any go."""
        description = self.description
        settings = description.settings
        classes = description.classes
        is_split = settings.split_column or settings.group or settings.time
        if not settings.id or is_split or self.added or self.quotas.steps or len(classes.stored) > LOOKED_UP_LABELS:
            return None
        retyped = [field for field in source.schema if field.type != self.schema.field(field.name).type]
        read = [*retyped, *([source.schema.field(settings.weight)] if settings.weight else [])]
        if description.written or not all(types.is_integer(each.type) or types.is_floating(each.type) for each in read):
            return None
        label = classes.numbers
        by_class = self._by_class(label, np.full(len(label), REAL))
        added = {"_origin": ["real"] * len(label), **{name: column.to_pylist() for name, column in by_class.items()}}
        added["_weight"] = self.targets.weights(label, np.full(len(label), REAL)).tolist()
        return RealRowLookup(classes.name, classes.stored.to_pylist(), added, settings.id, settings.weight)

    def _by_class(self, label: np.ndarray, origin: np.ndarray) -> dict[str, pa.Array]:
        return {
            "_class": self.description.classes.values.take(pa.array(label, mask=label < 0)),
            "_target": pa.array(self.targets.targets(label, origin), from_pandas=True),
        }

    def _placed(self, table: pa.Table) -> tuple[Placed, np.ndarray]:
        """Returns a batch's encoded rows with their split, and each row's quota: how many of its copies are kept.

        Only labelled training rows can be dropped.
        """
        placed = self.place(self.description.rows(table))
        return placed, np.where((placed.parts == 0) & (placed.rows.label >= 0), self.quotas.of(placed.rows), ALL)

    def _staying(self, table: pa.Table) -> list[pa.Table]:
        placed, quotas = self._placed(table)
        stays = quotas == ALL
        if stays.all():
            return [self._real(table, placed)]
        return [self._real(table.filter(stays), placed.take(stays))] if stays.any() else []

    def _disputed(self, table: pa.Table) -> Iterator[tuple[int, int, _Copies]]:
        placed, quotas = self._placed(table)
        disputed = np.flatnonzero(is_disputed(quotas))
        for task, ids in dealt(placed.rows[disputed].identity(), self.quotas.tasks):
            chosen = placed.take(disputed[ids])
            real = self._real(table.take(disputed[ids]), chosen)
            yield task, 0, _Copies(real, chosen.rows.identity(), chosen.rows.source, quotas[disputed[ids]])

    def _real(self, table: pa.Table, placed: Placed) -> pa.Table:
        rows, parts = placed
        columns = self._written(table, rows)
        weights = np.where(parts == 0, self.targets.weights(rows.label, rows.origin), 1.0)
        return self._table(columns, rows, "real", weights, parts)

    def _written(self, table: pa.Table, rows: Rows) -> dict[str, pa.Array]:
        """Returns the columns of real rows, in the output's types."""
        columns = _columns(self.description.as_written(table))
        for i, name in enumerate(self.features.numeric):
            if self.schema.field(name).type != columns[name].type:
                decimal = pa.types.is_decimal(columns[name].type)
                columns[name] = (
                    pa.array(rows.x[:, i], from_pandas=True) if decimal else columns[name].cast(pa.float64())
                )
        return columns

    def _copies(self, source: Source, added: Added) -> Blocks[pa.Table]:
        """Returns the rows that random oversampling adds, with every column copied from their parents.

        A sampler's own rows would not do, since they hold no ±inf, and only one spelling of each level.
        """

        def keys_of(rows: Rows) -> np.ndarray:
            return mix(rows.identity(), rows.source)

        def parents(table: pa.Table) -> Parents:
            rows = self.place(self.description.rows(table)).rows
            return Parents(keys_of(rows), pa.table(self._written(table, rows)))

        width = len(self.schema)
        sizes = (added.size, int(self.description.counts.sum()) * width)
        pairs = with_parents(_children(added), keys_of, source.batches().map(parents), sizes, width, _kin([added]))
        return pairs.map(lambda pair: self._artificial(pair[0], _columns(pair[1])))

    def _new_rows(self, source: Source, added: Sequence[Added]) -> Blocks[pa.Table]:
        description = self.description
        children = joined(list(map(_children, added)))
        if not description.carried:
            return children.map(lambda block: self._artificial(block, self._features(block.rows)))

        def parents(table: pa.Table) -> Parents:
            return Parents(description.sources(table), description.as_carried(table))

        sizes = (sum(part.size for part in added), int(description.counts.sum()) * len(description.carried))
        carried = source.batches(description.carried).map(parents)
        pairs = with_parents(children, lambda rows: rows.source, carried, sizes, len(self.schema), _kin(added))
        return pairs.map(lambda pair: self._artificial(pair[0], _columns(pair[1]) | self._features(pair[0].rows)))

    def _features(self, rows: Rows) -> dict[str, pa.Array]:
        columns = {}
        for i, name in enumerate(self.features.numeric):
            columns[name] = _typed(rows.x[:, i], self.schema.field(name).type)
        for name, levels, codes in zip(self.features.categorical, self._levels, rows.levels.T, strict=True):
            columns[name] = levels.take(pa.array(codes - 1, mask=codes == NULL_LEVEL))
        return columns

    def _artificial(self, block: Children, columns: dict[str, pa.Array]) -> pa.Table:
        method, rows = block
        classes = self.description.classes
        soft = (rows.origin == BROOD) & (not self.description.settings.brood.hard_labels)
        columns = columns | {classes.name: classes.values.take(pa.array(rows.label, mask=soft))}
        weights = self.targets.weights(rows.label, rows.origin)
        return self._table(columns, rows, method, weights, np.zeros(len(rows), int))

    @functools.cached_property
    def _levels(self) -> list[pa.Array]:
        """Returns each categorical feature's levels, in its column's type."""
        levels = zip(self.features.categorical, self.features.levels, strict=True)
        return [pa.array(texts, pa.string()).cast(self.schema.field(name).type) for name, texts in levels]

    def _table(
        self, columns: dict[str, pa.Array], rows: Rows, origin: str, weights: np.ndarray, parts: np.ndarray
    ) -> pa.Table:
        """Returns the output table: `columns`, and the added ones such as `_origin` and `_weight`.

        `columns` hold the id of the row, or of its parent.
        """
        name = self.description.settings.id
        added = {
            **dict(zip(self.added, rows.x.T[len(self.features.numeric) :], strict=True)),
            **({name: pa.nulls(len(rows), columns[name].type)} if name and origin != "real" else {}),
            "_origin": pa.repeat(origin, len(rows)),
            "_parent": columns[name] if name else rows.parent,
            **self._by_class(rows.label, rows.origin),
            "_weight": weights * rows.weights,
            "_split": pa.array([*PARTS, "unused"]).take(parts),
        }
        return pa.table([(columns | added)[name] for name in self.schema.names], schema=self.schema)


def _settled(_: int, arrivals: Iterator[_Copies]) -> list[pa.Table]:
    """Keeps as many copies of each duplicated row as its quota allows: those that `Quotas.applied` keeps.

    Among copies with equal `source` hashes, the hash of the whole row decides.
    """
    tables, *arrays = zip(*arrivals, strict=True)
    identities, sources, quotas = map(np.concatenate, arrays)
    table = pa.concat_tables(tables)
    return [table.filter(copy_numbers(identities, sources, hash_rows(table, table.column_names)) < quotas)]


def _children(added: Added) -> Blocks[Children]:
    method = added.method
    return added.rows.flat_map(lambda rows: [Children(method, rows)] if len(rows) else [])


def _kin(added: Sequence[Added]) -> Seeds:
    """Returns the seeds of each step's rows, or the rows themselves where those are fewer."""
    each = [
        part.seeds if part.seeds and part.seeds.count < part.size else Seeds(part.rows, part.size) for part in added
    ]
    return Seeds(joined([seeds.rows for seeds in each]), sum(seeds.count for seeds in each))


def _columns(table: pa.Table) -> dict[str, pa.Array]:
    return {name: column_of(table, name) for name in table.column_names}


def _typed(values: np.ndarray, kind: pa.DataType) -> pa.Array:
    if pa.types.is_decimal(kind):
        largest = 10.0 ** (kind.precision - kind.scale) - 10.0**-kind.scale
        values = np.clip(values, -largest * (1 - 1e-15), largest * (1 - 1e-15))
    return pa.array(values, from_pandas=True).cast(kind, safe=False)
