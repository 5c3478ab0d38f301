"""A report's findings as sentences, for the page and the terminal."""

from typing import Any

METRIC_NAMES = {
    "ap": "Average precision",
    "roc_auc": "ROC-AUC",
    "dcg": "DCG",
    "precision_at_k": "Precision at k",
    "log_loss": "Log loss",
    "brier": "Brier score",
    "f1": "F1",
    "mcc": "MCC",
}
LEARNER_NAMES = {"xgboost": "plain XGBoost", "logistic": "plain logistic regression", "knn": "plain nearest neighbours"}


def headline(report: dict[str, Any]) -> str:
    if verdict := report.get("verdict"):
        method, plain = verdict.get("method", report.get("method")), LEARNER_NAMES[verdict.get("learner", "xgboost")]
        if method == "none":
            return f"This is {plain}: nothing was resampled."
        relation = {"better": "better than", "worse": "worse than"}.get(verdict["outcome"], "not clearly better than")
        return f"{method} is {relation} {plain}."
    real = report["rows"]["real"]
    if report["command"] == "predict":
        return f"Scored {real:,} rows, and flagged {report['flagged']:,} as {report['positive']!r}."
    added = ", ".join(f"{count:,} {origin} rows" for origin, count in report["rows"].items() if origin != "real")
    return f"Added {added or 'no rows'} to {real:,} real rows."


def support(report: dict[str, Any]) -> str:
    """What the headline rests on."""
    if verdict := report.get("verdict"):
        interval = "" if verdict["low"] is None else f" (95% interval {verdict['low']:+.3f} to {verdict['high']:+.3f})"
        return (
            f"{METRIC_NAMES[verdict['metric']]} differs by {verdict['gain']:+.3f}{interval}, from {verdict['basis']}."
        )
    if report["command"] == "predict":
        return f"{report['outside_training_range']:.2%} of the rows have a value outside the training range."
    return "No model was trained, so this does not show that they help. `train` and `compare` test that."
