"""BROOD's candidates, and what one cell can say about them (steps 5 to 7)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from brood_spark.core.rows import BROOD, Rows, block_rows
from brood_spark.core.threads import slices
from brood_spark.geometry.clearance import clear
from brood_spark.geometry.neighbours import within
from brood_spark.geometry.spacing import Samples, blocked_by, settle
from brood_spark.geometry.tree import Tree, build
from brood_spark.sampling.cells import Cell
from brood_spark.sampling.widths import Widths

EPS = 1e-5
HELD_VALUES = 1 << 24  # the most coordinates of candidates that exist at once


@dataclass(frozen=True)
class _Columns:
    """Arrays of one length."""

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def __getitem__(self, which: Any) -> Self:
        return type(self)(*(getattr(self, field.name)[which] for field in fields(self)))

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


@dataclass(frozen=True)
class Kept(_Columns):
    """Queries that have samples, in order. This is all that the driver remembers of them."""

    cell: np.ndarray
    row: np.ndarray  # within the cell
    sample_label: np.ndarray
    live: np.ndarray  # (m, directions)


@dataclass(frozen=True)
class Queries(Kept):
    label: np.ndarray
    points: np.ndarray  # (m, d)
    scales: np.ndarray
    copies: np.ndarray
    position: np.ndarray

    def kept(self) -> Kept:
        return Kept(self.cell, self.row, self.sample_label, self.live)[self.live.any(axis=1)]

    def pieces(self) -> Iterator[slice]:
        """Yields runs of queries whose live candidates are few enough to exist at once."""
        ends = np.cumsum(self.live.sum(axis=1)) * self.points.shape[1]
        start = 0
        while start < len(self):
            room = HELD_VALUES + (ends[start - 1] if start else 0)
            stop = max(int(np.searchsorted(ends, room, side="right")), start + 1)
            yield slice(start, stop)
            start = stop


@dataclass(frozen=True)
class Rules:
    r: float
    dist_ood: float
    directions: np.ndarray  # (j, d)
    widths: Widths
    longest_offset: float | None = None  # ρ_max, under `equal_spacing`

    @property
    def gap(self) -> float:
        return self.dist_ood - EPS

    @property
    def most_queries(self) -> int:
        """Returns how many queries may be sent together. Each is one point, with a flag for every direction."""
        return max(HELD_VALUES // max(self.directions.shape), 1)

    def queries(self, cell: Cell, row: np.ndarray, position: np.ndarray) -> Queries:
        """Builds queries from the cell's rows numbered `row`, with every direction that they may use."""
        rows = cell.rows[row]
        scales = self.widths.scales(rows)
        points = cell.space.standardise(rows.x)
        home = np.full(len(row), cell.index)
        live = self.offered(scales, rows.label)
        return Queries(home, row, rows.label, live, rows.label, points, scales, rows.copies, position)

    def offsets(self, scales: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Returns ρ, the mean length of each query's offsets."""
        lengths = np.sqrt(self.widths.shapes**2 @ self.directions.T**2).mean(axis=1)
        return self.r * scales * lengths[self.widths.groups(labels)]

    def offered(self, scales: np.ndarray, labels: np.ndarray) -> np.ndarray:
        count, d = self.directions.shape
        if self.longest_offset is None:
            return np.ones((len(scales), count), bool)
        shares = np.exp((d - 1) * (np.log(self.offsets(scales, labels)) - np.log(self.longest_offset)))
        return np.arange(count) < np.floor(count * shares + 1e-9)[:, None]

    def candidates(self, queries: Queries, live: np.ndarray) -> Samples:
        """Computes the candidate c = x_q + r · w_q ⊙ v_j for each live (q, j), in that order."""
        owner, direction = np.nonzero(live)
        widths = self.widths.vectors(queries.scales, queries.label)
        points = (self.r * widths)[owner]
        points *= self.directions[direction]
        points += queries.points[owner]
        return Samples(points, owner, widths)

    def cleared(self, cell: Cell, queries: Queries) -> np.ndarray:
        """Returns `queries.live` without the candidates that the cell's rows cover."""
        live = queries.live.copy()
        shapes = self.widths.shapes
        site_groups = self.widths.groups(cell.rows.label[cell.sites])
        radii = (self.r - EPS) * self.widths.scales(cell.rows)[cell.sites]
        for group in np.unique(site_groups) if live.any() else ():
            members = site_groups == group
            tree = self._tree(cell, group, members)
            for query_group, ids in self._by_group(queries, live.any(axis=1)):
                directions = self.directions * (shapes[query_group] / shapes[group])
                points = queries.points[ids] / shapes[group]
                lengths = self.r * queries.scales[ids]
                live[ids] = clear(tree, radii[members], points, lengths, directions, live[ids])
        return live

    def local_counts(self, cell: Cell, queries: Queries, classes: int) -> np.ndarray:
        """Counts, by class, the cell's rows within one width of each query: (m, classes)."""
        counts = np.zeros((len(queries), classes), np.int64)
        labels = cell.rows.label[cell.sites]
        for query_group, ids in self._by_group(queries, queries.live.any(axis=1)):
            points = queries.points[ids] / self.widths.shapes[query_group]
            radii = (1 + EPS) * queries.scales[ids]
            tree = self._tree(cell, query_group, slice(None))
            nothing = np.zeros(len(labels))
            counts[ids] = within(tree, cell.site_copies, labels, nothing, points, radii, classes)[:, :classes]
        return counts

    def unblocked(self, kept: Queries, queries: Queries) -> np.ndarray:
        """Returns `queries.live` without the candidates that conflict with the samples of the `kept` queries."""
        live = queries.live.copy()
        for part in kept.pieces():
            earlier = kept[part]
            for label in np.intersect1d(earlier.sample_label, queries.sample_label):
                tested = live & (queries.sample_label == label)[:, None]
                if tested.any():
                    held = self.candidates(earlier, earlier.live & (earlier.sample_label == label)[:, None])
                    live[tested] = ~blocked_by(held, self.candidates(queries, tested), self.gap)
        return live

    def settled(self, queries: Queries) -> np.ndarray:
        """Runs the spacing pass among these queries, which are in order, and flags the candidates that stay."""
        live = queries.live.copy()
        for label in np.unique(queries.sample_label[live.any(axis=1)]):
            alike = live & (queries.sample_label == label)[:, None]
            live[alike] = settle(self.candidates(queries, alike), self.gap)
        return live

    def samples(self, cell: Cell, kept: Kept) -> Iterator[Rows]:
        """Yields the samples of this cell's kept queries."""
        size = block_rows(cell.rows.x.shape[1]) // len(self.directions) + 1
        for places, queries in self._kept_in(cell, kept, size):
            owner, direction = np.nonzero(queries.live)
            parents = queries.row[owner]
            x = cell.space.restore(self.candidates(queries, queries.live).points, cell.rows.x[parents])
            place = np.column_stack([places[owner], direction])
            yield cell.rows.children(parents, BROOD, x, label=queries.sample_label[owner], place=place)

    def _kept_in(self, cell: Cell, kept: Kept, size: int) -> Iterator[tuple[np.ndarray, Queries]]:
        places = np.flatnonzero(kept.cell == cell.index)
        for part in slices(len(places), size):
            batch = kept[places[part]]
            queries = self.queries(cell, batch.row, places[part])
            yield places[part], replace(queries, live=batch.live, sample_label=batch.sample_label)

    def _tree(self, cell: Cell, group: int, members: Any) -> Tree:
        """Returns a k-d tree of the cell's sites that `members` selects, in units of the group's width shape."""
        shapes = self.widths.shapes
        return cell.tree if len(shapes) == 1 else build(cell.site_points()[members] / shapes[group])

    def _by_group(self, queries: Queries, wanted: Any) -> list[tuple[int, np.ndarray]]:
        groups = self.widths.groups(queries.label)
        return [(group, np.flatnonzero(wanted & (groups == group))) for group in np.unique(groups[wanted])]
