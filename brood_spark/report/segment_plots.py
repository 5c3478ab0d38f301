"""Plots of one column's segments. Periods are joined by lines, and other segments are dots."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from brood_spark.core.records import Json
from brood_spark.model.drift import LARGE_SHIFT, MODERATE_SHIFT
from brood_spark.report.drift_words import largest_index
from brood_spark.report.plots import COLOURS, RARE_COLOURS, legend_above, shortened

MOST_TICKS = 12


def rates(axes: Axes, column: str, segments: Json, in_time: bool) -> None:
    """Plots the alert rate, the mean probability and the observed share of positives."""
    series = {
        "Alert rate": [own["alert_rate"] for own in segments.values()],
        "Mean probability": [own["mean_probability"] for own in segments.values()],
        "Positive share": [positive_share(own) for own in segments.values()],
    }
    _draw(axes, column, list(segments), series, in_time)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    legend_above(axes)


def drift(axes: Axes, column: str, segments: Json, in_time: bool) -> None:
    """Plots the stability index of the score, and of the feature that moved most."""
    series = {
        "Highest of any feature": [largest_index(own["drift"], column) for own in segments.values()],
        "The score": [own["drift"]["score"] for own in segments.values()],
    }
    for limit in (MODERATE_SHIFT, LARGE_SHIFT):
        axes.axhline(limit, color="k", linestyle=":", linewidth=0.8)
    _draw(axes, column, list(segments), series, in_time)
    axes.set(ylabel="Population stability index")
    legend_above(axes)


def positive_share(segment: Json) -> float | None:
    positives = segment["true_positives"] + segment["false_negatives"]
    labelled = positives + segment["false_positives"] + segment["true_negatives"]
    return positives / labelled if labelled else None


def _draw(axes: Axes, column: str, names: Sequence[str], series: dict[str, list], in_time: bool) -> None:
    styles = zip("os^", (RARE_COLOURS[0], *COLOURS), strict=True)
    for (label, values), (marker, colour) in zip(series.items(), styles, strict=False):
        line = "-" if in_time else "none"
        axes.plot(np.array(values, float), marker=marker, linestyle=line, color=colour, label=label, markersize=4)
    ticks = range(0, len(names), math.ceil(len(names) / MOST_TICKS))
    labels = [shortened(names[tick].removeprefix("week of "), 12) for tick in ticks]
    axes.set_xticks(ticks, labels, rotation=40, ha="right", rotation_mode="anchor")
    axes.set(xlabel=shortened(column), xlim=(-0.5, len(names) - 0.5))
    axes.set_ylim(bottom=0)
