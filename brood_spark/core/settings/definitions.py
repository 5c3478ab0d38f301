"""The settings. They are plain dataclasses, so executors read them without pydantic."""

from dataclasses import dataclass, field
from typing import Any, Literal

from brood_spark.core.settings.external import Csv, Excel, Mlflow
from brood_spark.core.settings.fields import Label, Names, setting
from brood_spark.core.settings.history import History
from brood_spark.core.settings.samplers import Brood, Oversample, Undersample


@dataclass(frozen=True)
class Guard:
    enabled: bool = setting(True, "Fit the guard, which tells how unlike the training rows a row is")
    rate: float = setting(0.005, "The share of ordinary rows that count as novel", gt=0, lt=1)
    prudence: Literal["floor", "both", "off"] | None = setting(
        None, "What a novel row's probability becomes. Unset: `floor`, or `off` under monotone constraints"
    )
    c: float = setting(1.0, "That floor, as a multiple of the positive share", ge=0)
    share: float = setting(0.56, "The guard's part of the false alerts in a queue ordered by `_priority`", ge=0, le=1)


@dataclass(frozen=True)
class Features:
    encoding: Literal["native", "woe", "paper"] | None = setting(
        None, "How categoricals are used. Unset: `native`, or `woe` without a numeric feature; `auto` tries all"
    )
    categorical: Names = setting((), "Columns that are categorical features whatever they look like")
    numeric: Names = setting((), "Columns of numbers that are numeric features though they look like ids")
    increasing: Names = setting((), "Numeric features in which `probability` may only rise")
    decreasing: Names = setting((), "Numeric features in which `probability` may only fall")


@dataclass(frozen=True)
class Cost:
    miss: float | str | None = setting(None, "What a missed positive costs: a number, or a column")
    alert: float | str | None = setting(None, "What an alert costs: a number, or a column")

    @property
    def columns(self) -> list[str]:
        return [cost for cost in (self.miss, self.alert) if isinstance(cost, str)]


@dataclass(frozen=True)
class Predict:
    prefix: str = setting("", "Goes before the name of every added column. Given to `train`, it stays with the model")
    accept_drift: bool = setting(
        False, "Score a batch even if a feature is mostly null or unseen, or its past is missing"
    )
    threshold: float | None = setting(
        None, "Flag the rows from this probability up. Unset: the model's own rule", ge=0, le=1
    )
    absent_is_null: bool = setting(False, "Given to `train`: `predict_one` reads a key that a row lacks as null")


@dataclass(frozen=True)
class Codes:
    names: dict[str, str] = setting({}, "The text of a reason, by feature. Features with one text are one reason")
    hidden: Names = setting((), "Features that are never given as reasons")


@dataclass(frozen=True)
class Split:
    valid: float = setting(0.2, "The share of validation rows", gt=0, lt=1)
    test: float = setting(0.2, "The share of test rows", gt=0, lt=1)
    gap: float = setting(0.0, "With `time`: days (or the column's units) left out before each cut", ge=0)


@dataclass(frozen=True)
class Train:
    trials: int = setting(36, "`auto`: the most models that are tried", ge=1, le=1000)
    alert_budget: float | None = setting(
        None, "Set the threshold to flag at most this share of rows. Unset: the best F1", gt=0, le=1
    )
    calibrate: bool = setting(True, "Correct the probabilities that oversampling or weights distort")
    refit: bool | None = setting(None, "After the test, train again on all rows. Unset: yes, without a split column")
    time_limit: float | None = setting(None, "`auto`: seconds, after which it takes the best model so far", gt=0)
    negatives_per_positive: int = setting(
        12, "`auto`: on a large table, models learn from a draw of this many, and at least 100,000. 0 takes all", ge=0
    )
    max_rows: int = setting(12_000_000, "`auto`: past this many rows, models learn from a draw of negatives", ge=1000)


