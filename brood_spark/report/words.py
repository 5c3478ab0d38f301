"""A report's findings as sentences, for the page and the terminal."""

from brood_spark.core.records import Json

METRIC_NAMES = {
    "ap": "Average precision",
    "roc_auc": "ROC-AUC",
    "dcg": "DCG",
    "precision_at_k": "Precision at k",
    "log_loss": "Log loss",
    "brier": "Brier score",
    "ks": "KS",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "mcc": "MCC",
}
LEARNER_NAMES = {"xgboost": "plain XGBoost", "logistic": "plain logistic regression", "knn": "plain nearest neighbours"}


MOVED = 0.25  # a population stability index that is customarily read as a large shift


def figure(value: float | None, form: str = ".4f") -> str:
    return "n/a" if value is None else format(value, form)


def compared(report: Json) -> dict[str, Json]:
    """The metrics of the model and of its rival, by their names."""
    if report["command"] == "train":
        return {"This model": report["metrics"]["test"], "Plain XGBoost": report["baseline"]["test"]}
    return {"This model": report["metrics"]["all"]} | (
        {"The other model": report["against"]["all"]} if report["against"] else {}
    )


def headline(report: Json) -> str:
    if verdict := report.get("verdict"):
        relation = {"better": "better than", "worse": "worse than"}.get(verdict["outcome"], "not clearly better than")
        if report["command"] == "evaluate":
            return f"This model is {relation} the other."
        method = verdict.get("method", report.get("method"))
        plain = LEARNER_NAMES[verdict.get("learner", "xgboost")]
        return f"This is {plain}: nothing was resampled." if method == "none" else f"{method} is {relation} {plain}."
    real = report["rows"]["real"]
    if report["command"] == "evaluate" and report["metrics"]:
        metrics = report["metrics"]["all"]
        precision, recall = (figure(metrics[name], ".1%") for name in ("precision", "recall"))
        return f"On {real - report['null_labels']:,} labelled rows, precision is {precision} and recall {recall}."
    if report["command"] in ("predict", "evaluate"):
        return f"Scored {real:,} rows, and flagged {report['flagged']:,} as {report['positive']!r}."
    added = ", ".join(f"{count:,} {origin} rows" for origin, count in report["rows"].items() if origin != "real")
    dropped = sum(count for by_class in report.get("dropped", {}).values() for count in by_class.values())
    if dropped:
        return f"Dropped {dropped:,} rows and added {added or 'none'}; {real:,} real rows stay."
    return f"Added {added or 'no rows'} to {real:,} real rows."


def support(report: Json) -> str:
    """What the headline rests on."""
    if (verdict := report.get("verdict")) and report.get("method") == "none" and report["guard"]:
        return f"The guard's floor on novel rows changes its average precision by {report['gain']['rest']:+.3f}."
    if verdict:
        interval = "" if verdict["low"] is None else f" (95% interval {verdict['low']:+.3f} to {verdict['high']:+.3f})"
        doubt = (
            f" These figures depend on the suspect columns: {', '.join(report['suspects'])}."
            if report.get("suspects")
            else ""
        )
        metric = METRIC_NAMES[verdict["metric"]]
        return f"{metric} differs by {verdict['gain']:+.3f}{interval}, from {verdict['basis']}.{doubt}"
    if report["command"] in ("predict", "evaluate"):
        return f"{report['outside_training_range']:.2%} of the rows have a value outside the training range."
    return "No model was trained, so this does not show that they help. `train` and `compare` test that."


def findings(report: Json) -> list[str]:
    """What else a reader should know at once."""
    found = []
    if report["command"] == "train":
        found += _gain(report) + _money(compared(report)) + [_shipped(report)]
        found += [novel_share(report["guard"])] if report["guard"] else []
    elif report.get("metrics"):
        found += _money(compared(report))
    if drift := report.get("drift"):
        moved = [name for name, index in drift["features"].items() if index > MOVED]
        novel = "" if drift["novel_share"] is None else f" {drift['novel_share']:.2%} of the rows are novel."
        shift = f"{', '.join(moved[:5])}{' and more' * (len(moved) > 5)} moved by" if moved else "No feature moved by"
        found.append(f"{shift} a stability index above {MOVED}; the score's is {drift['score']:.3f}.{novel}")
    return found


def _gain(report: Json) -> list[str]:
    if report["method"] != "auto":
        return []
    gain = report["gain"]
    return [f"Of that, {gain['resampling']:+.3f} came from resampling, and {gain['rest']:+.3f} from the rest."]


def _money(models: dict[str, Json]) -> list[str]:
    priced = {name: metrics for name, metrics in models.items() if metrics["money_saved"] is not None}
    if not priced:
        return []
    saved = " ".join(f"{name} saves {metrics['money_saved']:,.0f}." for name, metrics in priced.items())
    return [f"With no model, the positives cost {next(iter(priced.values()))['cost_without_model']:,.0f}. {saved}"]


def _shipped(report: Json) -> str:
    if report["refit"]:
        return (
            "The figures describe the model before its refit. The stored one is the same recipe, trained on all rows."
        )
    return "The figures describe the stored model, which has not seen the test rows."


def novel_share(guard: Json) -> str:
    share = guard["novel_test_negatives"]
    rate = guard["rate"]
    standing = "more than twice" if share > 2 * rate else "less than half" if share < rate / 2 else "near"
    left_out = (
        f" It leaves out {', '.join(guard['left_out'])}, which made the validation rows novel."
        if guard["left_out"]
        else ""
    )
    return f"The guard finds {share:.2%} of the test negatives novel, {standing} its aim of {rate:.2%}.{left_out}"


def pushed(push: Json) -> str:
    """The caption of one feature's plot."""
    ends = []
    for side, place in (("below", 0), ("above", -1)):
        novel = f", and {push['novel_share'][place]:.0%} of the rows are novel" if push["novel_share"] else ""
        ends.append(
            f"Far {side} its range, the mean probability is {push['probability'][place]:.2g} "
            f"(plain XGBoost: {push['baseline'][place]:.2g}){novel}."
        )
    missed = push["novel_share"] and min(push["novel_share"][0], push["novel_share"][-1]) < 0.9
    return f"{push['feature']}: {' '.join(ends)}{' The guard misses such rows.' if missed else ''}"
