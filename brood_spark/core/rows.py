"""A block of rows as arrays."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from brood_spark.core.blocks import in_piles
from brood_spark.core.hashing import hash_values, mix

REAL, OVERSAMPLED, BROOD = 0, 1, 2
NULL_LEVEL, UNSEEN_LEVEL = 0, -1
BLOCK_VALUES = 1 << 21


def block_rows(width: int) -> int:
    return max(1, min(1 << 16, BLOCK_VALUES // max(width, 1)))


def row_key(x: np.ndarray, label: np.ndarray, hashed: np.ndarray | None = None) -> np.ndarray:
    """Hashes each row's numeric features, their null mask and its class. `hashed` is x's hash, if at hand."""
    return mix(hash_values(x) if hashed is None else hashed, label)


@dataclass(frozen=True)
class Rows:
    x: np.ndarray  # (n, p): numeric features in their own units; NaN is missing
    levels: np.ndarray  # (n, c), int32: categorical features, as places in their dictionaries
    label: np.ndarray  # int32: the class's place in sort order; -1 is null
    key: np.ndarray  # the row key
    content: np.ndarray  # a hash of the real row's features alone, which artificial rows inherit
    parent: np.ndarray  # the key of the real row that this is, or came from
    source: np.ndarray  # finds that row in the caller's table
    origin: np.ndarray  # int8: REAL, OVERSAMPLED or BROOD
    score: np.ndarray  # brood.score_column; NaN without one
    copies: np.ndarray  # how many equal rows this one stands for
    weight: np.ndarray | None = None  # --weight; an artificial row takes its parent's
    time: np.ndarray | None = None  # --time, in days since 1970 or in the column's own units
    group: np.ndarray | None = None  # a hash of --group, as a float; NaN for a row without a group
    parts: np.ndarray | None = None  # (n, split columns): 0 is train, 1 is valid and 2 is test
    record: np.ndarray | None = None  # a hash that tells equal rows apart, where they are different records
    costs: np.ndarray | None = None  # (n, 2): of a miss and of an alert
    kind: np.ndarray | None = None  # the class among many, where `label` only says whether it is the ordinary one
    fold: np.ndarray | None = None  # int8: which of an encoder's out-of-fold tables the row reads; -1 for none
    seed_weight: np.ndarray | None = None  # int64: an oversampler's seeds get new rows in proportion to it
    width: np.ndarray | None = None  # BROOD's `knn` width
    place: np.ndarray | None = None  # (n, 2): a BROOD sample's query, by its place in the order, and its direction

    @staticmethod
    def real(
        x: np.ndarray,
        label: np.ndarray,
        source: np.ndarray,
        levels: np.ndarray | None = None,
        level_hash: np.ndarray | int = 0,
    ) -> "Rows":
        """Builds real rows. `level_hash` (n,) stands for the categoricals' text in the hash of the content."""
        n = len(x)
        hashed = hash_values(x)
        key = row_key(x, label, hashed)
        return Rows(
            x,
            np.empty((n, 0), np.int32) if levels is None else levels,
            label.astype(np.int32),
            key,
            mix(level_hash, hashed),
            key,
            source,
            **{name: np.full(n, usual) for name, usual in _USUAL.items()},
        )

    @staticmethod
    def concat(blocks: Iterable["Rows"]) -> "Rows":
        """Joins blocks, and keeps the optional fields that all of them have."""
        blocks = list(blocks)
        if len(blocks) == 1:
            return blocks[0]
        names = set.intersection(*(set(rows._arrays()) for rows in blocks))
        return Rows(**{name: np.concatenate([getattr(rows, name) for rows in blocks]) for name in names})

    def _arrays(self) -> dict[str, np.ndarray]:
        return {name: array for name, array in vars(self).items() if array is not None}

    def __reduce__(self) -> tuple[object, ...]:
        """Leaves out the fields that hold only their usual value, since every cached byte is sent on every pass."""
        arrays = self._arrays()
        for name, usual in _USUAL.items():
            values = arrays[name]
            if values.dtype == usual.dtype and (np.isnan(values) if np.isnan(usual) else values == usual).all():
                del arrays[name]
        return _unpickled, (arrays,)

    def __len__(self) -> int:
        return len(self.label)

    def __getitem__(self, which: np.ndarray | slice) -> "Rows":
        if isinstance(which, slice):
            return Rows(**{name: array[which] for name, array in self._arrays().items()})
        if which.dtype == bool and which.all():
            return self
        which = np.flatnonzero(which) if which.dtype == bool else which
        return Rows(**{name: array.take(which, axis=0) for name, array in self._arrays().items()})

    @property
    def weights(self) -> np.ndarray:
        return np.ones(len(self)) if self.weight is None else self.weight

    @property
    def records(self) -> np.ndarray:
        """Returns a hash that is equal for the copies of one record, which must stay on one side of a split."""
        return self.content if self.record is None else self.record

    @property
    def groups(self) -> np.ndarray:
        """Returns a hash of each row's group. A row without a group forms one with the copies of its record."""
        if self.group is None:
            return self.records
        return np.where(np.isnan(self.group), self.records, np.nan_to_num(self.group).astype(np.int64))

    @property
    def class_numbers(self) -> np.ndarray:
        return self.label if self.kind is None else self.kind

    def lots(self) -> np.ndarray:
        """Returns a hash for drawing rows at random. It is equal only for rows that agree in every column."""
        return mix(self.identity(), self.source)

    def but(self, **changes: np.ndarray | None) -> "Rows":
        return replace(self, **changes)  # type: ignore[arg-type]

    def children(self, parents: np.ndarray, origin: int, x: np.ndarray, **changes: np.ndarray) -> "Rows":
        """Builds artificial rows with the features `x`, which inherit all else from the rows numbered `parents`."""
        n = len(parents)
        bare = self.but(x=self.x[:, :0], seed_weight=None, width=None, place=None)
        rows = bare[parents].but(x=x, origin=np.full(n, origin, np.int8), copies=np.ones(n, np.int64), **changes)
        return rows.but(key=row_key(x, rows.label))

    def identity(self) -> np.ndarray:
        """Returns a hash that tells apart rows with one key that differ in a categorical, score, weight or parent."""
        weight = [] if self.weight is None else [self.weight]
        return hash_values(np.column_stack([self.score, self.levels, *weight]), mix(self.key, self.content))

    def without_values(self) -> "Rows":
        """Drops the numeric features, so that the rows are light to send. The key and the identity stay."""
        return self.but(x=self.x[:, :0])

    def collapsed(self) -> "Rows":
        """Merges equal rows into one with their lowest source and fold, and sorts by key, then identity."""
        order = np.argsort(self.key)
        if np.diff(self.key[order]).all():
            return self[order]
        identity = self.identity()
        order = np.lexsort((identity, self.key))
        starts = np.flatnonzero(run_starts(self.key[order]) | run_starts(identity[order]))
        return self[order[starts]].but(
            copies=np.add.reduceat(self.copies[order], starts),
            source=np.minimum.reduceat(self.source[order], starts),
            fold=None if self.fold is None else np.minimum.reduceat(self.fold[order], starts),
        )


