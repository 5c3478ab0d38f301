"""`report.html`: one file, with no script and no link."""

import base64
import io
import json
import warnings
from collections.abc import Callable
from importlib import resources
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from brood_spark.report import Evidence, plots, words

STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "font.size": 9}


def _image(draw: Callable[..., None], *data: Any, size: tuple[float, float] = (4.2, 3.3)) -> str:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        axes = Figure(size, layout="constrained").subplots()
        draw(axes, *data)
        if axes.get_legend_handles_labels()[0]:
            axes.legend(fontsize=8, framealpha=0.8, edgecolor="none")
        axes.figure.savefig(buffer := io.BytesIO(), format="png", dpi=150)  # type: ignore[union-attr]
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def page(report: dict[str, Any], evidence: Evidence) -> str:
    images: dict[str, Any] = {}
    for draw in (plots.precision_recall, plots.gain, plots.calibration) if evidence.curves else ():
        images[draw.__name__] = _image(draw, evidence.curves)
    if evidence.far and len(evidence.far[0]):
        images["far"] = _image(plots.far_away, evidence.far, report["positive_share"], size=(6.4, 3.3))
    if evidence.picture:
        images["rows"] = _image(plots.projection, evidence.picture, evidence.classes, size=(6.4, 4.4))
    images["ranks"] = {
        learner: _image(plots.critical_difference, ranks, size=(6.4, 1.4 + 0.28 * len(ranks["mean_ranks"])))
        for learner, ranks in report.get("ranks", {}).items()
    }
    source = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    template = jinja2.Environment(autoescape=True, trim_blocks=True).from_string(source)
    details = json.dumps(
        {key: report[key] for key in ("settings", "versions", "timings")}, indent=1, ensure_ascii=False
    )
    return template.render(r=report, images=images, words=words, details=details)
