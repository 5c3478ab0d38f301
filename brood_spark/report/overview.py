"""What a report is about: its title and date, the models, the table, the label, the constraints and the costs.

Like `words`, it reads `report.json` as any release wrote it, so keys that came later may be absent.
"""

from datetime import datetime

from brood_spark.core.records import Json

TITLES = {
    "train": "Training report",
    "evaluate": "Evaluation report",
    "predict": "Scoring report",
    "resample": "Resampling report",
    "compare": "Comparison of methods",
}
UNUSED_ROWS = {
    "gap": "Unused: in the gap before a cut in time",
    "group": "Unused: their group belongs to another part",
    "split_column": "Unused: in no part of the split column",
}


def title(report: Json) -> str:
    label = report.get("label") or report["settings"].get("label")
    return TITLES[report["command"]] + (f": {label}" if label else "")


def date(report: Json) -> str | None:
    created = report.get("created")
    return f"{datetime.fromisoformat(created):%Y-%m-%d %H:%M} UTC" if created else None


def constraints(training_report: Json) -> dict[str, str]:
    """Lists a model's monotone constraints: `increasing` or `decreasing`, by feature."""
    if "constraints" in training_report:
        return training_report["constraints"]
    stated = training_report["settings"].get("features", {})
    return {name: way for way in ("increasing", "decreasing") for name in stated.get(way, ())}


def lines(report: Json) -> dict[str, str]:
    """Describes the run in a few named lines."""
    settings = report["settings"]
    table = ", ".join(settings["input"]) or "A table given in Python"
    described = _models(report)
    described["Table"] = table + (f", where {settings['where']}" if settings.get("where") else "")
    if label := _label(report):
        described["Label"] = label
    if settings.get("weight"):
        described["Weights"] = f"Rows count by the column {settings['weight']!r}, in every metric."
    if report["command"] == "train":
        described["Split"] = _split(settings)
    if report["command"] in ("train", "evaluate"):
        described["Constraints"] = _constraints(report)
    if report["command"] in ("train", "evaluate", "predict"):
        described["Costs"] = _costs(report)
        described["Alerts"] = _alert_rule(report)
    return described


def row_counts(report: Json) -> list[tuple[str, Json]]:
    """Lists where `train` put each row of the table. The counts add up to the table's rows."""
    split = report["split"]
    parts = [("Training", split["train"]), ("Validation", split["valid"]), ("Test", split["test"])]
    parts += [(UNUSED_ROWS[reason], part) for reason, part in split.get("unused", {}).items()]
    if report["null_labels"]:
        parts.append(("Unused: no label", {"rows": report["null_labels"], "positives": 0}))
    return parts


def _models(report: Json) -> dict[str, str]:
    settings = report["settings"]
    if report["command"] == "train":
        place = f", stored in {settings['output']}" if settings.get("output") else ""
        return {
            "This model": f"Method {report['method']!r}{place}",
            "Plain XGBoost": "The baseline: the same rows, with no resampling, search or guard",
        }
    if report["command"] not in ("evaluate", "predict"):
        return {}
    models = {"This model": settings.get("model") or "A model given in Python"}
    if column := settings.get("against_column"):
        models["The other model"] = f"The scores in the column {column!r}"
    elif report.get("against"):
        models["The other model"] = settings.get("against") or "A model given in Python"
    return models


def _label(report: Json) -> str | None:
    label = report["settings"].get("label") or report.get("label")
    positive = "" if report.get("positive") is None else f", where {report['positive']!r} is positive"
    return label and f"The column {label!r}{positive}"


def _split(settings: Json) -> str:
    if settings.get("split_column"):
        return f"As the column {settings['split_column'][0]!r} says"
    groups = f", with each value of {settings['group']!r} in one part" if settings.get("group") else ""
    if settings.get("time"):
        return f"By the time in {settings['time']!r}, the latest rows being the test{groups}"
    return f"At random{groups or ', stratified by the label'}"


def _constraints(report: Json) -> str:
    stated = constraints(report) if report["command"] == "train" else report.get("constraints")
    if stated is None:
        return "Unknown: the model's folder has no training report."
    sentences = []
    for way, verb in (("increasing", "rise"), ("decreasing", "fall")):
        if names := [repr(name) for name, own in stated.items() if own == way]:
            sentences.append(f"The probability can only {verb} with {', '.join(names)}.")
    if groups := report["settings"].get("xgboost", {}).get("interaction_constraints"):
        sentences.append(f"Features interact only within these groups: {groups}.")
    return " ".join(sentences) or "No monotone constraints"


def _stated_costs(report: Json) -> Json | None:
    costs = report.get("costs") or report["settings"].get("cost")
    return costs if costs and costs["miss"] is not None else None


def _costs(report: Json) -> str:
    if not (costs := _stated_costs(report)):
        return "None given"
    miss, alert = (
        f"the row's {cost!r}" if isinstance(cost, str) else f"{cost:,.10g}" for cost in (costs["miss"], costs["alert"])
    )
    return f"A missed positive costs {miss}, and an alert costs {alert}."


def _alert_rule(report: Json) -> str:
    if _stated_costs(report) or report["threshold"] is None:
        return "A row is an alert where probability × the cost of a miss exceeds the cost of an alert."
    rule = f"A row is an alert from a probability of {report['threshold']:.4g}"
    if report.get("class_metrics"):
        return f"{rule} in the figures below. Without a budget or a threshold, `prediction` is the likeliest class."
    if report["command"] != "train":
        return f"{rule}."
    budget = report["settings"]["train"].get("alert_budget")
    goal = f"flag at most {100 * budget:g}% of the rows" if budget else "give the best F1"
    return f"{rule}, set on held-out rows to {goal}."
