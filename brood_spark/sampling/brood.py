"""BROOD over cells, with the sequential algorithm's result (docs/brood.md has the definition)."""

import math
import time
from collections import Counter
from dataclasses import replace

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.progress import log, time_left
from brood_spark.core.rows import spread
from brood_spark.core.settings import Brood, Settings
from brood_spark.errors import InputError
from brood_spark.sampling.candidates import HELD_VALUES, Kept, Queries, Rules
from brood_spark.sampling.cells import Cell, Cells, default_cell_rows, unshuffled_cells
from brood_spark.sampling.cost import announce_cost
from brood_spark.sampling.directions import default_spacing, directions_for
from brood_spark.sampling.facts import BroodFacts, WidthError
from brood_spark.sampling.made import Made
from brood_spark.sampling.order import Order
from brood_spark.sampling.reconciliation import Reconciliation
from brood_spark.sampling.table import Table
from brood_spark.sampling.waves import Waves
from brood_spark.sampling.widths import Widths, with_knn_widths, with_sampled_widths

SMALLEST_WAVE = 8192  # every wave indexes every cell, so fewer queries than this save nothing


def rules_for(table: Table, settings: Brood, seed: int) -> Rules:
    if not table.space.d:
        raise InputError(
            "BROOD needs a numeric feature that varies, and there is none. "
            "With categoricals, --set features.encoding=woe gives it some."
        )
    r = settings.dist_id_ood or (1.5 if settings.width == "knn" else 4.0)
    directions = directions_for(settings, table.space.d, seed)
    dist_ood = default_spacing(r, directions) if settings.dist_ood is None else settings.dist_ood
    return Rules(r, dist_ood, directions, Widths.of(settings, table.space, table.survey.counts))


def budget_for(table: Table, settings: Brood) -> int:
    return max(50_000, table.survey.size) if settings.max_samples is None else settings.max_samples


def planned(table: Table, settings: Settings, at_home: bool = True) -> tuple[Rules, Waves, WidthError | None]:
    """Runs BROOD's steps 1 to 4, and returns its rules, its queries in waves and the error of approximate widths.

    That error is relative. `at_home` keeps queries in the table's cells.
    """
    rules = rules_for(table, settings.brood, settings.seed)
    order = Order.of(table, settings.brood, settings.seed)
    announce_cost(table, rules, order, settings.brood)
    one_visit = not at_home and _one_visit_will_do(table, rules, order, settings.brood)
    if one_visit and (most := _unshuffled_rows(table, settings)):
        blocks = unshuffled_cells(table.rows, table.space, most)
        count = math.ceil(table.survey.size / most)  # or more, since each task's last cell is part full
        width_error = None
    else:
        cells, width_error = _cells_with_widths(table, rules.widths, settings)
        blocks = cells.blocks
        count = cells.count
    waves = Waves(blocks, count, order, _cells_of_queries(table, order) if one_visit and count > 1 else None)
    return (
        replace(rules, longest_offset=_longest_offset(waves, rules) if settings.brood.equal_spacing else None),
        waves,
        width_error,
    )


def _first_wave(rules: Rules, budget: int) -> float:
    """Returns the number of queries in the first wave."""
    return min(max(SMALLEST_WAVE, 2 * budget / len(rules.directions)), rules.most_queries)


def _one_visit_will_do(table: Table, rules: Rules, order: Order, settings: Brood) -> bool:
    """Tells whether all queries can be tested against the cells in one pass, and need nothing from them before."""
    most = min(_first_wave(rules, budget_for(table, settings)), HELD_VALUES / rules.directions.size)
    return order.total <= most and rules.widths.k is None and not settings.local_labels


def _unshuffled_rows(table: Table, settings: Settings) -> int | None:
    """Returns the most rows in a cell if cells are better cut without a shuffle, and otherwise None.

    That is so if each task reads whole cells' worth, since one pass then does not repay a shuffle.
    """
    rows = table.rows
    size = table.survey.size
    most = default_cell_rows(rows, table.space, size)
    large_tasks = rows.task_count is not None and rows.slots <= rows.task_count <= 2 * size / most
    return most if large_tasks and size > most and not settings.engine.cell_rows else None


def _cells_of_queries(table: Table, order: Order) -> Blocks[Cell]:
    """Gathers the queries in cells of their own, numbered below 0 to differ from every cell of the table."""
    queries = table.rows.flat_map(lambda rows: [rows[places]] if len(places := order.queries(rows)) else [])
    return Cells.of(queries, table.space, order.total, None).blocks.map(lambda cell: replace(cell, index=~cell.index))


def _cells_with_widths(table: Table, widths: Widths, settings: Settings) -> tuple[Cells, WidthError | None]:
    survey = table.survey
    space = table.space
    size = settings.brood.knn_sample
    cells = Cells.of(table.rows, space, survey.size, settings.engine.cell_rows, survey.distinct)
    if widths.k is None:
        return cells, None
    if size is None or size >= survey.size:
        return with_knn_widths(cells, space, widths.k), None
    return with_sampled_widths(cells.holding(cells.blocks), space, widths.k, survey.size, size)


