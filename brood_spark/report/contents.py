"""What each command reports. These records are `report.json` (docs/outputs.md and docs/evaluate.md have the keys)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from brood_spark.core.records import FLAT
from brood_spark.core.settings.definitions import Cost
from brood_spark.core.settings.fields import Label
from brood_spark.evaluation.metrics import Metrics
from brood_spark.evaluation.operating import Decile, OperatingPoint, QueueDepth
from brood_spark.evaluation.verdict import Verdict
from brood_spark.model.drift import Drift
from brood_spark.tables.description import TableFacts

if TYPE_CHECKING:  # these load the samplers, which scoring does without
    from brood_spark.evaluation.classes import ClassMetrics
    from brood_spark.evaluation.insight import Importances, Push, Response
    from brood_spark.evaluation.segments import Segment
    from brood_spark.evaluation.standings import FoldScores, Standings
    from brood_spark.evaluation.testing import Gain
    from brood_spark.learners.base import WorkerRows
    from brood_spark.sampling.facts import SamplerFacts
    from brood_spark.search.choice import TrialRecord


@dataclass(frozen=True)
class Part:
    rows: int
    positives: int
    first: str | None = None  # under a time split
    last: str | None = None


@dataclass(frozen=True)
class SplitFacts:
    train: Part
    valid: Part
    test: Part
    test_rows_seen_in_training: int
    unused: Mapping[str, Part]  # labelled rows in no part, by the reason: `gap`, `group` or `split_column`


@dataclass(frozen=True)
class Figures:
    test: Metrics
    valid: Metrics


@dataclass(frozen=True)
class GuardFacts:
    rate: float
    prudence: str
    floor: float
    novel_test_negatives: float | None  # their share, which should be near `rate`
    left_out: Sequence[str]  # these made the validation rows novel


@dataclass(frozen=True)
class TrainFacts:
    suspects: Mapping[str, str]
    verdict: Verdict
    method: str
    constraints: Mapping[str, str]  # `increasing` or `decreasing`, by feature
    costs: Cost | None
    metrics: Figures
    baseline: Figures
    class_metrics: "Mapping[str, ClassMetrics] | None"  # `test` and `baseline`, for many classes
    gain: "Gain"
    refit: bool  # whether the stored model is the tested recipe trained again on all rows
    threshold: float
    thresholds: Sequence[OperatingPoint]
    deciles: Sequence[Decile]
    queue: Sequence[QueueDepth]
    split: SplitFacts
    positive_share: float
    guard: GuardFacts | None
    responses: "Sequence[Response]"
    pushes: "Sequence[Push]"
    importances: "Importances" = field(metadata=FLAT)
    table: TableFacts = field(metadata=FLAT)
    sampler: "SamplerFacts" = field(metadata=FLAT)  # of the trial whose `rows` are counted
    rows: Mapping[str, int]
    workers: "Sequence[WorkerRows]"
    trials: "Sequence[TrialRecord]"
    notes: Sequence[str]


@dataclass(frozen=True)
class ScoringFacts:
    rows: Mapping[str, int]
    label: str
    positive: Label
    threshold: float | None  # None where costs choose the alerts
    costs: Cost | None
    mean_probability: float
    flagged: int
    outside_training_range: float
    drift: Drift | None  # None for a model of format 1
    features: Mapping[str, str]
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class EvaluationFacts:
    scoring: ScoringFacts = field(metadata=FLAT)
    null_labels: int
    metrics: Mapping[str, Metrics] | None  # `all`; None without a labelled row
    segments: "Mapping[str, Mapping[str, Segment]]"  # by column and value
    periods: Mapping[str, str]  # `day`, `week` or `month`, for each segment column of dates
    constraints: Mapping[str, str] | None = None  # as the model's own report has them; None without that
    thresholds: Sequence[OperatingPoint] = ()
    deciles: Sequence[Decile] = ()
    queue: Sequence[QueueDepth] = ()
    class_metrics: "Mapping[str, ClassMetrics] | None" = None  # `all`, for many classes
    against: Mapping[str, Metrics] | None = None
    verdict: Verdict | None = None


@dataclass(frozen=True)
class InputFacts:
    table: TableFacts = field(metadata=FLAT)
    rows: Mapping[str, int]


@dataclass(frozen=True)
class ComparisonFacts:
    standings: "Standings" = field(metadata=FLAT)
    only_input: InputFacts | None = field(metadata=FLAT)
    inputs: Mapping[str, InputFacts]  # where there are several
    scores: "Sequence[FoldScores]"


@dataclass(frozen=True)
class Report:
    product: str
    command: str
    facts: object = field(metadata=FLAT)
    fingerprint: str | None
    engine: str
    settings: Mapping[str, object]
    versions: Mapping[str, str]
    timings: Mapping[str, float]
    created: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
