"""XGBoost on soft targets, on one worker or across several."""

import contextlib
import functools
import itertools
import json
import math
import re
import socket
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import xgboost as xgb
from scipy import optimize, special

from brood_spark.core.blocks import Blocks, Gang
from brood_spark.core.rows import BROOD
from brood_spark.core.threads import thread_count
from brood_spark.errors import InputError
from brood_spark.learners.examples import VALIDATION, Examples
from brood_spark.sampling.methods import Targets

DEFAULTS = {"n_estimators": 400, "early_stopping_rounds": 30, "learning_rate": 0.1, "max_depth": 6}
ALIASES = {"eta": "learning_rate", "lambda": "reg_lambda", "alpha": "reg_alpha", "num_boost_round": "n_estimators"}
ROWS_PER_WORKER = 40_000
SORTED_ROWS = 250_000


@dataclass(frozen=True)
class Trees:
    raw: bytes  # XGBoost's UBJSON
    shift: float = 0.0  # added to the margin, to undo oversampling or weights
    trained_on: tuple[dict[str, Any], ...] = ()  # for each worker, what reached it

    def __reduce__(self) -> Any:
        return Trees, (self.raw, self.shift, self.trained_on)

    @functools.cached_property
    def booster(self) -> xgb.Booster:
        return xgb.Booster({"nthread": thread_count()}, model_file=bytearray(self.raw))

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        return special.expit(_margins(self.booster, matrix) + self.shift)


def _margins(booster: xgb.Booster, matrix: np.ndarray) -> np.ndarray:
    return booster.inplace_predict(matrix, predict_type="margin").astype(float) if len(matrix) else np.empty(0)


def parameters(*layers: dict[str, Any]) -> dict[str, Any]:
    """Later layers win, under whichever name XGBoost knows a parameter by."""
    return {ALIASES.get(name, name): value for layer in layers for name, value in layer.items()}


def check_parameters(given: dict[str, Any]) -> None:
    """Lets XGBoost itself refuse a misspelt name or a bad value, on two rows."""
    if given.get("objective", "binary:logistic") != "binary:logistic":
        raise InputError("xgboost.objective must stay binary:logistic, which is BROOD's loss.")
    params = parameters(DEFAULTS, given)
    for name, least in (("n_estimators", 1), ("early_stopping_rounds", 0)):
        if not isinstance(value := params.pop(name), int) or value < least:
            raise InputError(f"xgboost.{name} must be a whole number of at least {least}.")
    for name in ("monotone_constraints", "interaction_constraints"):  # these need the real columns
        params.pop(name, None)
    try:
        with warnings.catch_warnings(record=True, action="always") as warned:
            data = xgb.QuantileDMatrix(np.eye(2), [0, 1], max_bin=params.get("max_bin"))
            xgb.train(params, data, 1).inplace_predict(np.eye(2))
        complaints = [str(own.message) for own in warned if "are not used" in str(own.message)]
    except (xgb.core.XGBoostError, TypeError) as error:
        complaints = [str(error).partition("Stack trace")[0]]
    for complaint in complaints:
        cause = " ".join(re.sub(r"^.*?\.(cc|h):\d+:", "", complaint).split())
        raise InputError(f"XGBoost refuses the xgboost settings: {cause}")


@dataclass(frozen=True)
class Booster:
    """What a worker needs to train."""

    params: dict[str, Any]
    types: list[str]
    targets: Targets
    inflation: float = 1.0  # how much oversampling or weights raised the positive odds
    calibrate: bool = False

    def fit(self, examples: Blocks[Examples], rows: int, workers: int) -> Trees:
        piles = math.ceil(rows / workers / SORTED_ROWS)

        def deal(block: Examples) -> Iterator[tuple[int, int, tuple[int, Examples]]]:
            lots = block.order % (workers * piles)
            for lot in np.unique(lots).tolist():
                yield lot % workers, lot, (lot, block.take(lots == lot))

        results = sorted(examples.flat_map(deal).together(workers, self._work), key=lambda result: result[0])
        raw, shift = results[0][1]
        return Trees(raw, shift, tuple(seen for _, _, seen in results))

    def _work(self, gang: Gang, lots: Iterator[tuple[int, Examples]]) -> list[Any]:
        none = Examples(np.empty((0, len(self.types)), np.float32), *np.empty((3, 0), np.int8))
        training, validation = [none], [none]
        for _, group in itertools.groupby(lots, lambda lot: lot[0]):
            pile = Examples.joined(block for _, block in group)
            order = np.argsort(pile.order)
            training.append(pile.take(order[pile.origin[order] != VALIDATION]))
            validation.append(pile.take(order[pile.origin[order] == VALIDATION]))
        train, valid = Examples.joined(training), Examples.joined(validation)
        del training, validation
        with _connected(gang), xgb.config_context(verbosity=0):
            booster, shift = self._train(train, valid, 0.0), 0.0
            if self.calibrate and self.inflation != 1 and _total(len(valid.label)):
                shift = _shift(_margins(booster, valid.matrix), valid.label)
                if _total((train.origin == BROOD).sum()):  # train again, so that the shift lands on the targets
                    booster = self._train(train, valid, shift)
            raw = bytes(booster.save_raw("ubj"))
        real, oversampled, brood = np.bincount(train.origin, minlength=3).tolist()
        seen = {"real": real, "oversampled": oversampled, "brood": brood}
        return [(gang.rank, (raw, shift) if gang.rank == 0 else None, seen)]

    def _train(self, train: Examples, valid: Examples, shift: float) -> xgb.Booster:
        own = {"objective": "binary:logistic", "eval_metric": "logloss", "nthread": thread_count()}
        params = parameters(DEFAULTS, own, {"base_score": self.targets.share}, self.params)
        rounds, patience = params.pop("n_estimators"), params.pop("early_stopping_rounds")
        shared = {"feature_types": self.types, "enable_categorical": True, "max_bin": params.get("max_bin")}
        data = xgb.QuantileDMatrix(
            train.matrix,
            self.targets.targets(train.label, train.origin),
            weight=self.targets.weights(train.label, train.origin),
            base_margin=special.logit(params["base_score"]) + shift * (train.origin == BROOD) if shift else None,
            nthread=params["nthread"],
            **shared,
        )
        if not patience or not _total(len(valid.label)):
            return xgb.train(params, data, rounds)
        # Validation rows are weighted as training rows were, or the inflated odds would stop training at once.
        weights = np.where(valid.label == 1, self.inflation, 1.0)
        check = xgb.QuantileDMatrix(
            valid.matrix, valid.label, weight=weights, ref=data, nthread=params["nthread"], **shared
        )
        booster = xgb.train(
            params, data, rounds, evals=[(check, "valid")], early_stopping_rounds=patience, verbose_eval=False
        )
        return booster[: booster.best_iteration + 1]


def _total(value: Any) -> float:
    """The sum over all workers."""
    return float(xgb.collective.allreduce(np.array([value], float), xgb.collective.Op.SUM)[0])


def _shift(margins: np.ndarray, label: np.ndarray) -> float:
    """The shift with the least log loss: it makes the mean probability the positive share."""
    return optimize.brentq(lambda shift: _total((special.expit(margins + shift) - label).sum()), -100, 100)


@contextlib.contextmanager
def _connected(gang: Gang) -> Iterator[None]:
    """The first worker runs XGBoost's tracker. A single worker opens no port."""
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
