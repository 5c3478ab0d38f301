"""The report's plots. Each draws on the axes that it is given."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from brood_spark.core.records import Json
from brood_spark.core.rows import BROOD, OVERSAMPLED, REAL
from brood_spark.report import MODEL_NAMES

if TYPE_CHECKING:
    from brood_spark.sampling.picture import Picture

COLOURS = ("#0b63c5", "#8a8f98")  # a model's, and its baseline's
RARE_COLOURS = ("#d1342f", "#7a3fb0", "#1b8a5a", "#8c5a2b")


def shortened(text: object, most: int = 32) -> str:
    """Cuts a user's text to fit a plot."""
    return str(text) if len(str(text)) <= most else f"{str(text)[: most - 1]}…"


def legend_above(axes: Axes) -> None:
    """Puts the legend above the axes, for plots whose lines may go anywhere."""
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 0.98), ncols=3, frameon=False, columnspacing=1)


def _cumulative(bins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Counts the rows and the positives down to each bin that has any."""
    seen = np.cumsum(bins[bins[:, :2].any(axis=1), :2], axis=0)
    return seen.sum(axis=1), seen[:, 1]


def precision_recall(axes: Axes, curves: Mapping[str, np.ndarray]) -> None:
    for (name, bins), colour in zip(curves.items(), COLOURS, strict=False):
        rows, caught = _cumulative(bins)
        axes.step(
            np.append(0, caught / caught[-1]), np.append(caught[0] / rows[0], caught / rows), color=colour, label=name
        )
    axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02))


def gain(axes: Axes, curves: Mapping[str, np.ndarray]) -> None:
    for (name, bins), colour in zip(curves.items(), COLOURS, strict=False):
        rows, caught = _cumulative(bins)
        axes.plot(np.append(0, rows / rows[-1]), np.append(0, caught / caught[-1]), color=colour, label=name)
    axes.plot([0, 1], [0, 1], "k:", linewidth=1, label="Random scores")
    axes.set(
        xlabel="Share of rows checked, highest scores first",
        ylabel="Share of positives caught",
        xlim=(0, 1),
        ylim=(0, 1.02),
    )


def calibration(axes: Axes, curves: Mapping[str, np.ndarray]) -> None:
    """Plots observed against predicted, in groups that each expect as many positives, so that rare high scores show."""
    top = 0.0
    for (name, bins), colour in zip(curves.items(), COLOURS, strict=False):
        groups = np.minimum((np.cumsum(bins[:, 2]) - bins[:, 2] / 2) * 8 // max(bins[:, 2].sum(), 1e-300), 7).astype(
            int
        )
        rows, observed, expected = (
            np.bincount(groups, sums) for sums in (bins[:, :2].sum(axis=1), bins[:, 1], bins[:, 2])
        )
        points = np.array([expected, observed])[:, rows > 0] / rows[rows > 0]
        axes.plot(*points, "o-", color=colour, label=name)
        top = max(top, points.max())
    axes.plot([0, top], [0, top], "k:", linewidth=1, label="Perfect")
    axes.set(xlabel="Mean predicted probability", ylabel="Observed share of positives")


def pushed(axes: Axes, push: Json, floor: float | None) -> None:
    """Plots the probabilities against the left axis, and the novelty against the right."""
    steps = range(len(push["ranges_beyond"]))
    for name, colour, key in zip(MODEL_NAMES, COLOURS, ("probability", "baseline"), strict=True):
        axes.plot(steps, push[key], "o-", color=colour, label=name, markersize=3)
    if floor:
        axes.axhline(floor, color="k", linestyle=":", linewidth=1, label="Guard's minimum")
    axes.set_xticks(steps, [f"{step:+g}" if step else "as is" for step in push["ranges_beyond"]])
    axes.set(
        xlabel=f"{shortened(push['feature'], 20)}: distance beyond its range, in range widths",
        ylabel="Mean probability",
    )
    axes.set_ylim(bottom=0)
    legend_above(axes)
    if push["novelty"]:
        right = axes.twinx()
        right.plot(steps, push["novelty"], "--", color=RARE_COLOURS[0], linewidth=1.2)
        right.set_ylabel("Median novelty (dashed)", color=RARE_COLOURS[0])
        right.set_ylim(bottom=0)


def rows_in_plane(axes: Axes, picture: "Picture", classes: Sequence[object]) -> None:
    real = picture.origin == REAL
    labels, sizes = np.unique(picture.label[real], return_counts=True)
    for place, label in enumerate(labels[np.argsort(-sizes, kind="stable")]):
        colour = RARE_COLOURS[(place - 1) % len(RARE_COLOURS)] if place else "#aab0b8"
        name = f"Real: {shortened(classes[label])}" if place <= len(RARE_COLOURS) else None
        x, y = picture.points[real & (picture.label == label)].T
        axes.scatter(x, y, s=7, color=colour, linewidths=0, label=name, zorder=3 if place else 2)
    for origin, name, colour, layer in ((OVERSAMPLED, "Oversampled", "#f0a020", 2), (BROOD, "BROOD", "#0b63c5", 1)):
        x, y = picture.points[picture.origin == origin].T
        if len(x):
            axes.scatter(x, y, s=9, color=colour, marker="+", linewidths=0.6, label=name, zorder=layer)


def projection(axes: Axes, picture: "Picture", classes: Sequence[object]) -> None:
    rows_in_plane(axes, picture, classes)
    low, high = np.quantile(picture.points, [0.005, 0.995], axis=0)  # a far outlier would squash the rest
    margin = 0.15 * (high - low) + 0.05
    axes.set(xlabel="First principal axis", ylabel="Second principal axis")
    axes.set(xlim=(low[0] - margin[0], high[0] + margin[0]), ylim=(low[1] - margin[1], high[1] + margin[1]))


def critical_difference(axes: Axes, ranks: Json) -> None:
    """Plots the mean ranks. A bar joins methods whose ranks differ by less than the critical difference."""
    names = sorted(ranks["mean_ranks"], key=ranks["mean_ranks"].get)
    means = np.array([ranks["mean_ranks"][name] for name in names])
    count = len(names)
    axes.plot(means, range(count), "o", color=COLOURS[0])
    axes.hlines(range(count), 1, means, "#d5d9de", linewidth=1)
    ends = np.searchsorted(means, means + ranks["critical_difference"], side="right") - 1
    firsts = [i for i in range(count) if ends[i] > i and (i == 0 or ends[i] > ends[i - 1])]
    for row, i in enumerate(firsts):
        axes.hlines(count + 0.4 * row, means[i], means[ends[i]], "k", linewidth=3)
    axes.set_yticks(range(count), list(map(shortened, names)))
    axes.set(xlabel=f"Mean rank (1 is best); critical difference {ranks['critical_difference']:.2f}")
    axes.set(xlim=(0.9, count + 0.1), ylim=(count + 0.4 * len(firsts), -0.7))
