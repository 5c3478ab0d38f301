"""The plan: which history columns are made, and how. A model stores it. It holds no entity and no event."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from brood_spark.core.records import Json
from brood_spark.history.clock import Clock
from brood_spark.history.columns import OF_LEVELS, OF_NUMBERS, Column, Duration
from brood_spark.history.values import Labels
from brood_spark.tables.times import NUMBER


@dataclass(frozen=True)
class Coverage:
    """The period of the training log, in ticks."""

    first: int
    start: int  # of the bulk of its rows, without a few strays
    as_of: int  # when its labels were fetched
    allowed_gap: int  # a longer time without rows means that rows are missing


@dataclass(frozen=True)
class HistoryPlan:
    clock: Clock
    columns: tuple[Column, ...]
    coverage: Coverage
    delay: Duration | None = None
    labels: Labels | None = None  # only with a delay
    label_column: str | None = None  # also without one, since a label is no part of a row's identity
    id: str | None = None
    missing: tuple[str, ...] = ()  # more words that mean missing, in lower case

    @property
    def names(self) -> list[str]:
        """The names of the added columns, all of which hold doubles."""
        return [column.name for column in self.columns]

    @property
    def sentences(self) -> dict[str, str]:
        """What each added column holds, by its name."""
        time = f"time, in the units of {self.clock.column}," if self.clock.reading == NUMBER else "seconds"
        return {column.name: column.sentence(self.delay, time) for column in self.columns}

    @property
    def entities(self) -> list[str]:
        return list(dict.fromkeys(column.entity for column in self.columns))

    @property
    def windows(self) -> list[Duration]:
        """The windows in use, shortest first."""
        return sorted({column.window for column in self.columns}, key=lambda window: window.ticks)

    @property
    def numbers(self) -> list[str]:
        return list(dict.fromkeys(column.other for column in self.columns if column.kind in OF_NUMBERS))

    @property
    def keys(self) -> list[str]:
        """The columns that are read as levels: the entities, and then the categoricals."""
        compared = [column.other for column in self.columns if column.kind in OF_LEVELS]
        return list(dict.fromkeys([*self.entities, *compared]))

    @property
    def label(self) -> str | None:
        """The label column, if an added column is made from it."""
        return self.labels.column if self.labels and any(column.needs_labels for column in self.columns) else None

    @property
    def inputs(self) -> list[str]:
        """The columns that every scored row needs. A history needs `label` as well."""
        return list(dict.fromkeys([self.clock.column, *self.keys, *self.numbers]))

    @property
    def delay_ticks(self) -> int:
        return self.delay.ticks if self.delay else 0

    @property
    def reach(self) -> int:
        """How far back any column looks, in ticks."""
        return max(map(self.reach_of, self.columns), default=0)

    def reach_of(self, column: Column) -> int:
        """Returns how far back a column looks, in ticks."""
        return column.window.ticks + (self.delay_ticks if column.needs_labels else 0)

    @property
    def full_from(self) -> dict[str, float]:
        """The time from which each column's window lies wholly in the training log, in the units of `moments_in`."""
        return {column.name: self.clock.moment(self.coverage.start + self.reach_of(column)) for column in self.columns}

    def only(self, names: Iterable[str]) -> "HistoryPlan":
        """Returns the plan with just the added columns among `names`. Their values do not change."""
        kept = set(names)
        return replace(self, columns=tuple(column for column in self.columns if column.name in kept))

    def stored(self) -> Json:
        """Returns the plan as plain JSON. Ticks are text, since many JSON readers round large whole numbers."""
        labels = self.labels
        return {
            "time": {"column": self.clock.column, "reading": self.clock.reading, "decimals": self.clock.decimals},
            "id": self.id,
            "label_column": self.label_column,
            "missing_words": list(self.missing),
            "label_delay": _stored_duration(self.delay) if self.delay else None,
            "label": {"column": labels.column, "positives": list(labels.positives), "negatives": list(labels.negatives)}
            if labels
            else None,
            "log": {
                "first": str(self.coverage.first),
                "start": str(self.coverage.start),
                "as_of": str(self.coverage.as_of),
                "allowed_gap": str(self.coverage.allowed_gap),
            },
            "columns": [
                {"kind": own.kind, "entity": own.entity, "window": _stored_duration(own.window), "of": own.other}
                for own in self.columns
            ],
        }

    @staticmethod
    def restored(stored: Json) -> "HistoryPlan":
        """Rebuilds a plan from what `stored` returned."""
        time = stored["time"]
        log = stored["log"]
        label = stored["label"]
        return HistoryPlan(
            clock=Clock(time["column"], time["reading"], time["decimals"]),
            columns=tuple(
                Column(own["kind"], own["entity"], _restored_duration(own["window"]), own["of"])
                for own in stored["columns"]
            ),
            coverage=Coverage(int(log["first"]), int(log["start"]), int(log["as_of"]), int(log["allowed_gap"])),
            delay=_restored_duration(stored["label_delay"]) if stored["label_delay"] else None,
            labels=Labels(label["column"], tuple(label["positives"]), tuple(label["negatives"])) if label else None,
            label_column=stored["label_column"],
            id=stored["id"],
            missing=tuple(stored["missing_words"]),
        )


def _stored_duration(duration: Duration) -> Json:
    return {"name": duration.name, "ticks": str(duration.ticks)}


def _restored_duration(stored: Json) -> Duration:
    return Duration(stored["name"], int(stored["ticks"]))