_USUAL: dict[str, np.number] = {"origin": np.int8(REAL), "score": np.float64(np.nan), "copies": np.int64(1)}


def _unpickled(arrays: dict[str, np.ndarray]) -> Rows:
    usual = {name: np.full(len(arrays["label"]), value) for name, value in _USUAL.items() if name not in arrays}
    return Rows(**arrays, **usual)


def in_large_blocks(blocks: Iterable[Rows], most: int) -> Iterator[Rows]:
    """Joins small blocks, to at most `most` rows. A block that is larger stays as it is."""
    return map(Rows.concat, in_piles(blocks, most))


def run_starts(values: np.ndarray) -> np.ndarray:
    """Flags each value that differs from the one before it along the last axis, and the first value."""
    starts = np.ones(values.shape, bool)
    starts[..., 1:] = values[..., 1:] != values[..., :-1]
    return starts


def distinct(values: np.ndarray) -> np.ndarray:
    """Returns the distinct integers in order. For many, sorting is far quicker than `np.unique`'s hash table."""
    ordered = np.sort(values, axis=None)
    return ordered[run_starts(ordered)]


def is_among(values: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    """Flags the values that the sorted array `ordered` holds."""
    if not len(ordered):
        return np.zeros(len(values), bool)
    return ordered.take(ordered.searchsorted(values), mode="clip") == values


def repeat_numbers(values: np.ndarray) -> np.ndarray:
    """Returns each value's place in its run of equal values, from 0, along the last axis."""
    places = np.arange(values.shape[-1])
    return places - np.maximum.accumulate(np.where(run_starts(values), places, 0), axis=-1)


def spread(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Repeats each position by its count. Returns the positions and the repeats' numbers, from 0."""
    positions = np.repeat(np.arange(len(counts)), counts)
    return positions, np.arange(len(positions)) - (np.cumsum(counts) - counts)[positions]
