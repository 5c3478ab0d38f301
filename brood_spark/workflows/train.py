"""`train`: split, resample the training rows, fit, and test beside plain XGBoost."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from brood_spark.core.progress import Timings
from brood_spark.core.settings import Settings
from brood_spark.engines.spark.engine import SparkEngine as Engine
from brood_spark.engines.spark.preflight import with_workers_checked
from brood_spark.errors import InputError
from brood_spark.features.dataset import Dataset
from brood_spark.learners.boosting import check_parameters
from brood_spark.report import MODEL_NAMES, Evidence
from brood_spark.sampling.table import Table
from brood_spark.scoring.model import Model
from brood_spark.selection.insight import far_rows, importance
from brood_spark.selection.metrics import Scored, measure
from brood_spark.selection.search import best_few, trials_for
from brood_spark.selection.splits import PARTS, TEST, TRAIN, VALID, Fold, one_split, overlap, part_counts
from brood_spark.selection.trials import Ensemble, Outcome, run_trials
from brood_spark.selection.verdict import paired_bootstrap
from brood_spark.tables.layout import Layout
from brood_spark.workflows.job import Job, Report
from brood_spark.workflows.resample import refuse_several_splits


@dataclass(frozen=True)
class Training:
    model: Model
    facts: Report
    evidence: Evidence


def checked(engine: Engine, settings: Settings) -> Settings:
    check_parameters(settings.xgboost)
    return with_workers_checked(engine, replace(settings, method=settings.method or "auto"))


def binary_dataset(layout: Layout) -> Dataset:
    if layout.positive is None:
        shown = ", ".join(map(repr, layout.classes[:6]))
        raise InputError(
            f"The label has {len(layout.classes)} classes ({shown}), and a model needs two. "
            "Name one with --positive to train it against the rest."
        )
    return layout.dataset(binary=True)


def fit(layout: Layout, timings: Timings) -> Training:
    settings, data = layout.settings, binary_dataset(layout)
    refuse_several_splits(settings)
    with timings.step("split"):
        fold = one_split(data, settings)
        counts = part_counts(data, [fold], needed=(TRAIN, VALID, TEST))[0]
        split: Report = {
            part: {"rows": int(own.sum()), "positives": int(own[1])} for part, own in zip(PARTS, counts, strict=False)
        }
        if settings.split_column or settings.group or settings.time:
            split["test_rows_seen_in_training"] = overlap(data, fold)
    with timings.step("train"):
        outcomes = run_trials(data, [fold], trials_for(data, settings), settings, contest=False)
        chosen = best_few(outcomes) if settings.method == "auto" else outcomes[-1:]
        for outcome in (outcomes[0], *chosen):
            if outcome.refusal:
                raise InputError(outcome.refusal)
        models = Ensemble.of(chosen), Ensemble.of(outcomes[:1])
    with timings.step("evaluate"):
        facts, curves = _evaluate(data, fold, models, settings)
        raw = Table.of_floats(fold.only(data.rows, TRAIN), data.classes, len(data.schema.numeric))
        far = [model(far_rows(raw)) for model in models]

    ranges = np.array([raw.survey.overall.low, raw.survey.overall.high])
    label_type = layout.columns.kinds[layout.label] if len(layout.classes) == 2 else "string"
    classes = tuple(map(str, data.classes)) if label_type == "string" else data.classes
    model = Model(data.schema, models[0], layout.label, label_type, classes, facts["threshold"], ranges)
    facts |= _choice_facts(outcomes, chosen, int(counts[TRAIN].sum())) | {
        "method": settings.method,
        "split": split,
        "positive_share": float(counts[TRAIN, 1] / counts[TRAIN].sum()),
        "far_rows": {
            name: {"mean": float(own.mean()), "deviation": float(own.std())}
            for name, own in zip(("model", "baseline"), far, strict=True)
            if len(own)
        },
        "importance": importance(models[0], data.schema),
    }
    picture = next((own.picture for own in chosen if own.resampled and own.resampled.counts), chosen[0].picture)
    return Training(model, layout.facts | facts, Evidence(picture, data.classes, curves, far))


def _evaluate(
    data: Dataset, fold: Fold, models: tuple[Ensemble, Ensemble], settings: Settings
) -> tuple[Report, dict[str, np.ndarray]]:
    def both(part: int) -> Any:
        return (
            fold.only(data.rows, part)
            .map(lambda rows: [Scored(rows.label == 1, model(rows)) for model in models])
            .keep()
        )

    valid, test, budget = both(VALID), both(TEST), settings.train.alert_budget
    facts, curves = dict[str, Any](), {}
    for i, name in enumerate(("metrics", "baseline")):
        tuned = measure(valid.map(lambda pair, i=i: pair[i]), alert_budget=budget)
        tested = measure(test.map(lambda pair, i=i: pair[i]), tuned.threshold, budget)
        facts[name] = {"test": tested.metrics, "valid": tuned.metrics}
        facts.setdefault("threshold", tuned.threshold)
        curves[MODEL_NAMES[i]] = tested.bins
    gain = facts["metrics"]["test"]["ap"] - facts["baseline"]["test"]["ap"]
    return facts | {"verdict": asdict(paired_bootstrap(test, gain, settings.seed))}, curves


def _choice_facts(outcomes: list[Outcome], chosen: list[Outcome], real_rows: int) -> Report:
    """The row counts and BROOD's figures are those of the best chosen trial that added rows."""
    shown = next((own for own in chosen if own.resampled and own.resampled.counts), chosen[0])
    assert shown.resampled and shown.member
    trials = [
        {
            "choices": own.trial.choices,
            "chosen": any(own is other for other in chosen),
            "valid": own.valid,
            "refusal": own.refusal,
        }
        for own in outcomes
    ]
    return shown.resampled.facts | {
        "rows": {"real": real_rows, **shown.resampled.counts},
        "workers": list(shown.member.scorer.trained_on),
        "trials": trials,
        "notes": list(shown.resampled.notes),
    }


def run(engine: Engine, settings: Settings) -> Report:
    job = Job(engine, "train", checked(engine, settings))
    layout = job.layout(settings.input[0])
    with job.writing(layout.fingerprint):
        result = fit(layout, job.timings)
        return job.publish(result.facts, result.evidence, result.model.files())
