"""Model quality on the papers' public tables, through `compare`, beside the published figures."""

from pathlib import Path
from typing import Any

import pandas as pd
from scipy import stats

import brood_spark
from benchmarks.data import Data
from benchmarks.measure import header, row
from brood_spark.core.settings import load
from brood_spark.publishing.output import AlreadyDone
from brood_spark.workflows import compare
from brood_spark.workflows.engines import engine_for

CONF = Path(__file__).parents[1] / "conf"
TREES = {"xgboost.reg_lambda": [10], "xgboost.max_depth": [5], "xgboost.subsample": [0.5], "compare.l2": [1]}
SUBSETS = {
    "benchmark": TREES | {"brood.c_ood_0": [0.5], "brood.c_ood_1": [0.5, 2]},
    "imbalanced": TREES | {"brood.c_ood_1": [1, 5, 100]},
}
SLIDES_REPEATS = 2


def compared(
    data: Data, name: str, tables: list[Path], config: str | None, settings: dict[str, Any]
) -> tuple[Any, Any]:
    """The report and its scores. With --work, a finished comparison is read back instead of rerun."""
    own = load(config and str(CONF / config), settings | {"input": list(map(str, tables)), "output": data.work / name})
    with engine_for(own) as engine:
        try:
            report = compare.run(engine, own)
        except AlreadyDone as done:
            report = done.report
    scores = pd.DataFrame(report["scores"])
    return report, scores.assign(dataset=[Path(path).stem for path in scores["input"]])


def published(data: Data) -> tuple[pd.DataFrame, dict[str, list[Path]]]:
    """The paper's scores, and its tables by kind."""
    scores = pd.read_csv(data.public / "paper" / "published_scores.csv")
    imbalanced = set(scores.dataset[scores.method == "smote"])
    kinds = {"benchmark": set(scores.dataset) - imbalanced, "imbalanced": imbalanced}
    return scores, {
        kind: [data.public / "paper" / f"{name}.parquet" for name in sorted(own)] for kind, own in kinds.items()
    }


def print_ranks(report: dict[str, Any], learner: str) -> None:
    ranks = report["ranks"][learner]
    print(
        f"\n{learner}: Friedman p = {ranks['friedman_p']:.3g}; critical difference {ranks['critical_difference']:.2f}\n"
    )


def paper(data: Data) -> None:
    (theirs, tables), counts = published(data), {}
    for kind, metrics in (("benchmark", ["roc_auc"]), ("imbalanced", ["ap", "dcg"])):
        report, scores = compared(data, kind, tables[kind], f"paper-{kind}.toml", {"compare.grid": SUBSETS[kind]})
        known = theirs[theirs.dataset.isin(scores.dataset)].pivot_table("value", "method", "metric")
        header(
            f"{len(tables[kind])} {kind} sets",
            *(f"{m}{own}" for m in metrics for own in ("", ", published")),
            "Mean rank",
        )
        for own in report["summary"]:
            if own["learner"] == "xgboost" or own["method"] == "none":
                name = (
                    own["method"]
                    if own["method"] != "none"
                    else {"xgboost": "xgb", "logistic": "logit"}[own["learner"]]
                )
                rank = report["ranks"]["xgboost"]["mean_ranks"][own["method"]] if own["learner"] == "xgboost" else ""
                row(name, *(value for m in metrics for value in (own[m], known[m][name])), rank)
        print_ranks(report, "xgboost")
        sampled = scores[scores.method.str.startswith("brood") & (scores.learner == "xgboost")]
        counts |= (
            sampled.groupby(["dataset", sampled.method.str[-3:]])["rows"]
            .agg(lambda own: own.str["brood"].mean())
            .to_dict()
        )
    wanted = pd.read_csv(data.public / "paper" / "sample_counts.csv")
    header("Samples, mean of four splits", "Width", "Ours", "By definition", "Off by")
    for own in wanted.itertuples():
        found = counts[own.dataset, own.width]
        row(
            own.dataset,
            own.width,
            f"{found:.1f}",
            f"{own.by_definition:.1f}",
            f"{found / max(own.by_definition, 1e-9) - 1:+.1%}",
        )


def slides(data: Data) -> None:
    methods = [*load(str(CONF / "slides.toml"), {}).methods, "dirichlet_m1", "fcrp_a1", "bgmm_4"]
    tables = sorted((data.public / "slides").glob("*.parquet"))
    report, scores = compared(
        data, "slides", tables, "slides.toml", {"compare.repeats": SLIDES_REPEATS, "methods": methods}
    )
    means = scores.pivot_table("f1", "method", "learner", sort=False)
    header(f"{len(tables)} sets", "F1, logistic", "Mean rank", "F1, neighbours", "Mean rank")
    for method, own in means.iterrows():
        row(
            method,
            *(
                value
                for name in ("logistic", "knn")
                for value in (own[name], report["ranks"][name]["mean_ranks"][method])
            ),
        )
    for learner in report["ranks"]:
        print_ranks(report, learner)


def auto(data: Data) -> None:
    """`auto` beside the plain XGBoost of its report, which learns from the same rows, on the paper's four splits."""
    results = []
    for path in published(data)[1]["imbalanced"]:
        table = pd.read_parquet(path)
        features = table.filter(regex="^(?!split_)")
        for split in table.filter(regex="^split_"):
            report = brood_spark.train(
                features.assign(split=table[split]), "label", positive=1, split_column="split"
            ).report
            ours = report["metrics"]["test"]
            plain = report["baseline"]["test"]
            results.append([path.stem, ours["ap"], plain["ap"], ours["dcg"], plain["dcg"]])
    names = ["The paper's sets", "AP, auto", "AP, plain", "DCG, auto", "DCG, plain"]
    means = pd.DataFrame(results, columns=names).groupby(names[0]).mean()
    header(*names)
    for dataset, figures in [*means.iterrows(), ("**Mean**", means.mean())]:
        row(dataset, *figures)
    gains = means["AP, auto"] - means["AP, plain"]
    low, high = stats.ttest_1samp(gains, 0).confidence_interval()
    print(f"\nThe gain in AP is {gains.mean():.3f}, with a 95% interval over the sets of {low:.3f} to {high:.3f}.\n")


BENCHMARKS = {own.__name__: own for own in (paper, slides, auto)}
