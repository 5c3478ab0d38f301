"""A rough forecast of BROOD's search time, from timed searches in a sample."""

import logging
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from brood_spark.core.progress import duration, log
from brood_spark.core.settings import Brood
from brood_spark.geometry.neighbours import nearest
from brood_spark.sampling.candidates import Rules
from brood_spark.sampling.cells import Cell
from brood_spark.sampling.order import Order
from brood_spark.sampling.table import Table

WORTH_A_FORECAST = 100_000  # rows
PROBES = 256


def announce_cost(table: Table, rules: Rules, order: Order, settings: Brood) -> None:
    n = table.survey.size
    drawn = table.survey.distinct
    k = rules.widths.k
    if n < WORTH_A_FORECAST or len(drawn) < 4 * PROBES or not log.isEnabledFor(logging.INFO):
        return
    large = Cell(0, drawn.collapsed(), table.space)
    points = large.site_points()[:PROBES]
    if k is not None:
        few = min(k, PROBES // 2)
        distances = np.sqrt(nearest(large.tree, large.site_copies, points, few + 1)[0][:, 0])
        drawn = drawn.but(width=np.full(len(drawn), max(np.median(distances), 1e-3)))
    small, large = (Cell(0, part.collapsed(), table.space) for part in (drawn[: len(drawn) // 4], drawn))
    queries = rules.queries(large, np.arange(PROBES), np.arange(PROBES))

    def seconds(search: Callable[[Cell], Any], rows: int) -> float:
        """Estimates one query's seconds among `rows` rows, if time grows as from the small cell to the large."""
        times = [min(_timed(search, cell) for _ in range(2)) / PROBES for cell in (small, large)]
        growth = min(max(math.log(times[1] / times[0], 4), 0.1), 1.0)
        return times[1] * (rows / len(drawn)) ** growth / table.rows.slots

    clearance = order.used * seconds(lambda cell: rules.cleared(cell, queries), n)
    log.info(
        "Estimate: searching %s rows for %s queries takes roughly %s", f"{n:,}", f"{order.used:,}", duration(clearance)
    )
    if k is not None:
        searched = min(settings.knn_sample or n, n)
        each = seconds(lambda cell: nearest(cell.tree, cell.site_copies, points, few + 1), searched)
        log.info(
            "Estimate: knn widths take roughly %s more. Exact ones need every row's neighbours, which is "
            "quadratic in many dimensions; brood.knn_sample approximates them",
            duration(n * each * (2 * k / few if searched == n else 1)),
        )


def _timed(search: Callable[[Cell], Any], cell: Cell) -> float:
    started = time.perf_counter()
    search(cell)
    return time.perf_counter() - started
