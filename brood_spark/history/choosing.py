"""Chooses the plan for a log, and refuses bad settings before the heavy work."""

from collections.abc import Sequence
from decimal import Decimal

import pyarrow as pa

from brood_spark.core.labels import positive_classes
from brood_spark.core.settings import Settings
from brood_spark.errors import InputError
from brood_spark.history.candidates import feature_candidates
from brood_spark.history.clock import Clock
from brood_spark.history.columns import Duration, default_columns
from brood_spark.history.plan import Coverage, HistoryPlan
from brood_spark.history.timeline import Timeline, timeline_of
from brood_spark.history.values import Labels, level_name
from brood_spark.tables import times
from brood_spark.tables.label import Classes
from brood_spark.tables.profile import Profile, Wanted, profile_of
from brood_spark.tables.roles import check_holds_numbers
from brood_spark.tables.source import Source, refuse_clashes
from brood_spark.tables.text_types import TextTypes
from brood_spark.tables.types import is_moment, is_plain

NUMBERS = 3
CATEGORICALS = 2
# Each usual window, and the largest share of the log's span that it may cover. Rows in that first share of the log
# have a short past, which the long windows repay less often.
USUAL_WINDOWS = {"1h": 0.6, "1d": 0.6, "7d": 0.6, "30d": 0.6, "90d": 0.4, "365d": 0.4}
SHORT_WINDOWS = ("1s", "1min", "10min")  # for a log of hours
NUMERIC_SHARE = 0.5  # the same share, for a numeric time


def check_history_settings(settings: Settings) -> None:
    """Refuses settings that cannot work on any table."""
    history = settings.history
    for option, given in (("--entity", settings.entity), ("--label-delay", settings.label_delay)):
        if given and not settings.time:
            raise InputError(f"{option} needs --time, the column that says when each row happened.")
    for key in ("windows", "numbers", "categoricals"):
        if getattr(history, key) and not settings.entity:
            raise InputError(f"history.{key} needs --entity, the id whose past is used, such as a card or a shop.")
    if history.as_of and not settings.label_delay:
        raise InputError("history.as_of needs --label-delay, which says how long a label takes to arrive.")
    for option, names in _named_columns(settings).items():
        if settings.label in names:
            raise InputError(
                f"{option} names the label {settings.label!r}, which would leak labels that were not in yet. "
                "--label-delay adds the columns of the known labels."
            )
        if settings.time in names:
            raise InputError(f"{option} names {settings.time!r}, which is the --time column. Name another.")


def choose_plan(source: Source, settings: Settings, ranking: Sequence[str] = ()) -> HistoryPlan | None:
    """Returns the plan for a log, or None if the settings name neither an entity nor a label delay.

    `ranking` lists columns, the most important first. It orders the default numbers and categoricals, which
    otherwise come in the table's order. With a delay and no entity, the plan has no columns.
    """
    check_history_settings(settings)
    if not (settings.entity or settings.label_delay):
        return None
    _check_columns(source, settings)
    clock = _clock(source, settings)
    delay = _duration(clock, settings.label_delay, "--label-delay") if settings.label_delay else None
    windows = _given_windows(clock, settings.history.windows)
    timeline = timeline_of(source, clock)
    if not timeline.rows:
        raise _no_rows(settings)
    as_of = _as_of(clock, settings.history.as_of, timeline)
    labels = None
    if delay and settings.label:
        _refuse_short_log(clock, timeline, as_of, delay)
        labels = _labels(source, settings)

    bulk = timeline.without_strays()
    numbers: Sequence[str] = ()
    categoricals: Sequence[str] = ()
    if settings.entity:
        windows = windows or _default_windows(clock, bulk)
        numbers, categoricals = _features(source, settings, ranking)
    entities = list(dict.fromkeys(settings.entity))
    plan = HistoryPlan(
        clock=clock,
        columns=tuple(default_columns(entities, windows, numbers, categoricals, labels is not None)),
        coverage=Coverage(timeline.first, bulk.first, as_of, _allowed_gap(bulk, windows)),
        delay=delay,
        labels=labels,
        label_column=settings.label,
        id=settings.id,
        missing=tuple(word.lower() for word in settings.csv.missing),
    )
    refuse_clashes(source.names, plan.names)
    refuse_clashes(plan.names, remedy="Two history columns would have that name, so rename an entity or a number")
    return plan


def _named_columns(settings: Settings) -> dict[str, Sequence[str]]:
    history = settings.history
    return {
        "--entity": settings.entity,
        "history.numbers": history.numbers,
        "history.categoricals": history.categoricals,
    }


def _check_columns(source: Source, settings: Settings) -> None:
    singles = {"--time": settings.time, "--label": settings.label, "--id": settings.id}
    named = {option: [name] for option, name in singles.items() if name} | _named_columns(settings)
    source.require(settings.exclude, "--exclude")
    for option, names in named.items():
        source.require(names, option)
        if option != "--id":
            source.require_everywhere(names)
    for name in settings.history.numbers:
        check_holds_numbers("history.numbers", name, source.schema.field(name).type)
    for option in ("--entity", "history.categoricals", "--label"):
        for name in named.get(option, ()):
            kind = source.schema.field(name).type
            if not (is_plain(kind) or pa.types.is_null(kind)):
                raise InputError(f"{option} names {name!r}, which holds {kind}. It needs text, numbers or booleans.")


def _no_rows(settings: Settings) -> InputError:
    return InputError(f"The input has no rows{'. Check --where' if settings.where else ''}.")


