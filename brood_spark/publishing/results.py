"""Reads what an earlier run published."""

import json
from dataclasses import dataclass
from typing import Any

from brood_spark.engines.base import Engine
from brood_spark.engines.files import Files, shown
from brood_spark.errors import InputError
from brood_spark.model.pipeline import Pipeline
from brood_spark.model.storage import model_from

PRODUCT = "brood-spark"
SUCCESS = "_SUCCESS"

StoredReport = dict[str, Any]  # report.json as any release wrote it


def stored_report(files: Files, folder: str) -> StoredReport | None:
    """Returns a folder's parsed report.json, or None unless brood-spark wrote it."""
    try:
        report = json.loads(files.read(f"{folder}/report.json"))
    except (OSError, ValueError):
        return None
    return report if isinstance(report, dict) and report.get("product") == PRODUCT else None


@dataclass(frozen=True)
class Result:
    files: Files
    folder: str

    @staticmethod
    def at(engine: Engine, path: str) -> "Result":
        files, folder = engine.locate(path)
        if folder.endswith("/model") and files.stat(f"{folder}/model.json"):
            folder = folder.removesuffix("/model")
        if not files.stat(f"{folder}/{SUCCESS}"):
            state = f"has no {SUCCESS}, so it is not a finished result" if files.stat(folder) else "does not exist"
            raise InputError(f"{shown(folder)} {state}. Name the --output of a run that succeeded.")
        return Result(files, folder)

    def model_file(self, name: str) -> bytes:
        try:
            return self.files.read(f"{self.folder}/model/{name}")
        except OSError as error:
            raise InputError(f"{shown(self.folder)} has no model/{name}. Name the --output of `train`.") from error

    def model(self) -> Pipeline:
        return model_from(self.model_file)
