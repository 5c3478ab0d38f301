"""Checks on the cluster, before any heavy work."""

import json
import re
import socket
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace

from pyspark.sql import functions

from brood_spark.core.progress import log
from brood_spark.core.settings import Settings
from brood_spark.engines.files import not_shared, shown
from brood_spark.engines.local import machine_memory
from brood_spark.engines.spark.cluster import Cluster
from brood_spark.errors import InputError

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
PROBED_FILES = 1000


def version_probe() -> Callable[..., str]:
    """Returns a function that reports the installed package versions as JSON.

    A nested function is pickled by value, so it runs where this package is missing.
    """
    names = list(AGREEMENT)

    def probe(*_: int) -> str:
        import importlib

        installed = {}
        for name in names:
            try:
                installed[name] = importlib.import_module(name).__version__
            except ImportError:
                installed[name] = None
        return json.dumps(installed)

    return probe


def versions() -> dict[str, str]:
    return json.loads(version_probe()())


def _answers_of_executors(engine: Cluster, question: Callable[..., str]) -> set[str]:
    """Runs `question` in as many tasks as there are task slots, and returns the distinct answers."""
    slots = engine.count_slots()
    ask = functions.udf(question, "string", useArrow=False)
    return {answer for (answer,) in engine.spark.range(0, slots, 1, slots).select(ask("id")).collect()}


def check_shared(engine: Cluster, sizes: Mapping[str, int | None]) -> None:
    """Refuses local URIs that an executor lacks, or holds in another size. Tasks check every file again on opening."""
    local = [(uri, size) for uri, size in sizes.items() if uri.startswith("file:")]
    if not local or engine.runs_in_driver:
        return
    paths = [(shown(uri), size) for uri, size in local[:PROBED_FILES]]

    def first_difference(_: int) -> str:
        import os

        for place, (path, size) in enumerate(paths):
            seen_size = os.path.getsize(path) if os.path.exists(path) else None
            if seen_size is None or size not in (None, seen_size):
                return json.dumps([place, seen_size])
        return ""

    for answer in _answers_of_executors(engine, first_difference) - {""}:
        place, seen_size = json.loads(answer)
        uri, size = local[place]
        raise not_shared(uri, size, seen_size)


def check_executors(engine: Cluster) -> None:
    """Refuses executors whose packages are missing, or of other versions than the driver's."""
    if engine.runs_in_driver and engine.setting("spark.python.daemon.module").startswith("brood_spark."):
        return  # the workers are forked from this environment
    on_driver = versions()
    for text in _answers_of_executors(engine, version_probe()):
        for name, version in json.loads(text).items():
            parts = AGREEMENT[name]
            if version is None or version.split(".")[:parts] != on_driver[name].split(".")[:parts]:
                raise InputError(
                    f"The driver has {name} {on_driver[name]}, and an executor has {version or 'none'}. Install the "
                    "same there, or ship it: `brood-spark bundle` builds the file for --py-files or --archives."
                )


def with_workers_checked(engine: Cluster, settings: Settings) -> Settings:
    """Returns the settings to train with, and refuses a number of XGBoost workers that cannot start.

    The workers must all start at once, which Spark's barrier mode arranges. Dynamic allocation allows only one.
    """
    workers = settings.engine.workers
    if _allocates_dynamically(engine):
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


def _allocates_dynamically(engine: Cluster) -> bool:
    return engine.setting("spark.dynamicAllocation.enabled").lower() == "true"


def lone_worker_cores(engine: Cluster) -> int | None:
    """Returns an executor's cores under dynamic allocation, where the one training task has it to itself."""
    cores = engine.setting("spark.executor.cores")
    return int(cores) if cores and _allocates_dynamically(engine) else None


def machines(engine: Cluster) -> int:
    """Returns how many hosts have an executor now, and at least 1. On Kubernetes each pod is a host."""
    if engine.setting("spark.master").startswith("local"):
        return 1
    if engine.connect:
        return len(_answers_of_executors(engine, lambda _: socket.gethostname()))
    processes = engine.spark.sparkContext._jsc.sc().statusTracker().getExecutorInfos()  # the driver among them
    hosts = Counter(process.host() for process in processes) - Counter([engine.setting("spark.driver.host")])
    return max(1, len(hosts))


def worker_memory(engine: Cluster) -> int | None:
    """Returns the bytes that one XGBoost worker's Python process can count on, or None where Spark does not tell.

    On YARN and Kubernetes, `spark.executor.memoryOverhead` raises it. Elsewhere it is what the heap leaves of
    the machine. Where `spark.executor.pyspark.memory` is set, that decides.
    """
    master = engine.setting("spark.master")
    in_driver = master == "local" or master.startswith("local[")
    heap = _bytes(engine.setting("spark.driver.memory" if in_driver else "spark.executor.memory", "1g"))
    if for_python := _bytes(engine.setting("spark.executor.pyspark.memory", "0")):
        return for_python // int(engine.setting("spark.executor.cores", "1"))  # Spark limits each process to this
    if master == "yarn" or master.startswith("k8s:"):
        return _overhead(engine, heap)
    if not master.startswith(("local", "spark:")):
        return None
    if master.startswith("local") and not engine.connect:
        memory = machine_memory()
    else:
        memory = min(map(int, _answers_of_executors(engine, lambda _: str(machine_memory()))))
    return memory - heap if memory > heap else None  # a heap larger than the machine is never filled


def _overhead(engine: Cluster, heap: int) -> int:
    """Returns the bytes that an executor's container holds beside the heap, as set or by Spark's own defaults."""
    if given := engine.setting("spark.executor.memoryOverhead"):
        return _bytes(given)
    usual_factor = engine.setting("spark.kubernetes.memoryOverheadFactor", "0.1")
    factor = float(engine.setting("spark.executor.memoryOverheadFactor", usual_factor))
    return max(int(heap * factor), _bytes(engine.setting("spark.executor.minMemoryOverhead", "384m")))


def _bytes(size: str) -> int:
    """Converts one of Spark's memory settings to bytes. A bare number counts mebibytes."""
    number, unit = re.findall(r"(\d+)\s*([bkmgtp]?)", size.lower())[0]
    return int(number) * 1024 ** "bkmgtp".index(unit or "m")