def _profile(source: Source, settings: Settings, name: str, wanted: Wanted) -> Profile:
    profile = profile_of(source, wanted, [name])
    if profile is None:
        raise _no_rows(settings)
    return profile


def _clock(source: Source, settings: Settings) -> Clock:
    name = str(settings.time)
    if is_moment(source.schema.field(name).type):
        return Clock(name, times.STORED)
    column = _profile(source, settings, name, Wanted(settings.csv.missing, times=[name])).columns[name]
    reading = times.chosen_reading(name, column.readings, column.example)
    if reading != times.NUMBER:
        return Clock(name, reading)
    return Clock.for_numbers(name, float(max(-column.numbers.low, column.numbers.high)))


def _duration(clock: Clock, text: str, option: str) -> Duration:
    return Duration("".join(text.split()), clock.duration(text, option))


def _given_windows(clock: Clock, texts: Sequence[str]) -> list[Duration]:
    """Parses the windows, and returns each length once, shortest first."""
    by_length: dict[int, Duration] = {}
    for text in texts:
        window = _duration(clock, text, "history.windows")
        if not window.ticks:
            raise InputError(f"history.windows cannot hold {text!r}. A window must be longer than zero.")
        by_length.setdefault(window.ticks, window)
    return [by_length[ticks] for ticks in sorted(by_length)]


def _default_windows(clock: Clock, timeline: Timeline) -> list[Duration]:
    """Returns the windows that the log's span fills, and that are no shorter than the steps between its times."""
    span = timeline.last - timeline.first
    if not span:
        raise InputError(
            f"The rows all have the same time in {clock.column!r}, so none has a past. Check --time, or drop --entity."
        )
    step = int(timeline.gaps.min())

    def fitting(names: Sequence[str], share: float) -> list[Duration]:
        return [window for window in _given_windows(clock, names) if step <= window.ticks <= share * span]

    if clock.reading == times.NUMBER:
        powers = range(-clock.decimals, 18 - clock.decimals)
        ladder = fitting([f"{Decimal(digit).scaleb(power):f}" for power in powers for digit in (1, 3)], NUMERIC_SHARE)
        windows = [ladder[-place] for place in (7, 5, 3, 2, 1) if place <= len(ladder)]
        one_step = f"{Decimal(step).scaleb(-clock.decimals).normalize():f}"
    else:
        windows = [window for name, share in USUAL_WINDOWS.items() for window in fitting([name], share)]
        if len(windows) < 2:
            windows = fitting(SHORT_WINDOWS, USUAL_WINDOWS["1h"]) + windows
        ladder = _given_windows(clock, [*SHORT_WINDOWS, *USUAL_WINDOWS])
        one_step = next((window.name for window in ladder if window.ticks >= step), f"{clock.moment(step) + 1:.0f}d")
    return windows or _given_windows(clock, [one_step])


def _allowed_gap(timeline: Timeline, windows: Sequence[Duration]) -> int:
    """Returns twice the log's longest gap, or more where that is negligible beside the windows (12h by default)."""
    negligible = min(windows[-1].ticks // 60, windows[:2][-1].ticks // 2) if windows else 0
    return max(2 * int(timeline.gaps.max(initial=0)), negligible)


def _as_of(clock: Clock, text: str | None, timeline: Timeline) -> int:
    if text is None:
        return timeline.last
    try:
        return clock.tick(text)
    except InputError:
        example = clock.shown(timeline.last)
        raise InputError(f"history.as_of cannot be {text!r}. Write it as a time, such as {example}.") from None


def _refuse_short_log(clock: Clock, timeline: Timeline, as_of: int, delay: Duration) -> None:
    if timeline.first + delay.ticks >= as_of:
        raise InputError(
            f"The log is too short for --label-delay {delay.name}: it starts at {clock.shown(timeline.first)}, and its "
            f"labels are as of {clock.shown(as_of)}, so none is known to be final. Give a longer log or a shorter "
            "delay, or set history.as_of if the labels were fetched later."
        )


def _labels(source: Source, settings: Settings) -> Labels:
    name = str(settings.label)
    profile = _profile(source, settings, name, Wanted(settings.csv.missing, tallied=[name]))
    classes = Classes.of(name, TextTypes(source, profile, settings.csv))
    spellings = [level_name(label) for label in classes.labels]
    if len(spellings) < 2 and set(spellings) <= {"0", "1"} and settings.positive is None:
        return Labels(name, ("1",), ("0",))
    counts = classes.counts_in(profile.columns[name])
    if len(spellings) < 2 and settings.positive is None:
        raise InputError(f"The label {name!r} has one class only. Name the positive one with --positive.")
    numbers = positive_classes(classes.labels, counts, settings.positive, "--positive", ask=True)
    positives = tuple(str(spellings[number]) for number in numbers)
    return Labels(name, positives, tuple(spelt for spelt in spellings if spelt is not None and spelt not in positives))


def _features(source: Source, settings: Settings, ranking: Sequence[str]) -> tuple[list[str], list[str]]:
    """Returns the numbers and the categoricals: those that the settings name, or else the first few by `ranking`."""
    numbers = list(dict.fromkeys(settings.history.numbers))
    categoricals = list(dict.fromkeys(settings.history.categoricals))
    if numbers and categoricals:
        return numbers, categoricals
    places = {name: place for place, name in enumerate(ranking)}

    def best(names: list[str], count: int) -> list[str]:
        return sorted(names, key=lambda name: places.get(name, len(places)))[:count]

    all_numbers, all_categoricals = feature_candidates(source, settings)
    return numbers or best(all_numbers, NUMBERS), categoricals or best(all_categoricals, CATEGORICALS)
