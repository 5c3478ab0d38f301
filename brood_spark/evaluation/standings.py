"""What `compare` concludes from its scores."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field

import pandas as pd

from brood_spark.core.records import FLAT
from brood_spark.core.settings.definitions import Compare
from brood_spark.evaluation.metrics import Metrics
from brood_spark.evaluation.ranks import Ranks, rank_methods
from brood_spark.evaluation.verdict import Verdict, paired_t

METRICS = ["roc_auc", "ap", "dcg", "precision_at_k", "log_loss", "brier", "f1", "mcc"]


@dataclass(frozen=True)
class FoldScores:
    """The metrics of one method with one learner, on one fold of one table."""

    input: str
    method: str
    learner: str
    fold: int
    train_rows: int
    test_rows: int
    valid: Metrics | None
    test: Metrics = field(metadata=FLAT)
    choices: Mapping[str, object] = field(default_factory=dict)
    rows: Mapping[str, int] = field(default_factory=dict)  # artificial ones, by origin


@dataclass(frozen=True)
class Standing:
    learner: str
    method: str
    means: Mapping[str, float] = field(metadata=FLAT)
    verdict: Verdict


@dataclass(frozen=True)
class Winner:
    verdict: Verdict = field(metadata=FLAT)
    method: str
    learner: str


@dataclass(frozen=True)
class Standings:
    verdict: Winner
    summary: list[Standing]
    ranks: dict[str, Ranks]  # by learner, over several tables


def standings(scores: Sequence[FoldScores], settings: Compare) -> Standings:
    """Tests each method against `none` under the same learner, and picks the winner.

    The winner is picked with the test rows in view, since one fold's validation rows are another's test rows.
    So every interval allows for the number of rivals.
    """
    metric = settings.rank_by
    table = pd.DataFrame([vars(score) | asdict(score.test) for score in scores])
    table["merit"] = [
        getattr(score.valid, settings.tune_by) if score.valid else getattr(score.test, metric) for score in scores
    ]
    several = table["input"].nunique() > 1
    overlap = 0.0 if several else float((table["test_rows"] / table["train_rows"]).mean())
    rivals = max(table["method"].nunique() - 1, 1)
    summary = []
    merits = {}
    ranks = {}
    for learner, learners_scores in table.groupby("learner", sort=False):
        units = learners_scores.pivot_table(metric, "input" if several else "fold", "method", sort=False)
        for method, rows in learners_scores.groupby("method", sort=False):
            gains = (units[method] - units["none"]).to_numpy()
            means = rows.groupby("input")[[*METRICS, "merit"]].mean().mean().to_dict()
            merits[learner, method] = means.pop("merit")
            summary.append(
                Standing(
                    learner, method, means, paired_t(metric, gains, overlap, "tables" if several else "folds", rivals)
                )
            )
        if several and units.shape[1] > 1:
            ranks[learner] = rank_methods(list(units.columns), units.to_numpy())
    learner = "xgboost" if "xgboost" in settings.learners else settings.learners[0]
    best = max(
        (standing for standing in summary if standing.learner == learner),
        key=lambda standing: (standing.method != "none", merits[learner, standing.method]),
    )
    return Standings(Winner(best.verdict, best.method, learner), summary, ranks)
