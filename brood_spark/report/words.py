"""A report's findings as sentences, for the page and the terminal.

They read `report.json` as any release wrote it, so keys that came later may be absent.
"""

from brood_spark.core.records import Json
from brood_spark.report.drift_words import drift_findings

METRIC_NAMES = {
    "ap": "Average precision",
    "roc_auc": "ROC-AUC",
    "gini": "Gini",
    "ks": "KS",
    "precision_at_k": "Precision in the top k rows",
    "dcg": "DCG",
    "log_loss": "Log loss",
    "brier": "Brier score",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "mcc": "MCC",
}
METRIC_MEANINGS = {
    "ap": "The area under the precision-recall curve. Random scores get the share of positives.",
    "roc_auc": "The chance that a positive outranks a negative. Random scores get 0.5.",
    "gini": "2 × ROC-AUC − 1.",
    "ks": "Kolmogorov–Smirnov: the widest gap between the two classes' cumulative distributions of scores.",
    "precision_at_k": "The share of positives among the k highest scores. k is the alert budget in rows if training "
    "has one, and else the number of positives.",
    "dcg": "Discounted cumulative gain: a sum over the positives in the top rows, in which higher ranks count more. "
    "It grows with the table.",
    "log_loss": "The mean negative log-likelihood of the labels. Lower is better.",
    "brier": "The mean squared error of the probabilities. Lower is better.",
    "precision": "The share of the alerts that are positive.",
    "recall": "The share of the positives that get an alert.",
    "f1": "The harmonic mean of precision and recall.",
    "mcc": "Matthews correlation of the alerts with the labels.",
}
LEARNER_NAMES = {"xgboost": "plain XGBoost", "logistic": "plain logistic regression", "knn": "plain nearest neighbours"}
RELATIONS = {"better": "better than", "worse": "worse than", "no clear difference": "not clearly better than"}
CAUGHT_SHARE = 0.9  # of the rows far beyond a feature's range, which a guard that watches it marks as novel


def figure(value: float | None, form: str = ".4f") -> str:
    """Formats a number that may be missing."""
    return "n/a" if value is None else format(value, form)


def amount(value: float | None) -> str:
    """Formats a count of rows, which weights and tied scores can make fractional."""
    return figure(value, ",.1f").removesuffix(".0")


def metric_name(key: str, metrics: Json) -> str:
    """Names a metric, with the k of `precision_at_k` where that is known."""
    if key == "precision_at_k" and metrics.get("k") is not None:
        return f"Precision in the top k = {amount(metrics['k'])} rows"
    return METRIC_NAMES[key]


def compared(report: Json) -> dict[str, Json]:
    """Returns the metrics of the model and of its rival, by their names."""
    if report["command"] == "train":
        return {"This model": report["metrics"]["test"], "Plain XGBoost": report["baseline"]["test"]}
    rival = {"The other model": report["against"]["all"]} if report["against"] else {}
    return {"This model": report["metrics"]["all"]} | rival


def headline(report: Json) -> str:
    """States the main result in one sentence."""
    if report.get("verdict"):
        return _verdict_headline(report)
    real = report["rows"]["real"]
    if report["command"] == "evaluate" and report["metrics"]:
        metrics = report["metrics"]["all"]
        precision, recall = (figure(metrics[name], ".1%") for name in ("precision", "recall"))
        labelled = real - report["null_labels"]
        return f"On {labelled:,} labelled rows, the alerts have a precision of {precision} and a recall of {recall}."
    if report["command"] in ("predict", "evaluate"):
        return f"Scored {real:,} rows, and flagged {report['flagged']:,} as {report['positive']!r}."
    added = ", ".join(f"{count:,} {origin} rows" for origin, count in report["rows"].items() if origin != "real")
    dropped = sum(count for by_class in report.get("dropped", {}).values() for count in by_class.values())
    if dropped:
        return f"Dropped {dropped:,} rows and added {added or 'none'}; {real:,} real rows stay."
    return f"Added {added or 'no rows'} to {real:,} real rows."


