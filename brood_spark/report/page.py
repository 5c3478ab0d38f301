"""`report.html`: one file, with no script and no link."""

import functools
import json
from importlib import resources

import jinja2

from brood_spark.core.records import Json
from brood_spark.report import Evidence, drift_words, overview, words


@functools.cache
def _template() -> jinja2.Template:
    loader = jinja2.FunctionLoader(lambda name: resources.files(__package__).joinpath(name).read_text("utf-8"))
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    environment.globals.update(words=words, drift_words=drift_words, overview=overview)
    return environment.get_template("page.html")


def page(report: Json, evidence: Evidence) -> str:
    """Renders a report as HTML. Users' text is escaped."""
    images = None
    if report["command"] != "predict":  # it has no plot, and is spared Matplotlib's import
        from brood_spark.report.figures import Images

        images = Images.of(report, evidence)
    details = {key: report.get(key) for key in ("engine", "settings", "versions", "timings")}
    return _template().render(r=report, images=images, details=json.dumps(details, indent=1, ensure_ascii=False))
