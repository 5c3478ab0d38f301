"""The methods' names and their settings."""

from dataclasses import dataclass
from typing import Literal

from brood_spark.core.settings import limits
from brood_spark.core.settings.fields import Label, setting
from brood_spark.errors import InputError, nearest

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


def check_method(method: str | None) -> None:
    if method not in (None, *METHODS):
        raise InputError(f"There is no method {method!r}. {nearest(str(method), METHODS)}")


def split_method(method: str | None) -> tuple[str | None, bool]:
    """The oversampler (or `weights`), and whether BROOD follows."""
    first = (method or "none").partition("+")[0]
    return (None if first in ("none", "brood", "auto") else first), (method or "").endswith("brood")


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
class Undersample:
    ratio: float = setting(0.1, "The wanted size of the smallest class over that of each larger one", gt=0, le=1)
