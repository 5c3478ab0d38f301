"""The scikit-learn samplers beside imbalanced-learn's, with equal threads.

Times are CPU seconds of all threads. Where imbalanced-learn would take minutes or hours, a share of its work is timed
and scaled up, and the table says so.
"""

import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from imblearn import combine, over_sampling, under_sampling
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import NearestNeighbors

import brood_spark.sklearn as ours
from benchmarks.data import Data, generated
from benchmarks.in_memory import standardised
from benchmarks.measure import header, row
from brood_spark.core.threads import thread_count

PEERS = vars(over_sampling) | vars(under_sampling) | vars(combine)
TIMED_QUERIES = 1000
FOREST_TREES, FOREST_FOLDS = 100, 5  # InstanceHardnessThreshold's defaults in imbalanced-learn
# By default it needs a cluster that the rare class dominates, and raises on a class of 1%.
PARAMETERS: dict[str, dict[str, Any]] = {
    "KMeansSMOTE": {"cluster_balance_threshold": 0.01},
    "SMOTENC": {"categorical_features": [0, 1]},
}


def cpu_seconds(work: Callable[[], Any]) -> float:
    started = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        work()
    return time.process_time() - started


def _pair(name: str) -> list[Any]:
    """Returns our sampler of this name, and imbalanced-learn's."""
    samplers = [source[name](**PARAMETERS.get(name, {})) for source in (vars(ours), PEERS)]
    return [sampler.set_params(random_state=0) if hasattr(sampler, "random_state") else sampler for sampler in samplers]


def _our_seconds(name: str, X: Any, y: Any) -> tuple[Any, float]:
    """Returns the fitted sampler and its time, after a small run that loads the kernels."""
    sampler = _pair(name)[0]
    cpu_seconds(lambda: sampler.fit_resample(X[:5000], y[:5000]))
    return sampler, cpu_seconds(lambda: sampler.fit_resample(X, y))


def _side_by_side(name: str, X: Any, y: Any, runs: int) -> list[float]:
    """Returns the least time of ours and of imbalanced-learn's, which take turns."""
    samplers = _pair(name)
    _our_seconds(name, X[:5000], y[:5000])
    times = [[cpu_seconds(lambda one=one: one.fit_resample(X, y)) for one in samplers] for _ in range(runs)]
    return np.min(times, axis=0).tolist()


def _search_seconds(X: np.ndarray, queries: int) -> float:
    """Times one neighbour search of imbalanced-learn's, scaled up from some of its queries."""
    index = NearestNeighbors(n_neighbors=4, n_jobs=thread_count()).fit(X)
    return cpu_seconds(lambda: index.kneighbors(X[:TIMED_QUERIES])) * queries / TIMED_QUERIES


def _forest_seconds(X: np.ndarray, y: np.ndarray) -> float:
    """Times the forests of imbalanced-learn's InstanceHardnessThreshold, scaled up from one tree of one fold."""
    size = len(y) - len(y) // FOREST_FOLDS
    tree = RandomForestClassifier(1, random_state=0)
    return cpu_seconds(lambda: tree.fit(X[:size], y[:size])) * FOREST_TREES * FOREST_FOLDS


def _compared(name: str, given: str, seconds: float, peer_seconds: float, how: str = "In full") -> None:
    row(name, given, f"{seconds:,.4f}", f"{peer_seconds:,.4f}", f"{peer_seconds / seconds:.2f}×", how)


def _header() -> None:
    header("Sampler", "Input", "Ours, CPU s", "imbalanced-learn, CPU s", "Faster", "Its time")


def million_rows(data: Data) -> None:
    """Times the repeated cleaners, instance hardness and k-means SMOTE on a million rows of `latent`."""
    X, y = data.arrays("latent")
    X = standardised(X)
    _header()
    for name in ("RepeatedEditedNearestNeighbours", "AllKNN"):
        sampler, seconds = _our_seconds(name, X, y)
        rounds = getattr(sampler, "n_iter_", sampler.n_neighbors)
        kept = sampler.sample_indices_  # every round has at least these rows
        peer_seconds = rounds * _search_seconds(X[kept], int((y[kept] == 0).sum()))
        _compared(name, "1M × 30", seconds, peer_seconds, f"{rounds} searches, from {TIMED_QUERIES:,} queries")
    name = "InstanceHardnessThreshold"
    _compared(name, "1M × 30", _our_seconds(name, X, y)[1], _forest_seconds(X, y), "From one tree")
    _compared("KMeansSMOTE", "1M × 30", *_side_by_side("KMeansSMOTE", X, y, 3))


def _frame(X: np.ndarray, y: np.ndarray) -> tuple[pd.DataFrame, pd.Series]:
    """Returns a frame as a file's reader gives it, with each column's values together."""
    return pd.DataFrame(np.asfortranarray(X)).add_prefix("x"), pd.Series(y, name="label")


def _with_text(frame: pd.DataFrame, count: int) -> pd.DataFrame:
    """Turns the first columns into text of nine levels. As from a file's reader, equal texts are one object."""
    texts = {name: pd.cut(frame[name], 9, labels=list("abcdefghi")).astype(object) for name in frame.columns[:count]}
    return frame.assign(**texts)


def quick_samplers(data: Data) -> None:
    """Times the samplers that imbalanced-learn runs in a second or less, on 500,000 rows and on 2,000."""
    _header()
    for rows, runs in ((500_000, 5), (2000, 50)):
        X, y = generated("latent", rows)
        frame, label = _frame(X, y)
        for name in ("RandomUnderSampler", "RandomOverSampler", "SMOTE"):
            _compared(name, f"Array, {rows:,} × 30", *_side_by_side(name, X, y, runs))
            _compared(name, f"Frame, {rows:,} × 30", *_side_by_side(name, frame, label, runs))
            for texts in (2, 10) if name != "SMOTE" else ():
                given = f"Frame, {rows:,} × 30, {texts} of text"
                _compared(name, given, *_side_by_side(name, _with_text(frame, texts), label, runs))


def searching_samplers(data: Data) -> None:
    """Times the other samplers on a frame of 500,000 rows of `latent`."""
    frame, label = _frame(*generated("latent", 500_000))
    given = "Frame, 500,000 × 30"
    _header()
    for name in ("KMeansSMOTE", "BorderlineSMOTE", "ADASYN", "NearMiss"):
        _compared(name, given, *_side_by_side(name, frame, label, 1))
    _compared("SMOTENC", given, *_side_by_side("SMOTENC", _with_text(frame, 2), label, 1))
    _compared("SMOTEN", "Text, 500,000 × 5", *_side_by_side("SMOTEN", _with_text(frame.iloc[:, :5], 5), label, 1))


def cleaning_samplers(data: Data) -> None:
    """Times the cleaners on a frame of 500,000 rows of `latent`. imbalanced-learn's make one search or more."""
    X, y = generated("latent", 500_000)
    frame, label = _frame(X, y)
    one_search = _search_seconds(X, int((y == 0).sum()))
    _header()
    for name in ("TomekLinks", "EditedNearestNeighbours", "NeighbourhoodCleaningRule", "SMOTETomek", "SMOTEENN"):
        seconds = _our_seconds(name, frame, label)[1]
        _compared(name, "Frame, 500,000 × 30", seconds, one_search, f"One search, from {TIMED_QUERIES:,} queries")


BENCHMARKS = {
    benchmark.__name__: benchmark for benchmark in (million_rows, quick_samplers, searching_samplers, cleaning_samplers)
}
