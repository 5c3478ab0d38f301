"""Checks that a history holds the past that some rows need, and refuses it otherwise."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from brood_spark.errors import InputError
from brood_spark.history.plan import HistoryPlan
from brood_spark.history.timeline import Timeline
from brood_spark.tables.source import Source, column_of

_OR_ACCEPT = "To score anyway, use --set predict.accept_drift=true."


@dataclass(frozen=True)
class Period:
    """The times, in ticks, of the rows to score."""

    first: int
    last: int


def usable_history(plan: HistoryPlan, history: Source | None, accept_drift: bool) -> Source | None:
    """Refuses a history that is absent or lacks a column. With `accept_drift`, None stands for one without times."""
    if history is None:
        if accept_drift:
            return None
        raise InputError(
            f"This model uses the past of {' and '.join(map(repr, plan.entities))}, and was given no history. Pass "
            f"--history, with the {plan.clock.shown_duration(plan.reach)} of the log before these rows. {_OR_ACCEPT}"
        )
    if accept_drift:
        return history if plan.clock.column in history.names else None
    for name in filter(None, [*plan.inputs, plan.label]):
        if name not in history.names or name in history.lacking:
            where = f" in the file {history.lacking[name]}" if name in history.lacking else ""
            raise InputError(
                f"The history lacks the column {name!r}{where}, from which the model's columns are made. {_OR_ACCEPT}"
            )
    return history


def reachable(plan: HistoryPlan, batch: pa.Table, period: Period) -> pa.Table:
    """Keeps the rows of a history that a window can reach from the period, or that may be the period's own."""
    times = plan.clock.ticks(column_of(batch, plan.clock.column), "history")
    is_near = (times >= period.first - plan.reach) & (times <= period.last)
    return batch if is_near.all() else batch.filter(is_near)


def refuse_missing_past(plan: HistoryPlan, whole: Timeline, earlier: Timeline, first: int) -> None:
    """Refuses a history that starts too late for a row at the time `first`, ends long before it, or has a hole.

    `whole` holds all the history's times, and `earlier` those within reach before `first`. No history needs to
    start before the training log did.
    """
    clock = plan.clock
    allowed = plan.coverage.allowed_gap
    needed = first - plan.reach
    if first >= plan.coverage.first - allowed:
        needed = max(needed, plan.coverage.start)
    if not whole.rows:
        raise InputError(f"The history has no rows from {clock.shown(min(needed, first))} on. {_OR_ACCEPT}")
    if first <= needed:
        return
    start = earlier.first if earlier.rows else first
    end = earlier.last if earlier.rows else min(needed, whole.last)
    if first - end > allowed and (earlier.rows or whole.first < needed):
        raise InputError(
            f"The history is stale: it has no rows between {clock.shown(end)} and {clock.shown(first)}, where the rows "
            f"to score begin. Training saw no gap near that long. Add the rows in between. {_OR_ACCEPT}"
        )
    if start - needed > allowed:
        raise InputError(
            f"The history starts too late: the model's windows reach back to {clock.shown(needed)}, and it has no "
            f"rows from then until {clock.shown(start if earlier.rows else whole.first)}. Add them. {_OR_ACCEPT}"
        )
    holes = np.where(earlier.lasts[:-1] >= needed, earlier.gaps, 0)
    if holes.max(initial=0) > max(allowed, plan.reach // 4):
        cell = int(np.argmax(holes))
        raise InputError(
            f"The history has no rows between {clock.shown(int(earlier.lasts[cell]))} and "
            f"{clock.shown(int(earlier.firsts[cell + 1]))}, which the model's windows cover. Add them. {_OR_ACCEPT}"
        )