def brood(table: Table, settings: Settings) -> Made:
    budget = budget_for(table, settings.brood)
    rules, waves, width_error = planned(table, settings, at_home=False)
    none = np.empty(0, np.int32)
    kept = Kept(none, none, none, np.empty((0, len(rules.directions)), bool))
    tally: Counter[str] = Counter()
    size = _first_wave(rules, budget)
    reconciliation = Reconciliation(waves, rules)
    started = time.monotonic()
    while waves.left and tally["samples"] < budget:
        wave = waves.next(size, rules, rules.cleared)
        if settings.brood.local_labels:
            wave = replace(wave, sample_label=_local_labels(waves.cells, rules, wave, table.survey.counts))
        if waves.count > 1:
            wave = replace(wave, live=_meet_all_cells(waves.cells, rules, wave))
        samples_before = tally["samples"]
        for part in wave.pieces():
            piece = wave[part]
            spaced = replace(piece, live=reconciliation.spaced(piece, kept))
            new, counts = _within_budget(rules, spaced, piece.live, budget - tally["samples"])
            kept = Kept.concat([kept, new])
            tally.update(counts)
            if tally["samples"] == budget:
                break
        needed = 1.3 * (budget - tally["samples"]) / max(tally["samples"] - samples_before, 1)
        size = max(SMALLEST_WAVE, len(wave) * min(needed, 8))
        if waves.left and tally["samples"] < budget:
            share = max(tally["samples"] / budget, 1 - waves.left / waves.used)
            log.info("BROOD: %s samples so far, %s", f"{tally['samples']:,}", time_left(started, share, 1))

    notes = []
    if settings.brood.equal_spacing and tally["candidates"] < 0.1 * tally["queries"] * len(rules.directions):
        notes.append(f"In {table.space.d} dimensions, equal_spacing left under a tenth of the directions.")
    if budget and not tally["samples"]:
        notes.append("No candidate survived, so BROOD added nothing. Try brood.query = all.")
    facts = BroodFacts(
        queries=tally["queries"],
        candidates=tally["candidates"],
        after_clearance=tally["after_clearance"],
        samples=tally["samples"],
        budget=budget,
        dist_id_ood=rules.r,
        dist_ood=rules.dist_ood,
        k=rules.widths.k,
        width_error=width_error,
        cells=waves.count,
        directions=rules.directions.tolist(),
    )
    return Made(waves.homes.flat_map(lambda cell: rules.samples(cell, kept)), facts.samples, facts, notes)


def _longest_offset(waves: Waves, rules: Rules) -> float:
    longest = 0.0
    while waves.left:
        wave = waves.next(np.inf, rules, lambda cell, queries: queries.live[:, :0])
        longest = max(longest, float(rules.offsets(wave.scales, wave.label).max()))
    waves.rewind()
    return longest


def _local_labels(cells: Blocks[Cell], rules: Rules, wave: Queries, counts: np.ndarray) -> np.ndarray:
    local = cells.map(lambda cell: rules.local_counts(cell, wave, len(counts))).reduce(np.add)
    return (local / np.maximum(counts, 1)).argmax(axis=1).astype(np.int32)


def _meet_all_cells(cells: Blocks[Cell], rules: Rules, wave: Queries) -> np.ndarray:
    """Flags the candidates (m, j) that keep their distance from the rows of every cell."""
    alive = wave.live.any(axis=1)
    visitors = wave[alive]
    cleared = np.zeros_like(wave.live)

    def meet(cell: Cell) -> np.ndarray:
        live = visitors.live.copy()
        foreign = visitors.cell != cell.index
        live[foreign] = rules.cleared(cell, visitors[foreign])
        return live

    if len(visitors):
        cleared[alive] = cells.map(meet).reduce(np.logical_and)
    return cleared


def _within_budget(rules: Rules, wave: Queries, cleared: np.ndarray, room: int) -> tuple[Kept, dict[str, int]]:
    """Returns the first `room` samples, and the counts up to the last query that is needed for them."""
    # With any spacing at all, a query's samples block those of its copies.
    repeats = np.ones_like(wave.copies) if rules.gap > 0 else wave.copies
    yields = wave.live.sum(axis=1) * repeats
    needed = np.cumsum(yields) - yields < room
    wave = wave[needed]
    cleared = cleared[needed]
    kept = wave[spread(np.where(yields > 0, np.minimum(repeats, room), 0)[needed])[0]]
    live = kept.live & (np.cumsum(kept.live).reshape(kept.live.shape) <= room)
    return replace(kept, live=live).kept(), {
        "queries": int(wave.copies.sum()),
        "candidates": int(wave.copies @ rules.offered(wave.scales, wave.label).sum(axis=1)),
        "after_clearance": int(wave.copies @ cleared.sum(axis=1)),
        "samples": int(live.sum()),
    }
