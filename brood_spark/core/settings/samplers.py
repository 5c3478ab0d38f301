"""The methods' names and their settings."""

from dataclasses import dataclass
from typing import Literal

from brood_spark.core.settings import limits
from brood_spark.core.settings.fields import Label, Names, setting
from brood_spark.errors import InputError, nearest

OVERSAMPLERS = (
    "random",
    "smote",
    "borderline_smote",
    "adasyn",
    "kmeans_smote",
    "rose",
    "distance_smote",
    "dirichlet_smote",
    "fcrp_smote",
    "bgmm_smote",
)
REPEATED_CLEANERS = ("repeated_enn", "all_knn")
CLEANERS = ("tomek", "enn", "ncr", *REPEATED_CLEANERS)
SIZED_UNDERSAMPLERS = ("undersample", "hard_negatives", "instance_hardness", "near_miss")  # keep a given number
UNDERSAMPLERS = (*SIZED_UNDERSAMPLERS, *CLEANERS)
STEPS = ("weights", *OVERSAMPLERS, *UNDERSAMPLERS, "brood")  # what `+` joins
METHODS = ("none", *STEPS, "auto")


def check_method(method: str | None) -> None:
    if method is None or method in METHODS:
        return
    steps = method.split("+")
    for step in steps:
        if step in ("none", "auto"):
            raise InputError(f"There is no method {method!r}: {step} cannot be part of a chain. Leave it out.")
        if step not in STEPS:
            raise InputError(f"There is no method {step!r}. {nearest(step, METHODS)}")
    if "brood" in steps[:-1]:
        raise InputError(f"There is no method {method!r}: brood comes last in a chain, and once.")


def steps_of(method: str | None) -> tuple[str, ...]:
    """Returns the methods of a chain, from left to right. `none` and `auto` have none."""
    return () if method in (None, "none", "auto") else tuple(str(method).split("+"))


def split_method(method: str | None) -> tuple[str | None, bool]:
    """Returns the first step other than BROOD, and whether the chain ends with BROOD."""
    steps = steps_of(method)
    return next((step for step in steps if step != "brood"), None), "brood" in steps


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
    borderline: int = setting(
        1, "`borderline_smote`: 2 takes neighbours of any class, and goes at most halfway to another's", ge=1, le=2
    )
    clusters: int = setting(8, "`kmeans_smote`: the k-means clusters", ge=1, le=1000)
    cluster_share: float | None = setting(
        None,
        "`kmeans_smote`: the least share of a cluster that a class needs to grow in it. "
        "Unset: half the class's share of the new rows, so 0.5 for two classes",
        ge=0,
        le=1,
    )
    density_exponent: float | None = setting(
        None,
        "`kmeans_smote`: the power of the mean distance in a cluster's sparsity. Unset: the number of features",
        ge=0,
        le=1e6,
    )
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
class Undersample:
    ratio: float = setting(0.1, "The wanted size of the smallest class over that of each larger one", gt=0, le=1)
    counts: dict[str, int] = setting({}, "The wanted size of classes by label, in place of `ratio`")
    k: int = setting(3, "`near_miss` and the cleaners but `tomek`: neighbours", ge=1, le=200)
    version: int = setting(
        1, "`near_miss`: 1 measures to the nearest rare rows, 2 to the farthest, 3 within a shortlist", ge=1, le=3
    )
    shortlist_k: int = setting(3, "`near_miss` 3: the rows that each rare row puts on the shortlist", ge=1, le=200)
    vote: bool = setting(
        False,
        "`enn`, `repeated_enn` and `all_knn`: a row stays if its class wins its neighbours' vote. "
        "Off: all must share it",
    )
    rounds: int = setting(100, "`repeated_enn`: the most rounds", ge=1, le=1_000_000)
    folds: int = setting(5, "`instance_hardness`: the folds of its pilot model", ge=2, le=100)
    threshold: float = setting(
        0.5, "`ncr`: only classes above this multiple of the smallest lose a misjudged row's neighbours", ge=0
    )
    classes: Names = setting(
        (), "The classes that a cleaner cleans. Unset: all but the smallest, or all after an oversampler"
    )
