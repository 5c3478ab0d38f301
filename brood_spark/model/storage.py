"""A model as files (docs/outputs.md has the format). Each step gives its own stored form, and there are no pickles."""

import json

import numpy as np

from brood_spark.core.records import Json
from brood_spark.core.settings.definitions import Codes, Cost
from brood_spark.errors import InputError
from brood_spark.guard.policy import NoveltyPolicy
from brood_spark.guard.queue import Queue
from brood_spark.history.plan import HistoryPlan
from brood_spark.inputs.reading import Inputs
from brood_spark.model import migrations
from brood_spark.model.classes import ClassEnsembles
from brood_spark.model.ensemble import Ensemble
from brood_spark.model.files import (
    Read,
    as_text,
    checksum,
    json_and_arrays,
    read_json_and_arrays,
    with_files_put_back,
    with_files_taken_out,
)
from brood_spark.model.learnt_rows import RowSketch
from brood_spark.model.pipeline import Pipeline
from brood_spark.model.reference import Reference
from brood_spark.model.target import Target

FORMAT_VERSION = 3


def files_of(model: Pipeline) -> dict[str, bytes]:
    """Writes the files of `model/`, by their names."""
    files: dict[str, bytes] = {}
    if model.guard and model.queue:
        files = json_and_arrays("guard", model.guard.stored() | {"queue": model.queue.stored()})
    stored = {
        "format_version": FORMAT_VERSION,
        **model.target.stored(),
        "threshold": model.threshold,
        "cost": {"miss": model.cost.miss, "alert": model.cost.alert},
        "group": model.group,
        "weight": model.weight,
        "prefix": model.prefix,
        "accept_drift": model.accept_drift,
        "absent_is_null": model.absent_is_null,
        "codes": {"names": model.codes.names, "hidden": model.codes.hidden},
        "history": model.history and model.history.stored(),
        **model.inputs.stored(),
        "ranges": model.ranges,
        **with_files_taken_out(model.ensemble.stored(), files),
        "guard": bool(model.guard),
        "reference": model.reference and model.reference.stored(),
        "learnt_rows": model.learnt_rows and model.learnt_rows.stored(),
        "checksums": {name: checksum(content) for name, content in files.items()},
    }
    return files | {"model.json": as_text(stored)}


def model_from(read: Read) -> Pipeline:
    """Opens a model of any format so far. `read` gives a file of `model/` by its name."""
    try:
        return _restored(_in_present_format(read))
    except InputError:
        raise
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"The model's files are damaged ({str(error)[:80]}). Restore them, or train again.") from error


def _in_present_format(read: Read) -> Json:
    stored = json.loads(read("model.json"))
    version = stored["format_version"]
    if version > FORMAT_VERSION:
        raise InputError(
            f"The model has format_version {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade brood-spark."
        )
    if version < 2:
        stored = migrations.from_format_1(stored)
    if version < 3:
        stored = migrations.from_format_2(stored, read)
    else:
        read = _checked(read, stored["checksums"])
        stored["guard"] = stored["guard"] and read_json_and_arrays("guard", read)
    return stored | {"members": with_files_put_back(stored["members"], read)}


def _checked(read: Read, checksums: dict[str, str]) -> Read:
    def read_checked(name: str) -> bytes:
        expected = checksums[name]
        content = read(name)
        if checksum(content) != expected:
            raise ValueError(f"{name} is not the file that model.json was saved with")
        return content

    return read_checked


def _restored(stored: Json) -> Pipeline:
    guard = stored["guard"]
    return Pipeline(
        inputs=Inputs.restored(stored),
        ensemble=(ClassEnsembles if stored["classes"] else Ensemble).restored(stored),
        target=Target.restored(stored),
        threshold=stored["threshold"],
        ranges=np.array(stored["ranges"], float).reshape(2, -1),
        guard=NoveltyPolicy.restored(guard) if guard else None,
        queue=Queue.restored(guard["queue"]) if guard else None,
        reference=stored["reference"] and Reference.restored(stored["reference"]),
        learnt_rows=stored["learnt_rows"] and RowSketch.restored(stored["learnt_rows"]),
        cost=Cost(stored["cost"]["miss"], stored["cost"]["alert"]),
        group=stored["group"],
        weight=stored["weight"],
        prefix=stored["prefix"],
        accept_drift=stored["accept_drift"],
        absent_is_null=stored["absent_is_null"],
        codes=Codes(stored["codes"]["names"], tuple(stored["codes"]["hidden"])),
        history=stored["history"] and HistoryPlan.restored(stored["history"]),
    )
