"""The kernels and the in-memory samplers beside their peers, with equal threads."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest import mock

import imblearn.over_sampling as peer
import imblearn.under_sampling as peer_cleaners
import numpy as np
from scipy.spatial import cKDTree
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

import brood_spark.sklearn as ours
from benchmarks.data import Data
from benchmarks.measure import header, row, timed
from brood_spark.core.blas import one_blas_thread
from brood_spark.core.settings import Brood
from brood_spark.core.threads import in_threads, slices, thread_count
from brood_spark.geometry.clearance import clear
from brood_spark.geometry.tree import build
from brood_spark.sampling.candidates import EPS
from brood_spark.sampling.cells import Cells
from brood_spark.sampling.directions import mitchell
from brood_spark.sampling.widths import Widths, rule_of_thumb, with_knn_widths
from brood_spark.sklearn.inputs import Inputs

PEER_SECONDS = 4


def standardised(X: np.ndarray) -> np.ndarray:
    return (X - X.mean(axis=0)) / X.std(axis=0)


class Clearance:
    """`rot` widths and minority queries. Everybody gets the distinct rows, in units of the width."""

    def __init__(self, X: np.ndarray, y: np.ndarray) -> None:
        scaled = standardised(X) / rule_of_thumb(*X.shape)
        distinct = np.sort(
            np.unique(scaled @ np.random.default_rng(0).normal(size=X.shape[1]) + y, return_index=True)[1]
        )
        self.rows = scaled[distinct]
        self.directions = mitchell(X.shape[1], 30, 50, 0)
        self.queries = self.rows[y[distinct] == 1]

    @one_blas_thread()
    def ours(self) -> np.ndarray:
        m = len(self.queries)
        radii = np.full(len(self.rows), 4 - EPS)
        return clear(build(self.rows), radii, self.queries, np.full(m, 4.0), self.directions, np.ones((m, 30), bool))

    def per_candidate(
        self, index: Callable[[], Any], search: Callable[..., np.ndarray], live: np.ndarray
    ) -> tuple[float, str]:
        """Seconds with the index build, scaled up from as many candidates as it searches in a few seconds."""
        built = timed(index)
        order = np.random.default_rng(0).permutation(live.size)
        done = 0
        seconds = 0.0
        wrong = 0
        while done < live.size and seconds < PEER_SECONDS:
            query, direction = np.divmod(order[done : 2 * done + 64], 30)
            found = timed(search, built.result, self.queries[query] + 4 * self.directions[direction])
            wrong += int(((found.result >= 4 - EPS) != live[query, direction]).sum())
            done = done + len(query)
            seconds = seconds + found.seconds
            rate = found.seconds / len(query)
        return built.seconds + seconds + rate * (live.size - done), f"{done / live.size:.1%} searched, {wrong} differ"


def clearance(data: Data) -> None:
    import faiss

    def flat() -> Any:
        index = faiss.IndexFlatL2(work.rows.shape[1])
        index.add(work.rows.astype(np.float32))
        return index

    header(
        "Data", "Ours, s", "MB", "cKDTree, s", "", "FAISS flat (float32), s", "", "Faster than cKDTree", "Than the best"
    )
    for name in ("cover", "give_me_some_credit", "donors", "latent"):
        work = Clearance(*data.arrays(name))
        mine = timed(work.ours, runs=3)
        tree = work.per_candidate(
            lambda work=work: cKDTree(work.rows),
            lambda index, points: index.query(points, distance_upper_bound=4, workers=thread_count())[0],
            mine.result,
        )
        scan = work.per_candidate(
            flat, lambda index, points: np.sqrt(index.search(points.astype(np.float32), 1)[0][:, 0]), mine.result
        )
        row(
            name,
            mine.seconds,
            mine.megabytes,
            *tree,
            *scan,
            f"{tree[0] / mine.seconds:.1f}×",
            f"{min(tree[0], scan[0]) / mine.seconds:.1f}×",
        )


def bare_gemm(work: Clearance) -> float:
    """Seconds for the float32 product of all queries with all rows, in the best of three tilings."""
    rows = work.rows.astype(np.float32)
    queries = work.queries.astype(np.float32)

    def product(tile: tuple[int, int]) -> None:
        def band(block: slice) -> None:
            out = np.empty(tile, np.float32)
            for part in slices(len(rows), tile[1]):
                np.matmul(queries[block], rows[part].T, out=out[: block.stop - block.start, : part.stop - part.start])

        with threadpool_limits(1):
            in_threads(band, slices(len(queries), tile[0]))

    return min(timed(product, tile).seconds for tile in ((256, 512), (512, 1024), (1024, 2048)))


def gemm(data: Data) -> None:
    X, y = data.arrays("isotropic")
    work = Clearance(X, y)
    floor = bare_gemm(work)
    header("isotropic, 1M × 30", "Ours, s", "MB", "Bare float32 GEMM, best of three tilings, s", "Ratio")
    for name, stage in (
        ("Clearance with its index build", work.ours),
        ("BROOD().sample", partial(ours.BROOD().sample, X, y)),
    ):
        found = timed(stage, runs=3)
        row(name, found.seconds, found.megabytes, floor, f"{found.seconds / floor:.2f}×")


def knn_widths(X: np.ndarray, y: np.ndarray) -> tuple[Any, int]:
    table = Inputs.of(X).table(X, y, (0, 1))
    k = Widths.of(Brood(width="knn"), table.space, table.survey.counts).k
    return with_knn_widths(Cells.of(table.rows, table.space, len(X), None), table.space, k).blocks.collect()[0].rows, k


def widths(data: Data) -> None:
    X, y = data.arrays("cover")
    mine = timed(knn_widths, X, y, runs=2)
    Z = standardised(X)
    rows, k = mine.result
    times = {}
    for algorithm in ("ball_tree", "brute", "kd_tree"):
        built = timed(NearestNeighbors(n_neighbors=k + 1, algorithm=algorithm, n_jobs=thread_count()).fit, Z)
        times[algorithm] = built.seconds + timed(built.result.kneighbors, Z[::50]).seconds * 50
    best = min(times, key=times.__getitem__)
    theirs = timed(lambda: NearestNeighbors(n_neighbors=k, algorithm=best, n_jobs=thread_count()).fit(Z).kneighbors())
    distances, found = theirs.result
    agree = np.isclose(distances[:, -1][found].mean(axis=1)[rows.source], rows.width).mean()
    header(
        "Data", "Ours, s", "MB", f"scikit-learn's best ({best}), s", "MB", "Faster", "Equal widths (theirs ignore ties)"
    )
    row(
        f"cover, k = {k}",
        mine.seconds,
        mine.megabytes,
        theirs.seconds,
        theirs.megabytes,
        f"{theirs.seconds / mine.seconds:.1f}×",
        f"{agree:.2%}",
    )


def _balanced_size(sampler: Any, X: np.ndarray, y: np.ndarray) -> int:
    return len(sampler(random_state=0).fit_resample(X, y)[1])


def oversamplers(data: Data) -> None:
    header(
        "Method", "Data, 1M × 30, to 1:1", "Ours, s", "MB", "imbalanced-learn, s", "MB", "Faster", "Rows: ours, theirs"
    )
    for table in ("latent", "isotropic"):
        X, y = data.arrays(table)
        for name, runs in (("SMOTE", 9), ("ADASYN", 1)):
            mine, theirs = (timed(_balanced_size, getattr(source, name), X, y, runs=runs) for source in (ours, peer))
            row(
                name,
                table,
                mine.seconds,
                mine.megabytes,
                theirs.seconds,
                theirs.megabytes,
                f"{theirs.seconds / mine.seconds:.2f}×",
                f"{mine.result:,}, {theirs.result:,}",
            )


def cleaners(data: Data) -> None:
    """imbalanced-learn would take most of an hour, so its search alone is timed on a share of its queries."""
    X, y = data.arrays("latent")
    X = standardised(X)
    header("latent, 1M × 30", "Ours, s", "MB", "imbalanced-learn's search, s", "Faster", "The same rows of 50,000")
    for name, k in (("TomekLinks", 2), ("EditedNearestNeighbours", 4)):
        mine = timed(getattr(ours, name)().fit_resample, X, y, runs=2)
        index = NearestNeighbors(n_neighbors=k, n_jobs=thread_count()).fit(X)
        theirs = timed(index.kneighbors, X[::200]).seconds * 200
        samplers = [getattr(ours, name)(standardize=False), getattr(peer_cleaners, name)(n_jobs=thread_count())]
        for sampler in samplers:
            sampler.fit_resample(X[:50_000], y[:50_000])
        same = np.array_equal(*(sampler.sample_indices_ for sampler in samplers))
        row(name, mine.seconds, mine.megabytes, theirs, f"{theirs / mine.seconds:.0f}×", same)


def threads(data: Data) -> None:
    stages = {f"Clearance, {name}": Clearance(*data.arrays(name)).ours for name in ("latent", "isotropic")}
    stages["knn widths, cover"] = partial(knn_widths, *data.arrays("cover"))
    header("Stage", "One thread, s", "Two, s", "Faster")
    for name, stage in stages.items():
        seconds = []
        for count in (1, 2):
            with mock.patch.dict(os.environ, OMP_NUM_THREADS=str(count)), threadpool_limits(count):
                seconds.append(timed(stage, runs=2).seconds)
        row(name, *seconds, f"{seconds[0] / seconds[1]:.2f}×")


BENCHMARKS = {benchmark.__name__: benchmark for benchmark in (clearance, gemm, widths, oversamplers, cleaners, threads)}
