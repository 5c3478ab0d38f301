"""XGBoost on soft targets, on one worker or across several."""

import contextlib
import itertools
import json
import math
import socket
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xgboost as xgb
from scipy import optimize, special
from threadpoolctl import threadpool_limits

from brood_spark.core.blocks import Blocks, Gang
from brood_spark.core.progress import time_left
from brood_spark.core.rows import BROOD
from brood_spark.core.threads import thread_count
from brood_spark.learners.base import WorkerRows
from brood_spark.learners.examples import Examples
from brood_spark.learners.trees.parameters import DEFAULTS, Parameters, parameters, require_device
from brood_spark.learners.trees.predictor import Trees, booster_margins

SORTED_ROWS = 250_000
THREADED_VALUES = 300_000  # on fewer, threads mostly wait for each other, and for long if the machine is busy
UNBINNED_VALUES = 25_000_000  # of validation rows. Unbinned, they take 8 bytes each and score five times as fast
PROGRESS_SECONDS = 15


class Boosted(NamedTuple):
    trees: Trees
    shift: float
    rounds: int
    workers: tuple[WorkerRows, ...]


@dataclass(frozen=True)
class Booster:
    """What a worker needs to train."""

    params: Parameters
    types: list[str]
    inflation: float = 1.0  # how much resampling or class weights raised the positive odds
    shift: float | None = None  # what undoes that; None fits it to the validation rows
    threads: int | None = None  # of a worker; None is its task's share
    deadline: float | None = None  # by `time.time`; no round starts after it

    def fit(self, examples: Blocks[Examples], rows: int, workers: int) -> Boosted:
        piles = max(math.ceil(rows / workers / SORTED_ROWS), 1)

        def deal(block: Examples) -> Iterator[tuple[int, int, tuple[int, Examples]]]:
            lots = block.order % (workers * piles)
            for lot in np.unique(lots).tolist():
                yield lot % workers, lot, (lot, block.take(lots == lot))

        results = [result for _, result in sorted(examples.flat_map(deal).together(workers, self._work))]
        return results[0]._replace(workers=tuple(result.workers[0] for result in results))

    def _work(self, gang: Gang, lots: Iterator[tuple[int, Examples]]) -> list[tuple[int, Boosted]]:
        require_device(self.params)
        training = [Examples.none(len(self.types))]
        validation = training.copy()
        for _, group in itertools.groupby(lots, lambda lot: lot[0]):
            train, valid = Examples.joined(block for _, block in group).in_order().parted()
            training.append(train)
            validation.append(valid)
        train = Examples.joined(training)
        valid = Examples.joined(validation)
        del training, validation
        with _connected(gang), _allowed(self.threads), xgb.config_context(verbosity=0):
            shift = self.shift or 0.0
            booster = self._train(train, valid, shift, gang)
            if self.shift is None and _total(len(valid.target)):
                shift = best_shift(booster_margins(booster, valid.matrix), valid)
                if _total((train.origin == BROOD).sum()):  # train again, so that the shift lands on the targets
                    booster = self._train(train, valid, shift, gang)
            trees = Trees(bytes(booster.save_raw("ubj")) if gang.rank == 0 else b"")
        seen = WorkerRows(*np.bincount(train.origin, minlength=3).tolist())
        return [(gang.rank, Boosted(trees, shift, booster.num_boosted_rounds(), (seen,)))]

    def _train(self, train: Examples, valid: Examples, shift: float, gang: Gang) -> xgb.Booster:
        threads = (self.threads or thread_count()) if train.matrix.size >= THREADED_VALUES else 1
        fixed = {"objective": "binary:logistic", "eval_metric": "logloss", "nthread": threads}
        params = parameters(DEFAULTS, fixed, self.params)
        rounds = params.pop("n_estimators")
        patience = params.pop("early_stopping_rounds")
        samples = train.origin == BROOD
        shifted = shift and _total(samples.sum())

        shared = {"feature_types": self.types, "enable_categorical": True, "nthread": params["nthread"]}

        def binned(rows: Examples, weight: np.ndarray, **more: object) -> xgb.DMatrix:
            return xgb.QuantileDMatrix(
                rows.matrix, rows.target, weight=weight, max_bin=params.get("max_bin"), **shared | more
            )

        data = binned(
            train, train.weight, base_margin=special.logit(params["base_score"]) + shift * samples if shifted else None
        )
        watch = [_Watch(rounds, self.deadline, gang)]
        if not patience or not _total(len(valid.target)):
            return xgb.train(params, data, rounds, callbacks=watch)
        # Validation rows are weighted as training rows were, or the inflated odds would stop training at once.
        weight = valid.weight * np.where(valid.target == 1, self.inflation, 1.0)
        if _total(valid.matrix.size > UNBINNED_VALUES):
            check = binned(valid, weight, ref=data)
        else:
            check = xgb.DMatrix(valid.matrix, valid.target, weight=weight, **shared)
        stopping = [xgb.callback.EarlyStopping(rounds=patience, save_best=True), *watch]
        return xgb.train(params, data, rounds, evals=[(check, "valid")], callbacks=stopping, verbose_eval=False)


class _Watch(xgb.callback.TrainingCallback):
    """Shows progress, and stops all workers together at the deadline."""

    def __init__(self, rounds: int, deadline: float | None, gang: Gang) -> None:
        self.gang = gang
        self.rounds = rounds
        self.deadline = deadline
        self.started = self.shown = time.monotonic()

    def before_iteration(self, model: xgb.Booster, epoch: int, evals_log: object) -> bool:
        if epoch and self.gang.rank == 0 and time.monotonic() - self.shown > PROGRESS_SECONDS:
            left = time_left(self.started, epoch, self.rounds)
            self.gang.show(f"  {epoch} of at most {self.rounds} rounds of trees done, {left} unless they stop early")
            self.shown = time.monotonic()
        return bool(epoch and self.deadline and _total(time.time() > self.deadline))


def _allowed(threads: int | None) -> contextlib.AbstractContextManager[object]:
    """Lifts Spark's limit on a task's OpenMP threads, which XGBoost's `nthread` cannot go past."""
    return threadpool_limits(threads, "openmp") if threads else contextlib.nullcontext()


def _total(value: float | np.number) -> float:
    """Sums a value over all workers."""
    return float(xgb.collective.allreduce(np.array([value], float), xgb.collective.Op.SUM)[0])


def best_shift(margins: np.ndarray, rows: Examples) -> float:
    """Finds the shift with the least log loss, which makes the mean probability the positive share."""

    def excess(shift: float) -> float:
        return _total(rows.weight @ (special.expit(margins + shift) - rows.target))

    return optimize.brentq(excess, -100, 100) if excess(-100) < 0 < excess(100) else 0.0


@contextlib.contextmanager
def _connected(gang: Gang) -> Iterator[None]:
    """Connects the workers through XGBoost's tracker, which the first one runs. A single worker opens no port."""
    if gang.size == 1:
        yield
        return
    tracker = None
    if gang.rank == 0:
        tracker = xgb.tracker.RabitTracker(gang.size, socket.getaddrinfo(gang.host, None)[0][4][0], sortby="task")
        tracker.start()
    address = json.loads(gang.all_gather(json.dumps(tracker.worker_args()) if tracker else "")[0])
    with xgb.collective.CommunicatorContext(**address, dmlc_task_id=f"{gang.rank:06d}"):
        yield
    if tracker:
        tracker.wait_for()
