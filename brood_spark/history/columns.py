"""The kinds of history column: their names, their meaning in words, and which are made by default."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Kind(NamedTuple):
    name: str  # a pattern of the entity E, the window W and the other column X
    sentence: str  # the same, with `past` for the rows that count, and `time` for the unit of a duration
    needs_labels: bool = False


KINDS = {
    "count": Kind("{E}_count_{W}", "The number of {past}."),
    "mean": Kind("{E}_mean_{X}_{W}", "The mean {X} of the {past}."),
    "over_mean": Kind("{X}_over_{E}_mean_{W}", "This row's {X}, divided by the mean {X} of the {past}."),
    "max": Kind("{E}_max_{X}_{W}", "The largest {X} of the {past}."),
    "since_last": Kind("{E}_seconds_since_last", "The {time} since the latest of the {past}."),
    "since_first": Kind("{E}_seconds_since_first", "The {time} since the earliest of the {past}."),
    "same": Kind("{E}_same_{X}_{W}", "The number of {past} that also have this row's {X}."),
    "distinct": Kind("{E}_distinct_{X}_{W}", "The number of different values of {X} among the {past}."),
    "positives": Kind("{E}_positives_{W}", "The number of positives among the {past}.", True),
    "positive_share": Kind("{E}_positive_share_{W}", "The share of positives among the {past}.", True),
    "since_last_positive": Kind(
        "{E}_seconds_since_last_positive", "The {time} since the latest positive among the {past}.", True
    ),
    "since_first_positive": Kind(
        "{E}_seconds_since_first_positive", "The {time} since the earliest positive among the {past}.", True
    ),
    "since_last_negative": Kind(
        "{E}_seconds_since_last_negative", "The {time} since the latest negative among the {past}.", True
    ),
    "positive_streak": Kind(
        "{E}_positive_streak_{W}", "The number of positives after the latest negative among the {past}.", True
    ),
}
OF_NUMBERS = ("mean", "over_mean", "max")
OF_LEVELS = ("same", "distinct")
_LABELS_IN_LONGEST = ("since_last_positive", "since_first_positive", "since_last_negative", "positive_streak")


class Duration(NamedTuple):
    name: str  # as the user wrote it, such as 7d
    ticks: int


@dataclass(frozen=True)
class Column:
    kind: str  # a key of KINDS
    entity: str
    window: Duration
    other: str = ""  # the number, or the column whose values are compared

    @property
    def name(self) -> str:
        return KINDS[self.kind].name.format(E=self.entity, W=self.window.name, X=self.other)

    @property
    def needs_labels(self) -> bool:
        return KINDS[self.kind].needs_labels

    def sentence(self, delay: Duration | None, time: str) -> str:
        """Says what the column holds. `time` names the unit of a duration."""
        past = f"rows of the same {self.entity} in the {self.window.name} before this row"
        if self.needs_labels and delay:
            period = f"the {self.window.name} that ended {delay.name} before this row"
            past = f"labelled rows of the same {self.entity} in {period}"
        return KINDS[self.kind].sentence.format(X=self.other, past=past, time=time)


def default_columns(
    entities: Sequence[str],
    windows: Sequence[Duration],
    numbers: Sequence[str],
    categoricals: Sequence[str],
    with_labels: bool,
) -> Iterator[Column]:
    """Yields the columns of each entity in turn. `windows` are in ascending order."""
    for entity in entities:
        longest = windows[-1]
        for window in windows:
            yield Column("count", entity, window)
            for number in numbers:
                yield Column("mean", entity, window, number)
                yield Column("over_mean", entity, window, number)
            yield from (Column("max", entity, window, number) for number in numbers[:1])
        yield Column("since_last", entity, longest)
        yield Column("since_first", entity, longest)
        for other in dict.fromkeys([*entities, *categoricals]):
            if other != entity:
                yield from (Column(kind, entity, longest, other) for kind in OF_LEVELS)
        if with_labels:
            for window in windows:
                yield Column("positives", entity, window)
                yield Column("positive_share", entity, window)
            yield from (Column(kind, entity, longest) for kind in _LABELS_IN_LONGEST)
