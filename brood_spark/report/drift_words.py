"""The drift figures as sentences."""

from brood_spark.core.records import Json
from brood_spark.model.drift import LARGE_SHIFT, MODERATE_SHIFT

MOST_FEATURES = 5  # that one sentence names
MOST_SEGMENTS = 12
MOST_SEGMENT_FEATURES = 3


def drift_findings(report: Json) -> list[str]:
    """Says what has drifted in the whole table, and in which segments."""
    if not (drift := report.get("drift")):
        return []
    by_column = [
        _segments(column, segments, column in drift["features"])
        for column, segments in report.get("segments", {}).items()
    ]
    in_segments = [sentence for sentence in by_column if sentence]
    score = f"The score's PSI is {drift['score']:.3f}"
    if drift.get("score_drifted"):
        score = f"The score has drifted: its PSI is {drift['score']:.3f}"
    sentences = [f"{_whole_table(drift, bool(in_segments))} {score}.", *in_segments]
    if drift["novel_share"] is not None:
        sentences.append(f"The guard marks {drift['novel_share']:.2%} of the rows as novel (unlike the training rows).")
    return sentences


def shifts(drift: Json, most: int = MOST_SEGMENT_FEATURES) -> str:
    """Lists what has drifted, each with its index: "'amount' 0.95, the score 0.31". Empty if nothing has."""
    features = _features(drift, most)
    score = f"the score {drift['score']:.2f}" if drift.get("score_drifted") else ""
    return ", ".join(filter(None, (features, score)))


def drifted_features(drift: Json) -> list[str]:
    """Lists the features that have drifted. Reports of earlier releases have only their indices."""
    return drift.get("drifted", [name for name, index in drift["features"].items() if index > LARGE_SHIFT])


def reading(index: float, confirmed: bool) -> str:
    """Reads one stability index in a few words."""
    if confirmed:
        return "large shift" if index > LARGE_SHIFT else "moderate shift"
    return "stable" if index <= MODERATE_SHIFT else "could be chance"


def largest_index(drift: Json, column: str) -> float:
    """Finds the highest index of any feature but the segment `column` itself."""
    return max((index for name, index in drift["features"].items() if name != column), default=0.0)


def _features(drift: Json, most: int) -> str:
    names = drifted_features(drift)
    listed = ", ".join(f"{name!r} {drift['features'][name]:.2f}" for name in names[:most])
    return listed + (f" and {len(names) - most} more" if len(names) > most else "")


def _whole_table(drift: Json, segments_drifted: bool) -> str:
    index = "population stability index (PSI)"
    if features := _features(drift, MOST_FEATURES):
        return f"Features that drifted from the training rows, with their {index}: {features}."
    highest = max(drift["features"].values())
    if highest > MODERATE_SHIFT:
        return f"The highest {index} of a feature is {highest:.2f}, which could be chance with so few rows."
    if segments_drifted:
        return f"Over all rows together, the highest {index} of a feature is {highest:.3f}, but some segments differ."
    return f"No feature moved: the highest {index} is {highest:.3f}, and up to {MODERATE_SHIFT} is stable."


def _segments(column: str, segments: Json, is_feature: bool) -> str | None:
    drifted = {name: own["drift"] for name, own in segments.items() if own.get("drift") and shifts(own["drift"])}
    if not drifted:
        return None
    worst = sorted(drifted, key=lambda name: -max(largest_index(drifted[name], column), drifted[name]["score"]))
    listed = "; ".join(f"{name!r} ({shifts(drifted[name])})" for name in drifted if name in worst[:MOST_SEGMENTS])
    more = f"; and {len(drifted) - MOST_SEGMENTS} more" if len(drifted) > MOST_SEGMENTS else ""
    count = f"{len(drifted)} of {len(segments)} segments"
    if is_feature:
        return (
            f"By {column!r}, {count} differ from the training rows as a whole. That is usual for the values of a "
            f"feature, and need not be drift. Their PSIs: {listed}{more}."
        )
    return f"By {column!r}, {count} drifted from the training rows. Their PSIs: {listed}{more}."
