"""The settings. They are plain dataclasses, so executors read them without pydantic."""

from dataclasses import dataclass, field
from typing import Any, Literal

from brood_spark.settings import limits

OVERSAMPLERS = (
    "random",
    "smote",
    "borderline_smote",
    "adasyn",
    "rose",
    "distance_smote",
    "dirichlet_smote",
    "fcrp_smote",
    "bgmm_smote",
)
METHODS = ("none", "weights", *OVERSAMPLERS, "brood", *(f"{name}+brood" for name in OVERSAMPLERS), "auto")

Names = tuple[str, ...]
Label = str | bool | int | float


def setting(default: Any, description: str, **bounds: float) -> Any:
    metadata = {"description": description, **bounds}
    if isinstance(default, dict):
        return field(default_factory=dict, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Brood:
    width: Literal["rot", "class_rot", "knn"] = setting(
        "rot", "A row's width: the rule of thumb for the table or for its class, or from its neighbours"
    )
    query: Literal["minority", "all"] | tuple[Label, ...] = setting(
        "minority", "The classes whose rows get samples: `minority`, `all` or a list of labels"
    )
    query_order: Literal["outlying", "random"] = setting("outlying", "Which queries come first")
    query_fraction: float = setting(1.0, "The leading share of the order that is used", gt=0, le=1)
    score_column: str | None = setting(None, "Outlier scores, highest first, in place of the isolation forest")
    dist_id_ood: float | None = setting(
        None, "Distance from samples to real rows, in widths. Unset: 4, or 1.5 under `knn`", gt=1e-5, le=1e6
    )
    dist_ood: float | None = setting(
        None, "Distance between samples, in widths. Unset: `dist_id_ood` × the closest directions / 10", ge=0
    )
    n_dir_max: int = setting(30, "Directions", ge=2, le=limits.DIRECTIONS)
    n_dir_samp: int = setting(50, "Mitchell's draws for each direction already chosen", ge=1, le=1000)
    directions: str | tuple[tuple[float, ...], ...] | None = setting(
        None, "A `.npy` file of unit vectors over the numeric features that vary, in the input's order"
    )
    k: int | None = setting(None, "Neighbours under `knn`. Unset: 2·n^(4/(d+4))", ge=1)
    knn_sample: int | None = setting(
        None, "Approximate the `knn` widths from this many rows, and report the error", ge=100, le=1_000_000
    )
    max_samples: int | None = setting(
        None, "The budget. Unset: the number of rows, at least 50,000", ge=0, le=limits.ARTIFICIAL_ROWS
    )
    local_labels: bool = setting(False, "Samples take the class that is most over-represented near the query")
    equal_spacing: bool = setting(False, "Queries with smaller widths use fewer directions")
    c_ood_0: float = setting(1.0, "A negative sample's target, as a multiple of the positive share", ge=0)
    c_ood_1: float = setting(1.0, "A positive sample's target, as a multiple of the positive share", ge=0)
    beta_t: float = setting(1.0, "A sample's weight", ge=0)
    hard_labels: bool = setting(False, "Put a sample's class in the label column. This undoes the prudence")


@dataclass(frozen=True)
class Oversample:
    ratio: float = setting(0.2, "The wanted size of each smaller class over that of the largest", gt=0, le=1)
    counts: dict[str, int] = setting({}, "The wanted size of classes by label, in place of `ratio`")
    k: int = setting(5, "Neighbours", ge=1, le=200)
    danger_k: int = setting(10, "`borderline_smote`: the nearest rows that decide on a seed", ge=2, le=200)
    shrinkage: float = setting(1.0, "`rose`: the factor on the rule-of-thumb widths", ge=0)
    dirichlet: Literal["inverse_distance", "uniform", "uniform_random"] = setting(
        "inverse_distance", "`dirichlet_smote`: the variant"
    )
    m: float = setting(100.0, "`dirichlet_smote`: the concentration", ge=1e-100, le=1e12)
    a: float = setting(0.1, "`fcrp_smote`: the pull of a seated customer", ge=1e-12, le=1e12)
    customers: int = setting(10, "`fcrp_smote`: the customers, N", ge=0, le=1000)
    prior: Literal["dirichlet", "dirichlet_process"] = setting("dirichlet", "`bgmm_smote`: the prior")
    components: int = setting(2, "`bgmm_smote`: the mixture's components", ge=1, le=100)


@dataclass(frozen=True)
class Features:
    encoding: Literal["native", "woe", "paper"] | None = setting(
        None, "How categoricals are used. Unset: `native`, or `woe` without a numeric feature; `auto` tries all"
    )
    categorical: Names = setting((), "Columns that are categorical features whatever they look like")
    numeric: Names = setting((), "Numeric columns that are features though they look like row numbers")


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
class Csv:
    encoding: str | None = setting(None, "Such as `windows-1252` or `UTF-16`. Unset: UTF-8")
    delimiter: str | None = setting(None, "Unset: recognised")
    header: bool | None = setting(None, "False names the columns c1, c2, …; true trusts the first line")
    decimal: Literal[".", ","] | None = setting(None, "The decimal mark. Unset: recognised where it is clear")
    missing: Names = setting((), "More words that mean a missing number")


@dataclass(frozen=True)
class Engine:
    cell_rows: int | None = setting(
        None, "The most distinct rows in a cell. Unset: 8 million values, at most 250,000 rows", ge=2
    )
    workers: int | None = setting(None, "XGBoost workers. Unset: one per 40,000 rows, within the slots", ge=1)
    task_values: int = setting(4_000_000, "Trials run as parallel tasks on tables of up to this many values", ge=0)


@dataclass(frozen=True)
class Verify:
    queries: int = setting(200, "How many queries are rechecked by brute force", ge=1, le=100_000)


@dataclass(frozen=True)
class Mlflow:
    tracking_uri: str | None = setting(None, "Log the run there. Unset: nothing is logged")
    experiment: str = setting("brood-spark", "The experiment's name")


@dataclass(frozen=True)
class Settings:
    input: Names = setting((), "A path, a URI or `table:db.name`. `compare` takes several")
    format: str | None = setting(None, "A Spark source format. Unset: by the files' extension")
    where: str | None = setting(None, "A Spark SQL condition on the input")
    output: str | None = setting(None, "The output folder")
    output_table: str | None = setting(None, "Also publish `data/` as this table")
    overwrite: bool = setting(False, "Rerun, and replace an earlier result once the new one is complete")
    model: str | None = setting(None, "`predict`: the output folder of `train`")
    master: str | None = setting(None, "A Spark master, or `sc://` for Spark Connect. Unset: local mode")
    label: str | None = setting(None, "The label column")
    positive: Label | None = setting(None, "The positive label. Unset: 1, true or yes, else the rarer value")
    id: str | None = setting(None, "A column that identifies rows; it fills `_parent`")
    exclude: Names = setting((), "Columns that are carried along and are not features")
    split_column: Names = setting((), "A column of `train`, `valid` and `test`. `compare` takes one per fold")
    group: str | None = setting(None, "Split so that each value of this column stays on one side")
    time: str | None = setting(None, "Split by this column: train on the past, test on the latest rows")
    method: str | None = setting(None, "Unset: `brood` for `resample`, `auto` for `train`")
    methods: Names = setting(("none", "smote", "brood"), "`compare`: the methods")
    seed: int = setting(0, "Seeds every random choice", ge=0, lt=2**31)
    brood: Brood = Brood()
    oversample: Oversample = field(default_factory=Oversample)
    features: Features = Features()
    xgboost: dict[str, Any] = setting({}, "Passed to XGBoost, with `n_estimators` and `early_stopping_rounds`")
    split: Split = Split()
    train: Train = Train()
    compare: Compare = field(default_factory=Compare)
    csv: Csv = Csv()
    read: dict[str, str] = setting({}, "Options for a connector that `format` names")
    engine: Engine = Engine()
    verify: Verify = Verify()
    mlflow: Mlflow = Mlflow()
