"""What every command does around its own work: checks, reading, the report, publishing."""

import dataclasses
import io
import json
import platform
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyspark

from brood_spark import __version__
from brood_spark.core.progress import Timings, log
from brood_spark.core.settings import Mlflow, Settings, changed
from brood_spark.engines.spark.engine import SparkEngine as Engine
from brood_spark.engines.spark.preflight import check_executors, versions
from brood_spark.errors import InputError
from brood_spark.publishing import tracking
from brood_spark.publishing.output import Output
from brood_spark.publishing.results import PRODUCT
from brood_spark.report import Evidence
from brood_spark.tables import reader
from brood_spark.tables.describe import describe
from brood_spark.tables.layout import Layout
from brood_spark.tables.profile import digest
from brood_spark.tables.text_types import Expected

Report = dict[str, Any]
_SECRET = re.compile(r"(?<=://)[^/@\s]+(?=@)|(?i:(?<=password=)|(?<=token=)|(?<=secret=)|(?<=key=)|(?<=sig=))[^&;\s]+")


def with_directions_read(engine: Engine, settings: Settings) -> Settings:
    """The vectors in place of their path: tasks need them, and the fingerprint must see them."""
    if not isinstance(path := settings.brood.directions, str):
        return settings
    files, uri = engine.locate(path)
    try:
        vectors = np.load(io.BytesIO(files.read(uri)))
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"Cannot read brood.directions, {path}, as a .npy file: {error}") from error
    return changed(settings, {"brood.directions": vectors})


def without_secrets(value: Any) -> Any:
    """Blanks the credentials in URIs, at any depth."""
    if isinstance(value, dict):
        return {key: without_secrets(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [without_secrets(item) for item in value]
    return _SECRET.sub("***", value) if isinstance(value, str) and ":" in value else value


def report_of(command: str, settings: Settings, facts: Report, timings: Timings) -> Report:
    shown = without_secrets(dataclasses.asdict(settings)) | {"read": dict.fromkeys(settings.read, "***")}
    libraries = versions() | {"pyspark": pyspark.__version__, "python": platform.python_version()}
    return {
        "product": PRODUCT,
        "command": command,
        **facts,
        "settings": shown,
        "versions": libraries,
        "timings": timings,
    }


def rendered(report: Report, evidence: Evidence) -> dict[str, bytes]:
    from brood_spark.report.page import page

    return {"report.json": json.dumps(report, indent=1).encode(), "report.html": page(report, evidence).encode()}


class Job:
    def __init__(self, engine: Engine, command: str, settings: Settings) -> None:
        if settings.output_table and command not in ("resample", "predict"):
            raise InputError(f"`{command}` writes no table. Drop --output-table.")
        if len(settings.input) > 1 and command != "compare":
            raise InputError(
                f"`{command}` takes one --input. A folder or a pattern such as day=*/ can name many files."
            )
        tracking.check(settings.mlflow)
        self.engine, self.command, self.timings = engine, command, Timings()
        self.settings = with_directions_read(engine, settings)
        self.output = Output(engine, settings)
        check_executors(engine)

    def read(self, name: str, expected: Expected) -> reader.Source:
        with self.timings.step("read"):
            source = reader.read(self.engine, name, self.settings, expected)
        self.output.keep_clear_of(source.places)
        return source

    def layout(self, name: str) -> Layout:
        source = self.read(name, Expected.of(self.settings))
        with self.timings.step("describe"):
            layout = describe(self.engine, source.frame, self.settings, source.hints)
        log.info(
            "Found %s rows, %d features; positive label: %r",
            f"{layout.counts.sum():,}",
            len(layout.schema.names),
            layout.facts["positive"],
        )
        return layout

    @contextmanager
    def writing(self, *contents: str) -> Iterator[None]:
        """`contents` are fingerprints of all that the run reads."""
        binding = dataclasses.replace(self.settings, output=None, overwrite=False, master=None, mlflow=Mlflow())
        text = json.dumps(dataclasses.asdict(binding), sort_keys=True, default=str)
        with self.output.claimed(digest(self.command, contents, text, __version__)):
            yield

    def publish(self, facts: Report, evidence: Evidence, files: Mapping[str, bytes] | None = None) -> Report:
        report = report_of(self.command, self.settings, {**facts, "fingerprint": self.output.fingerprint}, self.timings)
        contents = {**(files or {}), **rendered(report, evidence)}
        self.output.publish(contents)
        tracking.log_run(self.settings.mlflow, report, contents)
        return report
