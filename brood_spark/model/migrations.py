"""Brings the stored forms of earlier formats up to the present one. Their scores stay as they were."""

import json

from brood_spark.core.records import Json
from brood_spark.model.files import Read, read_arrays


def from_format_1(stored: Json) -> Json:
    """Converts format 1 to format 2."""
    members = stored["members"]
    return stored | {
        "oldest_xgboost": [3, 1],  # it reads whatever release 0.1.0 wrote
        "others": [],
        "cost": {"miss": None, "alert": None},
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


def from_format_2(stored: Json, read: Read) -> Json:
    """Converts format 2 to format 3, with the guard's files read into `guard`."""
    members = [
        member | ({"kind": "linear"} if "linear" in member else {"kind": "trees", "trees": {"file": member["trees"]}})
        for member in stored["members"]
    ]
    return stored | {
        "missing_words": [],
        "decimal_marks": {},
        "dates": {},
        "positives": [],
        "classes": [],
        "predicts_likeliest": False,
        "absent_is_null": False,
        "codes": {"names": {}, "hidden": []},
        "history": None,
        "members": members,
        "guard": stored["prudence"] and _guard_of_format_2(stored["prudence"], read),
        "reference": stored["reference"] and stored["reference"] | {"usual_gaps": []},
        "learnt_rows": None,
    }


def _guard_of_format_2(prudence: Json, read: Read) -> Json:
    """Reads the guard's files, whose keys are dotted paths."""
    old: Json = {}
    for path, value in (json.loads(read("guard.json")) | read_arrays("guard.npz", read)).items():
        *parents, name = path.split(".")
        place = old
        for parent in parents:
            place = place.setdefault(parent, {})
        place[name] = value
    return {
        "prudence": prudence["mode"],
        "floor": prudence["floor"],
        "side": 1,
        "level_counts": prudence["level_counts"],
        "cut": old["cut"],
        "left_out": old["left_out"],
        "gaps": old["gaps"],
        "negatives": _strangeness_of_format_2(old["negatives"]),
        "positives": _strangeness_of_format_2(old["positives"]),
        "queue": old["queue"] | {"overall": old["queue_scale"]},
    }


def _strangeness_of_format_2(old: Json) -> Json:
    views = old["views"]
    return {
        "squash": views["squash"],
        "views": {
            "rarest_value": {"tails": views["tails"], "rarities": views["rarities"], "scale": old["alone"]},
            "mixture_distance": {"axes": views["axes"], "mixtures": views["mixtures"], "scale": old["together"]},
        },
        "overall": old["overall"],
    }
