"""XGBoost's parameters: our defaults, and the check of a user's."""

import json
import re
import warnings
from typing import Any

import numpy as np
import xgboost as xgb

from brood_spark.errors import InputError

Parameters = dict[str, Any]

DEFAULTS = {"n_estimators": 400, "early_stopping_rounds": 30, "learning_rate": 0.1, "max_depth": 6}
ALIASES = {"eta": "learning_rate", "lambda": "reg_lambda", "alpha": "reg_alpha", "num_boost_round": "n_estimators"}


def parameters(*layers: Parameters) -> Parameters:
    """Merges layers of parameters. Later ones win, under whichever name XGBoost knows a parameter by."""
    return {ALIASES.get(name, name): value for layer in layers for name, value in layer.items()}


def check_parameters(given: Parameters) -> None:
    """Lets XGBoost itself refuse a misspelt name or a bad value, on two rows."""
    if given.get("objective", "binary:logistic") != "binary:logistic":
        raise InputError("xgboost.objective must stay binary:logistic, which is BROOD's loss.")
    if given.get("booster", "gbtree") == "gblinear":
        raise InputError("xgboost.booster must give trees. `auto` has a linear model among its members.")
    params = parameters(DEFAULTS, given)
    for name, least in (("n_estimators", 1), ("early_stopping_rounds", 0)):
        if not isinstance(value := params.pop(name), int) or value < least:
            raise InputError(f"xgboost.{name} must be a whole number of at least {least}.")
    if not isinstance(weight := params.pop("scale_pos_weight", 1), int | float) or weight <= 0:
        raise InputError("xgboost.scale_pos_weight must be a number above 0.")
    for name in ("monotone_constraints", "interaction_constraints"):  # these need the real columns
        params.pop(name, None)
    try:
        # XGBoost names an unknown parameter in a warning alone, and `verbosity` is global.
        with warnings.catch_warnings(record=True, action="always") as warned, xgb.config_context(verbosity=1):
            data = xgb.QuantileDMatrix(np.eye(2), [0, 1], max_bin=params.get("max_bin"), nthread=1)
            xgb.train(parameters(params, {"verbosity": 1, "nthread": 1}), data, 1).inplace_predict(np.eye(2))
        complaints = [str(warning.message) for warning in warned if "are not used" in str(warning.message)]
    except (xgb.core.XGBoostError, TypeError) as error:
        complaints = [str(error).partition("Stack trace")[0]]
    for complaint in complaints:
        cause = " ".join(re.sub(r"^.*?\.(cc|h):\d+:", "", complaint).split())
        raise InputError(f"XGBoost refuses the xgboost settings: {cause}")


def require_device(params: Parameters) -> None:
    """Refuses a GPU that this process lacks, since XGBoost would train on the CPU instead."""
    device = str(params.get("device", "cpu"))
    if device == "cpu":
        return
    try:
        with warnings.catch_warnings(action="ignore"):
            booster = xgb.train({"device": device}, xgb.DMatrix(np.eye(2), [0, 1], nthread=1), 1)
        used = json.loads(booster.save_config())["learner"]["generic_param"]["device"]
    except xgb.core.XGBoostError:
        used = "cpu"
    if used == "cpu":
        raise InputError(
            f"xgboost.device is {device}, and XGBoost finds no such device where it trains. "
            "Install its GPU build on a machine with a GPU, or drop the setting."
        )
