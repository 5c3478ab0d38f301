"""What `compare` concludes from its scores."""

from dataclasses import asdict
from typing import Any

import pandas as pd

from brood_spark.core.settings.definitions import Compare
from brood_spark.selection.ranks import rank_methods
from brood_spark.selection.verdict import paired_t

METRICS = ["roc_auc", "ap", "dcg", "precision_at_k", "log_loss", "brier", "f1", "mcc"]


def standings(scores: list[dict[str, Any]], settings: Compare) -> dict[str, Any]:
    """Each method against `none` under the same learner; a verdict on the one that validation rows favour."""
    table, metric = pd.DataFrame(scores), settings.rank_by
    table["merit"] = [own["valid"].get(settings.tune_by, own[metric]) for own in scores]
    several, overlap = table["input"].nunique() > 1, float((table["test_rows"] / table["train_rows"]).mean())
    summary, ranks = [], {}
    for learner, own in table.groupby("learner", sort=False):
        units = own.pivot_table(metric, "input" if several else "fold", "method", sort=False)
        for method, rows in own.groupby("method", sort=False):
            gains = (units[method] - units["none"]).to_numpy()
            verdict = paired_t(metric, gains, 0 if several else overlap, "tables" if several else "folds")
            means = rows.groupby("input")[[*METRICS, "merit"]].mean().mean().to_dict()
            summary.append({"learner": learner, "method": method, **means, "verdict": asdict(verdict)})
        if several and units.shape[1] > 1:
            ranks[learner] = rank_methods(list(units.columns), units.to_numpy())
    learner = "xgboost" if "xgboost" in settings.learners else settings.learners[0]
    best = max(
        (own for own in summary if own["learner"] == learner), key=lambda own: (own["method"] != "none", own["merit"])
    )
    verdict = best["verdict"] | {"method": best["method"], "learner": learner}
    return {
        "verdict": verdict,
        "summary": [{k: v for k, v in own.items() if k != "merit"} for own in summary],
        "ranks": ranks,
    }
