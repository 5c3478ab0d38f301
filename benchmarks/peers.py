"""XGBoost's and CatBoost's defaults, and AutoGluon, on one table. It runs in their environment, not ours.

python peers.py FITTING.parquet TEST.parquet NAME prints that one's average precision and seconds as JSON.
"""

import json
import sys
import tempfile
import time

import numpy as np
import pandas as pd
from autogluon.tabular import TabularPredictor
from catboost import CatBoostClassifier
from sklearn.metrics import average_precision_score
from xgboost import XGBClassifier


def by_xgboost(fitting: pd.DataFrame, label: pd.Series, test: pd.DataFrame) -> np.ndarray:
    kinds = {name: pd.CategoricalDtype(fitting[name].dropna().unique()) for name in fitting.select_dtypes(object)}
    return (
        XGBClassifier(enable_categorical=True).fit(fitting.astype(kinds), label).predict_proba(test.astype(kinds))[:, 1]
    )


def by_catboost(fitting: pd.DataFrame, label: pd.Series, test: pd.DataFrame) -> np.ndarray:
    texts = dict.fromkeys(fitting.select_dtypes(object), str)
    model = CatBoostClassifier(cat_features=list(texts), verbose=False, allow_writing_files=False)
    return model.fit(fitting.astype(texts), label).predict_proba(test.astype(texts))[:, 1]


def by_autogluon(fitting: pd.DataFrame, label: pd.Series, test: pd.DataFrame) -> np.ndarray:
    members = {name: {} for name in ("GBM", "CAT", "XGB", "RF", "XT")}
    with tempfile.TemporaryDirectory() as folder:
        predictor = TabularPredictor("label", eval_metric="average_precision", path=folder, verbosity=0)
        in_turn = {"fold_fitting_strategy": "sequential_local"}
        predictor.fit(fitting.assign(label=label), hyperparameters=members, num_bag_folds=8, ag_args_ensemble=in_turn)
        return predictor.predict_proba(test)[1].to_numpy()


def main(fitting_path: str, test_path: str, name: str) -> None:
    fitting = pd.read_parquet(fitting_path)
    test = pd.read_parquet(test_path)
    for table in (fitting, test):
        texts = table.select_dtypes("string").columns
        table[texts] = table[texts].astype(object).where(table[texts].notna(), np.nan)
    label = fitting.pop("label")
    truth = test.pop("label")
    scores = {"XGBoost": by_xgboost, "CatBoost": by_catboost, "AutoGluon": by_autogluon}[name]
    started = time.perf_counter()
    precision = average_precision_score(truth, scores(fitting, label, test))
    print(json.dumps([precision, time.perf_counter() - started]))


if __name__ == "__main__":
    main(*sys.argv[1:])
