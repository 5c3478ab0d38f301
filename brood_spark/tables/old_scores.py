"""Recognises the columns that `predict` added, when scored rows come back as input."""

from collections.abc import Collection

from brood_spark.tables.levels import spelling
from brood_spark.tables.profile import Profile

_SCORES = ("probability", "prediction")
_NOVELTY = ("_novelty", "_novel", "_novel_columns")
_OTHERS = ("_priority", "_reasons")


def old_score_columns(profile: Profile, label: str) -> list[str]:
    """Returns the names of those columns, under any `predict.prefix`.

    One name proves nothing, since users have their own `probability` and `ticket_priority`. A prefix counts once two
    of the scores and novelty columns carry it.
    """
    names = [name for name in profile.columns if name != label]
    telling = (*_SCORES, *_NOVELTY)
    prefixes = {name.removesuffix(ending) for name in names for ending in telling if name.endswith(ending)}
    added = {*_NOVELTY, *_OTHERS}
    for prefix in prefixes:
        if sum(prefix + ending in names for ending in telling) >= 2:
            classes = _spellings(profile, label) | _spellings(profile, f"{prefix}prediction")
            added |= {prefix + ending for ending in (*telling, *_OTHERS)}
            added |= {name for name in names if _is_class_probability(name, prefix, classes)}
    return [name for name in names if name in added]


def _spellings(profile: Profile, name: str) -> set[str | None]:
    tally = profile.columns[name].tally if name in profile.columns else None
    return set() if tally is None else set(map(spelling, tally["values"].to_pylist()))


def _is_class_probability(name: str, prefix: str, classes: Collection[str | None]) -> bool:
    start = f"{prefix}probability_"
    return name.startswith(start) and spelling(name.removeprefix(start)) in classes
