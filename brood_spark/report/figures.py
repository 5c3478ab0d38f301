"""The page's plots, as images that it can hold."""

import base64
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import AutoLocator

from brood_spark.core.records import Json
from brood_spark.report import Evidence, plots, segment_plots

STYLE: Any = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "legend.fontsize": 8,
}
MARGINS = (0.65, 0.5, 0.6, 0.3)  # inches: left, bottom, right, top. Fixed ones save a second drawing of each plot


@dataclass(frozen=True)
class Images:
    """The plots of one report, as data URIs."""

    curves: list[str]  # precision and recall, gain, calibration
    pushes: list[str]
    segments: dict[str, list[str]]  # by column: the rates, and the drift
    rows: str | None
    ranks: dict[str, str]  # by learner

    @staticmethod
    def of(report: Json, evidence: Evidence) -> "Images":
        guard = report.get("guard")
        floor = guard["floor"] if guard and guard["prudence"] != "off" else None
        probabilities = {name: bins for name, bins in evidence.curves.items() if name not in evidence.only_ranking}
        curves = [(plots.precision_recall, evidence.curves), (plots.gain, evidence.curves)]
        curves.append((plots.calibration, probabilities))
        return Images(
            curves=[_image(draw, bins) for draw, bins in curves if bins],
            segments={column: _segments(report, column) for column in report.get("segments", ())},
            pushes=[_image(plots.pushed, push, floor, size=(4.8, 3.2)) for push in report.get("pushes", ())],
            rows=_image(plots.projection, evidence.picture, evidence.classes, size=(6.4, 4.4))
            if evidence.picture
            else None,
            ranks={
                learner: _image(
                    plots.critical_difference, ranks, size=(6.4, 1.4 + 0.28 * len(ranks["mean_ranks"])), left=2.2
                )
                for learner, ranks in report.get("ranks", {}).items()
            },
        )


def _segments(report: Json, column: str) -> list[str]:
    """Draws a column's segments, unless there is only one or the report is of an earlier release."""
    segments = report["segments"][column]
    if len(segments) < 2 or "periods" not in report:
        return []
    drawings = [segment_plots.rates, segment_plots.drift] if report["drift"] else [segment_plots.rates]
    in_time = column in report["periods"]
    return [_image(draw, column, segments, in_time, size=(4.8, 3.4), bottom=1.0) for draw in drawings]


def _image(
    draw: Callable[..., None],
    *data: object,
    size: tuple[float, float] = (4.2, 3.5),
    left: float = MARGINS[0],
    bottom: float = MARGINS[1],
) -> str:
    """Draws one plot of a size in inches, and returns it as a data URI."""
    width, height = size
    right, top = MARGINS[2:]
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(size)
        axes = figure.add_axes((left / width, bottom / height, 1 - (left + right) / width, 1 - (bottom + top) / height))
        draw(axes, *data)
        for axis in (axes.xaxis, axes.yaxis):
            if type(locator := axis.get_major_locator()) is AutoLocator:
                locator.set_params(nbins=5)  # ticks take most of the time to draw
        if axes.get_legend_handles_labels()[0] and not axes.get_legend():
            axes.legend(framealpha=0.8, edgecolor="none")
        figure.savefig(buffer := io.BytesIO(), format="png", dpi=130)
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"