def _verdict_headline(report: Json) -> str:
    verdict = report["verdict"]
    relation = RELATIONS[verdict["outcome"]]
    metric = _in_sentence(verdict["metric"])
    if report["command"] == "evaluate":
        column = report["settings"].get("against_column")
        return f"This model is {relation} {f'the scores in {column!r}' if column else 'the other model'} on {metric}."
    method = verdict.get("method", report.get("method"))
    plain = LEARNER_NAMES[verdict.get("learner", "xgboost")]
    if method == "none":
        return f"This is {plain}: nothing was resampled."
    subject = f"This model (method {method})" if report["command"] == "train" else f"The method {method}"
    return f"{subject} is {relation} {plain} on {metric}."


def support(report: Json) -> str:
    """Gives the figures that the headline rests on."""
    if report.get("verdict"):
        suspects = ", ".join(map(repr, report.get("suspects", ())))
        doubt = f" These figures depend on the suspect columns: {suspects}." if suspects else ""
        return (_plain_support(report) if report.get("method") == "none" else _verdict_support(report)) + doubt
    if report["command"] == "evaluate" and report["metrics"]:
        return _ranking(report["metrics"]["all"])
    if report["command"] in ("predict", "evaluate"):
        return _outside_range(report)
    return "No model was trained, so this does not show that resampling helps. The train and compare commands test it."


def _plain_support(report: Json) -> str:
    ranking = f"On the test rows: {_ranking(report['metrics']['test'])}"
    if not report.get("guard") or report["guard"]["prudence"] == "off":
        return ranking
    change = report["gain"]["rest"]
    return f"{ranking} The guard's minimum probability for novel rows changes average precision by {change:+.3f}."


def _verdict_support(report: Json) -> str:
    verdict = report["verdict"]
    text = f"{METRIC_NAMES[verdict['metric']]} differs by {_difference(verdict)}."
    if on_auc := verdict.get("roc_auc"):
        text += f" On ROC-AUC it is {RELATIONS[on_auc['outcome']]} that model: {_difference(on_auc)}."
    return f"{text} This comes from {verdict['basis']}."


def _difference(verdict: Json) -> str:
    return f"{verdict['gain']:+.3f}{_interval(verdict['low'], verdict['high'], '+.3f')}"


def _interval(low: float | None, high: float | None, form: str = ".3f") -> str:
    return "" if low is None else f" (95% interval {figure(low, form)} to {figure(high, form)})"


def _ranking(metrics: Json) -> str:
    if metrics["roc_auc"] is None:
        return "The labelled rows hold one class only, so the ranking cannot be measured."
    ap, roc_auc = (
        f"{metrics[key]:.3f}{_interval(metrics.get(f'{key}_low'), metrics.get(f'{key}_high'))}"
        for key in ("ap", "roc_auc")
    )
    return f"Average precision is {ap}, and ROC-AUC is {roc_auc}."


def _in_sentence(metric: str) -> str:
    return "average precision" if metric == "ap" else METRIC_NAMES[metric]


def _outside_range(report: Json) -> str:
    share = report["outside_training_range"]
    return f"{share:.2%} of the rows have a number outside its training range, or a level that training lacked."


def findings(report: Json) -> list[str]:
    """Lists what else a reader should know at once."""
    if report["command"] == "train":
        guard = [novel_share(report["guard"])] if report.get("guard") else []
        return [
            *_classes(report),
            *_gain(report),
            *_money(compared(report)),
            _which_model(report),
            *guard,
            *_queue(report),
        ]
    if not report.get("metrics"):
        return drift_findings(report)
    money = _money(compared(report))
    drift = drift_findings(report)
    return [*_classes(report), *money, *_calibration(report), *drift, _outside_range(report), *_queue(report)]