@dataclass(frozen=True)
class Compare:
    learners: tuple[Literal["xgboost", "logistic", "knn"], ...] = setting(("xgboost",), "The classifiers")
    folds: int = setting(4, "Folds, without a split column. Each tests one part and tunes on the next", ge=3)
    repeats: int = setting(1, "How often the folds are drawn anew", ge=1, le=100)
    validation: bool = setting(True, "Off: train on the validation part too, tune nothing, cut at 0.5")
    tune_by: Literal["ap", "roc_auc", "dcg"] = setting("ap", "The validation metric that picks from the grid")
    rank_by: Literal["ap", "roc_auc", "dcg", "f1", "mcc"] = setting("ap", "The test metric that is ranked")
    grid: dict[str, list[Any]] = setting({}, 'Values to try, by setting: `"brood.c_ood_1" = [1, 5]`')
    variants: dict[str, dict[str, Any]] = setting({}, "Named groups of settings, to list in `methods`")
    l2: float = setting(1.0, "The L2 penalty of logistic regression", ge=0)
    neighbours: int = setting(5, "The k of the k-nearest-neighbours classifier", ge=1)


@dataclass(frozen=True)
class Engine:
    cell_rows: int | None = setting(
        None, "The most distinct rows in a cell. Unset: 8 million values, at most 250,000 rows", ge=2
    )
    workers: int | None = setting(None, "XGBoost workers. Unset: one on one machine, else one per 40,000 rows", ge=1)
    task_values: int = setting(4_000_000, "Trials run as parallel tasks on tables of up to this many values", ge=0)


@dataclass(frozen=True)
class Verify:
    queries: int = setting(200, "How many queries are rechecked by brute force", ge=1, le=100_000)


@dataclass(frozen=True)
class Settings:
    input: Names = setting((), "A path, a URI or `table:db.name`. `compare` takes several")
    format: str | None = setting(None, "A Spark source format. Unset: by the files' extension")
    where: str | None = setting(None, "A Spark SQL condition on the input")
    output: str | None = setting(None, "The output folder")
    output_table: str | None = setting(None, "Also publish `data/` as this table")
    overwrite: bool = setting(False, "Rerun, and replace an earlier result once the new one is complete")
    model: str | None = setting(None, "The output folder of `train`")
    against: str | None = setting(None, "`evaluate`: a second model, to test the first against")
    against_column: str | None = setting(None, "`evaluate`: a column of another model's scores, to test against")
    segment: Names = setting((), "`evaluate`: columns for each of whose values the metrics are given")
    reasons: int = setting(0, "`predict`: list this many features that raise each row most", ge=0, le=100)
    master: str | None = setting(
        None, "A Spark master, or `sc://` for Spark Connect. Unset: in the process, or local mode"
    )
    label: str | None = setting(None, "The label column")
    positive: Label | tuple[Label, ...] | None = setting(
        None, "The positive label, or several. Unset: 1, true or yes, else the rarer value; for `train`, many classes"
    )
    id: str | None = setting(None, "A column that identifies rows; it fills `_parent`")
    weight: str | None = setting(None, "A column of row weights, finite and not negative")
    exclude: Names = setting((), "Columns that are carried along and are not features")
    split_column: Names = setting((), "A column of `train`, `valid` and `test`. `compare` takes one per fold")
    group: str | None = setting(None, "Split so that each value of this column stays on one side")
    time: str | None = setting(None, "Split by this column: train on the past, test on the latest rows")
    entity: Names = setting((), "With `time`: the ids, such as a card or a shop, whose past becomes features")
    label_delay: str | None = setting(None, "With `time`: how long a label takes to arrive, such as `7d`")
    method: str | None = setting(None, "Unset: `brood` for `resample`, `auto` for `train`")
    methods: Names = setting(("none", "smote", "brood"), "`compare`: the methods")
    seed: int = setting(0, "Seeds every random choice", ge=0, lt=2**31)
    brood: Brood = Brood()
    oversample: Oversample = field(default_factory=Oversample)
    undersample: Undersample = field(default_factory=Undersample)
    guard: Guard = Guard()
    features: Features = Features()
    xgboost: dict[str, Any] = setting({}, "Passed to XGBoost, with `n_estimators` and `early_stopping_rounds`")
    split: Split = Split()
    train: Train = Train()
    cost: Cost = Cost()
    predict: Predict = Predict()
    codes: Codes = field(default_factory=Codes)
    compare: Compare = field(default_factory=Compare)
    history: History = History()
    csv: Csv = Csv()
    excel: Excel = Excel()
    read: dict[str, str] = setting({}, "Options for a connector that `format` names")
    engine: Engine = Engine()
    verify: Verify = Verify()
    mlflow: Mlflow = Mlflow()
