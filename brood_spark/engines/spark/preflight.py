"""Checks on the cluster, before any heavy work."""

import json
import time
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from pyspark.sql import functions

from brood_spark.core.progress import log
from brood_spark.core.settings import Settings
from brood_spark.errors import InputError

if TYPE_CHECKING:
    from brood_spark.engines.spark.engine import SparkEngine

# How many parts of a version must agree, since tasks exchange these packages' objects.
AGREEMENT = {
    "brood_spark": 3,
    "numpy": 1,
    "sklearn": 2,
    "xgboost": 2,
    "scipy": 0,
    "numba": 0,
    "pandas": 0,
    "pyarrow": 0,
}
EXECUTOR_WAIT_SECONDS = 30


def version_probe() -> Callable[..., str]:
    """A nested function travels by value, so it runs where this package is missing."""
    names = list(AGREEMENT)

    def probe(*_: int) -> str:
        import importlib

        found = {}
        for name in names:
            try:
                found[name] = importlib.import_module(name).__version__
            except ImportError:
                found[name] = None
        return json.dumps(found)

    return probe


def versions() -> dict[str, str]:
    return json.loads(version_probe()())


def check_executors(engine: "SparkEngine") -> None:
    if not engine.connect and engine.setting("spark.python.daemon.module").startswith("brood_spark."):
        return  # workers that are forked from this package have it
    probe, own = functions.udf(version_probe(), "string", useArrow=False), versions()
    for (text,) in set(engine.spark.range(engine.count_slots()).select(probe("id")).collect()):
        for name, version in json.loads(text).items():
            parts = AGREEMENT[name]
            if version is None or version.split(".")[:parts] != own[name].split(".")[:parts]:
                raise InputError(
                    f"The driver has {name} {own[name]}, and an executor has {version or 'none'}. Install the same "
                    "there, or ship it: `brood-spark bundle` builds the file for --py-files or --archives."
                )


def with_workers_checked(engine: "SparkEngine", settings: Settings) -> Settings:
    """XGBoost's workers must all start at once, which Spark's barrier mode arranges."""
    workers = settings.engine.workers
    if engine.setting("spark.dynamicAllocation.enabled").lower() == "true":
        remedy = "Set spark.dynamicAllocation.enabled=false to train on several workers"
        if workers and workers > 1:
            raise InputError(f"Barrier mode does not run under dynamic allocation. {remedy}, or engine.workers=1.")
        log.info("Dynamic allocation is on, so each model trains on one worker. %s.", remedy)
        return replace(settings, engine=replace(settings.engine, workers=1))
    patient = not engine.setting("spark.master").startswith("local[")
    deadline = time.monotonic() + EXECUTOR_WAIT_SECONDS * patient
    while workers and workers > (slots := engine.count_slots()):
        if time.monotonic() >= deadline:
            raise InputError(f"engine.workers is {workers}, and the cluster has {slots} task slots. Lower it.")
        time.sleep(1)
    return settings