def _classes(report: Json) -> list[str]:
    if not (by_model := report.get("class_metrics")):
        return []
    own, *plain = (
        f"{metrics['mean_ap']:.3f}, with a log loss of {metrics['log_loss']:.3f}" if metrics["mean_ap"] else "unknown"
        for metrics in by_model.values()
    )
    beside = f" Plain XGBoost's is {plain[0]}." if plain else ""
    return [
        f"Mean average precision over the classes is {own}.{beside} "
        "The other figures count every class but the largest as positive."
    ]


def _gain(report: Json) -> list[str]:
    if report["method"] != "auto" or not (gain := report.get("gain")):
        return []
    return [
        f"Of the difference in average precision, {gain['resampling']:+.3f} comes from resampling, and "
        f"{gain['rest']:+.3f} from tuning, encoding, ensembling and the guard."
    ]


def _money(models: dict[str, Json]) -> list[str]:
    priced = {name: metrics for name, metrics in models.items() if metrics.get("money_saved") is not None}
    if not priced:
        return []
    cost = next(iter(priced.values()))["cost_without_model"]
    saved = " ".join(f"{name} saves {metrics['money_saved']:,.0f}." for name, metrics in priced.items())
    return [f"With no model, the missed positives would cost {cost:,.0f}. {saved} That is net of the alerts' cost."]


def _which_model(report: Json) -> str:
    if report.get("refit"):
        return (
            "The test figures are of the model as it was before it saw the test rows. "
            "The stored model has the same settings, and was then trained again on all rows."
        )
    return "The test figures are of the stored model, which has not seen the test rows."


def _calibration(report: Json) -> list[str]:
    bands = report["deciles"]
    if not bands or "expected_positives" not in bands[0]:
        return []
    expected, observed = (sum(band[key] for band in bands) for key in ("expected_positives", "positives"))
    return [f"The probabilities add up to {expected:,.0f} expected positives, and {observed:,.0f} were observed."]


def _queue(report: Json) -> list[str]:
    if not (depths := report.get("queue")):
        return []
    depth = next((depth for depth in depths if depth["chosen"]), depths[-1])
    return [
        f"With {amount(depth['alerts'])} alerts, a review queue sorted by probability catches "
        f"{amount(depth['by_probability'])} positives. Sorted by _priority, which gives some alerts to novel rows, "
        f"it catches {amount(depth['by_priority'])}."
    ]


def novel_share(guard: Json) -> str:
    """Says how many ordinary test rows the guard marks, and which features it ignores."""
    share = guard["novel_test_negatives"]
    rate = guard["rate"]
    gap = " That is more than twice as many." if share > 2 * rate else ""
    gap = " That is less than half as many." if share < rate / 2 else gap
    names = ", ".join(map(repr, guard["left_out"]))
    left_out = f" It ignores {names}, which alone made the validation rows look novel." if names else ""
    return (
        f"The guard, which marks rows unlike the training rows as novel, marks {share:.2%} of the test negatives "
        f"(expected: {rate:.2%}).{gap}{left_out}"
    )


def pushed(push: Json) -> str:
    """Writes the caption of one feature's plot beyond its training range."""
    ends = []
    for side, place in (("below", 0), ("above", -1)):
        novel = f", and {push['novel_share'][place]:.0%} of the rows are novel" if push["novel_share"] else ""
        ends.append(
            f"Far {side} its range, the mean probability is {push['probability'][place]:.2g} "
            f"(plain XGBoost: {push['baseline'][place]:.2g}){novel}."
        )
    missed = push["novel_share"] and min(push["novel_share"][0], push["novel_share"][-1]) < CAUGHT_SHARE
    return f"{push['feature']}: {' '.join(ends)}{' The guard misses such rows.' if missed else ''}"


def response(curve: Json) -> str:
    """Writes the caption of one feature's partial dependence plot."""
    points = sorted(zip(curve["probability"], curve["values"], strict=True))
    lowest, highest = (
        f"{probability:.2%} at {repr(value) if isinstance(value, str) else format(value, ',.10g')}"
        for probability, value in (points[0], points[-1])
    )
    return f"{curve['feature']}: the mean probability runs from {lowest} to {highest}."
