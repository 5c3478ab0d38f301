"""A model as files (docs/outputs.md has the format). There are no pickles."""

import json
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np
import xgboost

from brood_spark.core.records import Json
from brood_spark.core.settings.definitions import Cost
from brood_spark.encoders.encoder import Encoder, Logs, Lookup
from brood_spark.errors import InputError
from brood_spark.guard.detector import Guard
from brood_spark.guard.policy import Prudence
from brood_spark.model.drift import Bins, Reference
from brood_spark.model.ensemble import Ensemble, Linear, Member, Trees
from brood_spark.model.pipeline import Outcome, Pipeline
from brood_spark.tables.schema import Schema

FORMAT_VERSION = 2

Read = Callable[[str], bytes]


def files_of(model: Pipeline) -> dict[str, bytes]:
    """By their names within `model/`."""
    files = model.prudence.guard.files() if model.prudence else {}
    encoders: list[Json] = []
    members = []
    for number, member in enumerate(model.ensemble.members):
        if (encoder := _encoder_json(member.encoder)) not in encoders:
            encoders.append(encoder)
        stored: Json = {"encoder": encoders.index(encoder), "shift": member.shift, "weight": member.weight}
        if isinstance(member.learner, Trees):
            stored["trees"] = f"trees-{number}.ubj"
            files[stored["trees"]] = member.learner.raw
        else:
            stored["linear"] = {name: np.asarray(value).tolist() for name, value in vars(member.learner).items()}
        members.append(stored)
    prudence = model.prudence
    description = {
        "format_version": FORMAT_VERSION,
        "oldest_xgboost": _release(xgboost.__version__),
        "label": model.outcome.column,
        "label_type": model.outcome.type,
        "negative": model.outcome.negative,
        "positive": model.outcome.positive,
        "others": model.outcome.others,
        "threshold": model.threshold,
        "cost": asdict(model.cost),
        "group": model.group,
        "weight": model.weight,
        "prefix": model.prefix,
        "accept_drift": model.accept_drift,
        "numeric": model.schema.numeric,
        "categorical": model.schema.categorical,
        "levels": model.schema.levels,
        "ranges": _listed(model.ranges),
        "average": "log_odds" if model.ensemble.in_log_odds else "probabilities",
        "shift": model.ensemble.shift,
        "members": sorted(members, key=lambda member: member["encoder"]),
        "encoders": encoders,
        "prudence": prudence
        and {"mode": prudence.mode, "floor": prudence.floor, "level_counts": prudence.level_counts},
        "reference": model.reference and _reference_json(model.reference),
    }
    return files | {"model.json": json.dumps(description, indent=1).encode()}


def model_from(read: Read) -> Pipeline:
    """`read` gives a file of `model/` by its name."""
    try:
        stored = json.loads(read("model.json"))
        if (version := stored["format_version"]) > FORMAT_VERSION:
            raise InputError(
                f"The model has format_version {version}, and this release reads up to {FORMAT_VERSION}. "
                "Upgrade brood-spark."
            )
        return _model(_from_format_1(stored) if version == 1 else stored, read)
    except InputError:
        raise
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"The model's files are damaged ({str(error)[:80]}). Restore them, or train again.") from error


def _release(version: str) -> list[int]:
    """XGBoost promises only that a later release reads an earlier one's trees. 3.0 misreads those of 3.1."""
    return [int(part) for part in version.split(".")[:2]]


def _from_format_1(stored: Json) -> Json:
    members = stored["members"]
    return stored | {
        "oldest_xgboost": [3, 1],  # it reads whatever release 0.1.0 wrote
        "others": [],
        "cost": {},
        "group": None,
        "weight": None,
        "prefix": "",
        "accept_drift": False,
        "average": "probabilities",
        "shift": 0.0,
        "members": [member | {"encoder": i, "weight": 1 / len(members)} for i, member in enumerate(members)],
        "encoders": [member | {"offset": None} for member in members],
        "prudence": None,
        "reference": None,
    }


def _model(stored: Json, read: Read) -> Pipeline:
    if _release(xgboost.__version__) < stored["oldest_xgboost"]:
        needed = ".".join(map(str, stored["oldest_xgboost"]))
        raise InputError(
            f"The model's trees need XGBoost {needed} or later, and this is {xgboost.__version__}, which may "
            "score them wrongly. Upgrade XGBoost."
        )
    encoders = list(map(_encoder, stored["encoders"]))
    members = tuple(
        Member(encoders[member["encoder"]], _learner(member, read), member["shift"], member["weight"])
        for member in stored["members"]
    )
    return Pipeline(
        Schema(stored["numeric"], stored["categorical"], stored["levels"]),
        Ensemble(members, stored["shift"], stored["average"] == "log_odds"),
        Outcome(stored["label"], stored["label_type"], stored["negative"], stored["positive"], stored["others"]),
        stored["threshold"],
        np.array(stored["ranges"], float).reshape(2, -1),
        stored["prudence"] and Prudence(Guard.from_files(read), **stored["prudence"]),
        stored["reference"] and _reference(stored["reference"]),
        Cost(**stored["cost"]),
        stored["group"],
        stored["weight"],
        stored["prefix"],
        stored["accept_drift"],
    )


def _learner(stored: Json, read: Read) -> Trees | Linear:
    if "linear" in stored:
        arrays = {name: np.array(values, float) for name, values in stored["linear"].items() if name != "intercept"}
        return Linear(**arrays, intercept=stored["linear"]["intercept"])
    trees = Trees(read(stored["trees"]))
    trees.booster.num_features()  # damaged trees fail here, not in a task
    return trees


def _listed(values: np.ndarray | None) -> list[Any] | None:
    """JSON has null, and no NaN."""
    return None if values is None else np.where(np.isfinite(values), values, np.array(None)).tolist()


def _floats(values: list[float | None] | None) -> np.ndarray | None:
    return None if values is None else np.array(values, float)


def _encoder_json(encoder: Encoder) -> Json:
    def stored(lookup: Lookup) -> Json:
        logs = {"logs": asdict(lookup.logs)} if lookup.logs else {}
        return {
            "name": lookup.name,
            "kind": lookup.kind,
            "column": lookup.column,
            "values": _listed(lookup.values),
            **logs,
        }

    return {
        "encoding": encoder.kind,
        "fill": _listed(encoder.fill),
        "offset": _listed(encoder.offset),
        "added": list(map(stored, encoder.added)),
        "active": encoder.active.tolist(),
        "late": list(map(stored, encoder.late)),
    }


def _encoder(stored: Json) -> Encoder:
    def lookup(found: Json) -> Lookup:
        logs = Logs(tuple(found["logs"]["numbers"]), tuple(found["logs"]["units"])) if "logs" in found else None
        return Lookup(found["name"], found["kind"], found["column"], np.array(found["values"], float), logs=logs)

    return Encoder(
        stored["encoding"],
        np.array(stored["active"], bool),
        tuple(map(lookup, stored["added"])),
        tuple(map(lookup, stored["late"])),
        _floats(stored["fill"]),
        _floats(stored["offset"]),
    )


def _reference_json(reference: Reference) -> Json:
    return {
        "edges": [edges.tolist() for edges in reference.bins.edges],
        "common": [codes.tolist() for codes in reference.bins.common],
        **{name: value.tolist() for name, value in vars(reference).items() if name != "bins"},
    }


def _reference(stored: Json) -> Reference:
    bins = Bins(
        [np.array(edges, float) for edges in stored["edges"]], [np.array(codes, int) for codes in stored["common"]]
    )
    return Reference(
        bins, **{name: np.array(value) for name, value in stored.items() if name not in ("edges", "common")}
    )
