"""Rechecks BROOD's samples against the real rows.

Every sample must be a candidate of some query. For a sample of the queries, brute force then decides
which candidates should be there, and those must be exactly the ones that are.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.hashing import mix
from brood_spark.core.rows import Rows, block_rows, row_key
from brood_spark.core.settings import Settings
from brood_spark.core.threads import slices
from brood_spark.sampling import brute_force
from brood_spark.sampling.audit.surroundings import Audit
from brood_spark.sampling.brood import budget_for, planned
from brood_spark.sampling.brute_force import DOUBT, EPS, Balls, least_distances
from brood_spark.sampling.candidates import Queries, Rules
from brood_spark.sampling.cells import Cell
from brood_spark.sampling.facts import BroodFacts
from brood_spark.sampling.order import FIRST
from brood_spark.sampling.table import Table
from brood_spark.sampling.waves import Ranked, Waves

JOINED_ROWS = 500_000
CHECKED_WIDTHS, LARGEST_CHECKED_K = 3, 1000


class _Placed(NamedTuple):
    """Samples, with the widths and positions of their queries."""

    balls: Balls
    label: np.ndarray
    key: np.ndarray
    position: np.ndarray
    strays: int  # samples that are no query's candidate


def audit_brood(table: Table, samples: Blocks[Rows], settings: Settings, facts: BroodFacts, wanted: int) -> Audit:
    """Rechecks BROOD's samples by brute force for about `wanted` queries, and counts the faults.

    `facts` are the report's. A bad output raises no error.
    """
    rules, waves, _ = planned(table, settings)
    chosen, last = _choose(waves, rules, facts.queries, wanted)
    full = facts.samples == budget_for(table, settings.brood)
    faults = {"queries left out": 0 if full else waves.used - facts.queries}
    if chosen is None:
        return Audit(0, faults)
    by_label = not settings.brood.local_labels
    placed = _place(waves.ranked, samples, rules, table, last, by_label, facts.candidates).keep()
    m = len(chosen)
    j, d = rules.directions.shape
    widths = rules.widths.vectors(chosen.scales, chosen.label)
    candidates = chosen.points[:, None] + (rules.r * widths)[:, None] * rules.directions
    classes = len(table.classes)
    limit = rules.r - EPS
    gap = rules.dist_ood - EPS

    def against_rows(cell: Cell) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows = cell.rows
        local = np.zeros((m, classes), np.int64)
        keys = np.zeros((m, j), np.int64)
        balls = Balls.of(cell.space.standardise(rows.x), rules.widths.vectors(rules.widths.scales(rows), rows.label))
        least = np.stack([least_distances(q, c, balls, limit) for q, c in zip(chosen.points, candidates, strict=True)])
        if not by_label:
            by_class = (rows.label[:, None] == np.arange(classes)) * rows.copies[:, None]
            local = np.stack(
                [
                    brute_force.local_counts(point, width, balls.points, by_class)
                    for point, width in zip(chosen.points, widths, strict=True)
                ]
            )
        for i in np.flatnonzero(chosen.cell == cell.index):
            x = cell.space.restore(candidates[i].reshape(j, d), rows.x[[chosen.row[i]] * j])
            keys[i] = row_key(x, np.full(j, chosen.label[i] * by_label))
        return least, local, keys

    clearance, local, keys = waves.cells.map(against_rows).reduce(
        lambda a, b: (np.minimum(a[0], b[0]), a[1] + b[1], a[2] + b[2])
    )
    labels = chosen.label if by_label else (local / np.maximum(table.survey.counts, 1)).argmax(axis=1)

    def against_samples(samples: _Placed) -> tuple[np.ndarray, np.ndarray, int]:
        least = np.full((m, j), np.inf)
        present = np.zeros((m, j), np.int64)
        for i, position in enumerate(chosen.position):
            alike = samples.label == labels[i]
            earlier = Balls(*(array[alike & (samples.position < position)] for array in samples.balls))
            least[i] = least_distances(chosen.points[i], candidates[i], earlier, gap, widths[i])
            present[i] = (keys[i, :, None] == samples.key[alike & ((samples.position == position) | (gap <= 0))]).sum(
                axis=1
            )
        return least, present, samples.strays

    spacing, present, strays = placed.map(against_samples).reduce(
        lambda a, b: (np.minimum(a[0], b[0]), a[1] + b[1], a[2] + b[2])
    )
    due = chosen.live & (clearance > limit + DOUBT) & (spacing > gap + DOUBT)
    due[(chosen.position == last) & full] = False  # the budget may end within this query
    faults |= {
        "samples that are no query's candidate": strays,
        "samples too close to a real row": int(((present > 0) & (clearance < limit - DOUBT)).sum()),
        "samples too close to an earlier sample": int(((present > 0) & (spacing < gap - DOUBT)).sum()),
        "samples repeated": int((present > 1).sum()) if gap > 0 and d > 1 else 0,
        "samples missing": int((due & (present == 0)).sum()),
    }
    if rules.widths.k and rules.widths.k <= LARGEST_CHECKED_K and not facts.width_error:
        faults["wrong knn widths"] = _wrong_widths(waves.cells, chosen[:CHECKED_WIDTHS], rules.widths.k)
    return Audit(m, faults, int(chosen.live.sum()))


def _choose(waves: Waves, rules: Rules, used: int, wanted: int) -> tuple[Queries | None, bytes]:
    """Picks the queries to recheck, and returns them with the position of the last query used.

    They come from the `used` first queries: the very first, which yield most, and a hashed sample.
    """
    chosen = None
    waves.left = min(used, waves.used)
    while waves.left:
        wave = waves.next(np.inf, rules, lambda cell, queries: queries.live)
        pool = wave if chosen is None else Queries.concat([chosen, wave])
        hashes = mix(pool.cell, pool.row)
        hashes[: wanted // 4] = np.iinfo(np.int64).min
        chosen = pool[np.sort(np.argsort(hashes)[:wanted])]
    return chosen, waves.after if chosen else FIRST


def _place(
    ranked: Blocks[Ranked],
    samples: Blocks[Rows],
    rules: Rules,
    table: Table,
    last: bytes,
    by_label: bool,
    candidates: int,
) -> Blocks[_Placed]:
    """Joins the samples to the candidates of all used queries, by a hash of their values."""
    parts = candidates // JOINED_ROWS + 1
    space = table.space

    def dealt(rank: int, key: np.ndarray, *arrays: np.ndarray) -> Iterator[tuple[int, int, Any]]:
        for part in np.unique(key % parts).tolist():
            yield part, rank, (rank, *(array[key % parts == part] for array in (key, *arrays)))

    def offered(home: Ranked) -> Iterator[tuple[int, int, Any]]:
        due = np.flatnonzero(home.positions <= last)
        for part in slices(len(due), block_rows(len(space.fill)) // len(rules.directions) + 1):
            queries = rules.queries(home.cell, home.rows[due[part]], home.positions[due[part]])
            points, owner, _ = rules.candidates(queries, queries.live)
            x = space.restore(points, home.cell.rows.x[queries.row[owner]])
            queries = replace(queries, points=queries.points[:, :0])[owner]
            yield from dealt(0, row_key(x, queries.label * by_label), queries.position, queries.scales, queries.label)

    def stored(rows: Rows) -> Iterator[tuple[int, int, Any]]:
        return dealt(1, row_key(rows.x, rows.label * by_label), rows.x, rows.label)

    def join(part: int, pieces: Iterator[Any]) -> list[_Placed]:
        sides: list[list[Any]] = [[], [(np.empty(0, np.int64), np.empty((0, len(space.fill))), np.empty(0, np.int32))]]
        sides[0].append((np.zeros(1, np.int64), np.array([FIRST]), np.ones(1), np.zeros(1, np.int32)))
        for rank, *arrays in pieces:
            sides[rank].append(arrays)
        (keys, positions, scales, labels), (key, x, label) = (
            map(np.concatenate, zip(*side, strict=True)) for side in sides
        )
        order = np.lexsort((positions, keys))  # a point that several queries share is the first one's
        match = order[np.minimum(np.searchsorted(keys[order], key), len(keys) - 1)]
        matched = keys[match] == key
        match = match[matched]
        balls = Balls.of(space.standardise(x[matched]), rules.widths.vectors(scales[match], labels[match]))
        return [_Placed(balls, label[matched], key[matched], positions[match], int((~matched).sum()))]

    anchor = ranked.flat_map(
        lambda home: [
            (0, 1, (1, *(array[:0] for array in (home.cell.rows.key, home.cell.rows.x, home.cell.rows.label))))
        ]
    )
    return ranked.flat_map(offered).union(samples.flat_map(stored)).union(anchor).shuffle(parts, join)


def _wrong_widths(cells: Blocks[Cell], queries: Queries, k: int) -> int:
    def kth(points: np.ndarray) -> np.ndarray:
        def smallest(cell: Cell) -> np.ndarray:
            return brute_force.smallest_distances(points, cell.space.standardise(cell.rows.x), cell.rows.copies, k + 1)

        return cells.map(smallest).reduce(lambda a, b: np.sort(np.hstack([a, b]))[:, : k + 1])[:, k]

    radii = kth(queries.points)

    def around(cell: Cell) -> np.ndarray:
        """Returns (query, copies, point) for each of the cell's rows within a query's k-th neighbour distance."""
        points = cell.space.standardise(cell.rows.x)
        inside = [
            np.linalg.norm(points - query, axis=1) <= a * (1 + 1e-9)
            for query, a in zip(queries.points, radii, strict=True)
        ]
        owner, row = np.nonzero(inside)
        return np.column_stack([owner, cell.rows.copies[row], points[row]])

    near = np.vstack(cells.map(around).collect())
    owner = near[:, 0].astype(int)
    copies = near[:, 1]
    points, which = np.unique(near[:, 2:], axis=0, return_inverse=True)
    means = (np.bincount(owner, copies * kth(points)[which.ravel()]) - radii) / (np.bincount(owner, copies) - 1)
    return int((~np.isclose(np.where(means > 1e-12 * radii, means, EPS**0.5), queries.scales, rtol=1e-6, atol=0)).sum())
