"""Tests the model beside plain XGBoost, and gathers what `train` reports."""

from dataclasses import dataclass

from brood_spark.core.settings import Settings
from brood_spark.evaluation import insight
from brood_spark.evaluation.operating import deciles
from brood_spark.evaluation.splits import TEST, TRAIN
from brood_spark.evaluation.suspects import find_suspects
from brood_spark.evaluation.testing import TestResults, tested
from brood_spark.model.pipeline import Pipeline
from brood_spark.report import MODEL_NAMES, Evidence
from brood_spark.report.contents import Figures, GuardFacts, TrainFacts
from brood_spark.workflows.fitting import Search, StoredModel, TestedModels
from brood_spark.workflows.scoring_report import costs_of


@dataclass(frozen=True)
class TestFindings:
    """What the test rows show. It is fixed before the refit sees them."""

    results: TestResults
    metrics: Figures
    baseline: Figures
    responses: list[insight.Response]
    pushes: list[insight.Push]

    @staticmethod
    def of(search: Search, models: TestedModels) -> "TestFindings":
        settings = search.description.settings
        fold = search.split.fold
        model = models.model.pipeline
        baseline = models.baseline.pipeline
        test = search.data.where(lambda rows: fold.parts(rows) == TEST, search.split.counts[TEST])
        results = tested(test, model, baseline, search.choice.unresampled, settings)
        parts = fold.parts(search.drawn)
        test_rows = search.drawn[parts == TEST]
        typical = insight.with_positive_share(test_rows, insight.RESPONSE_ROWS, search.split.positive_share)
        leading = list(search.importances.importance)
        budget = settings.train.alert_budget
        return TestFindings(
            results=results,
            metrics=Figures(results.model.metrics, models.model.validation_metrics(budget)),
            baseline=Figures(results.baseline.metrics, models.baseline.validation_metrics(budget)),
            responses=insight.responses(model, leading, typical, search.drawn[parts == TRAIN]),
            pushes=insight.pushes(model, baseline, leading, test_rows[test_rows.label == 0]),
        )


def train_report(search: Search, findings: TestFindings, stored: StoredModel) -> tuple[TrainFacts, Evidence]:
    """Gathers the facts of `report.json`, and what its plots need."""
    settings = search.description.settings
    split = search.split
    choice = search.choice
    results = findings.results
    resampled = choice.shown.resampled
    assert resampled
    workers = choice.shown.fit().workers
    training_rows = split.facts.train.rows
    names = search.data.schema.names
    signs = search.constraints.signs
    constraints = {names[feature]: "increasing" if sign > 0 else "decreasing" for feature, sign in signs.items()}
    suspects = find_suspects(
        search.drawn, split.fold, search.data.schema, split.level_counts, training_rows, bool(settings.group)
    )
    facts = TrainFacts(
        suspects={**suspects, **search.late_dates},
        verdict=results.verdict,
        method=str(settings.method),
        constraints=constraints,
        costs=costs_of(stored.pipeline),
        metrics=findings.metrics,
        baseline=findings.baseline,
        class_metrics=results.class_metrics,
        gain=results.gain,
        refit=stored.refit,
        threshold=stored.pipeline.threshold,
        thresholds=results.thresholds,
        deciles=deciles(results.model),
        queue=results.queue,
        split=split.facts,
        positive_share=stored.positive_share,
        guard=_guard_facts(stored.pipeline, results.novel_negatives, settings),
        responses=findings.responses,
        pushes=findings.pushes,
        importances=search.importances.constrained(constraints),
        table=search.description.facts,
        sampler=resampled.facts,
        rows={"real": sum(worker.real for worker in workers) or training_rows, **resampled.counts},
        workers=workers,
        trials=choice.trials,
        notes=[*choice.notes, *resampled.notes, *stored.notes],
    )
    curves = dict(zip(MODEL_NAMES, (results.model.bins, results.baseline.bins), strict=True))
    return facts, Evidence(choice.shown.picture, search.data.classes, curves)


def _guard_facts(model: Pipeline, novel: float | None, settings: Settings) -> GuardFacts | None:
    if not (guard := model.guard):
        return None
    left_out = [model.schema.names[feature] for feature in guard.detector.left_out]
    return GuardFacts(settings.guard.rate, guard.prudence, guard.floor, novel, left_out)
