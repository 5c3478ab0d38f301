"""What every command does around its own work: checks, reading, the report, publishing."""

import dataclasses
import io
import json
import platform
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from brood_spark import __version__
from brood_spark.core.progress import Timings, log
from brood_spark.core.records import Json, as_json
from brood_spark.core.secrets import public_settings
from brood_spark.core.settings import Mlflow, Settings, changed
from brood_spark.engines.base import Engine
from brood_spark.engines.files import shown
from brood_spark.errors import InputError
from brood_spark.publishing import tracking
from brood_spark.publishing.output import COMMANDS_WITH_DATA, AlreadyDone, Output
from brood_spark.publishing.results import PRODUCT
from brood_spark.report import Evidence
from brood_spark.report.contents import Report
from brood_spark.tables import opening, reader
from brood_spark.tables.hashes import digest
from brood_spark.tables.source import Source

LIBRARIES = ("brood_spark", "numpy", "scipy", "pandas", "pyarrow", "numba", "sklearn", "xgboost")


def with_directions_read(engine: Engine, settings: Settings) -> Settings:
    """Returns the settings with the vectors of `brood.directions` in place of their path.

    Tasks need them, and the fingerprint must see them.
    """
    if not isinstance(path := settings.brood.directions, str):
        return settings
    files, uri = engine.locate(path)
    try:
        vectors = np.load(io.BytesIO(files.read(uri)))
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"Cannot read brood.directions, {path}, as a .npy file: {error}") from error
    return changed(settings, {"brood.directions": vectors})


def refuse_several_splits(settings: Settings) -> None:
    if len(settings.split_column) > 1:
        raise InputError("Only `compare` takes several split columns. Name one with --split-column.")


def report_of(
    command: str, engine: Engine, settings: Settings, facts: object, timings: Timings, fingerprint: str | None = None
) -> Json:
    versions = {name: sys.modules[name].__version__ for name in LIBRARIES if name in sys.modules}
    versions |= engine.versions() | {"python": platform.python_version()}
    return as_json(
        Report(PRODUCT, command, facts, fingerprint, engine.name, public_settings(settings), versions, timings)
    )


def rendered(report: Json, evidence: Evidence, stored_page: bytes | None = None) -> dict[str, bytes]:
    from brood_spark.report.page import page

    html = page(report, evidence).encode() if stored_page is None else stored_page
    return {"report.json": json.dumps(report, indent=1).encode(), "report.html": html}


class Job:
    def __init__(self, engine: Engine, command: str, settings: Settings) -> None:
        if settings.output_table and command not in COMMANDS_WITH_DATA:
            raise InputError(f"`{command}` writes no table. Drop --output-table.")
        if len(settings.input) > 1 and command != "compare":
            raise InputError(
                f"`{command}` takes one --input. A folder or a pattern such as day=*/ can name many files."
            )
        tracking.check(settings.mlflow)
        self.engine = engine
        self.command = command
        self.timings = Timings()
        self.settings = with_directions_read(engine, settings)
        self.output = Output(engine, settings)
        engine.check_executors()

    def read(self, name: str, expected: reader.Expected | None = None) -> Source:
        with self.timings.step("read"):
            source = opening.read(self.engine, name, self.settings, expected or reader.Expected.of(self.settings))
        self.output.keep_clear_of(source.places)
        return source

    @contextmanager
    def writing(self, *contents: str) -> Iterator[None]:
        """Claims the output folder for the `with` block, or raises AlreadyDone if it holds this run's result.

        `contents` are fingerprints of all that the run reads.
        """
        binding = dataclasses.replace(self.settings, output=None, overwrite=False, master=None, mlflow=Mlflow())
        text = json.dumps(public_settings(binding), sort_keys=True, default=str)
        try:
            with self.output.claimed(digest(self.command, contents, text, __version__)):
                if self.command in COMMANDS_WITH_DATA:  # the executors write those files
                    self._check_output_shared()
                yield
        except AlreadyDone as done:
            tracking.log_run_if_missing(self.settings.mlflow, done.report, self.output.stored_contents)
            raise

    def _check_output_shared(self) -> None:
        try:
            self.engine.check_shared({self.output.work.folder: None})
        except InputError as error:
            raise InputError(
                f"--output {shown(self.output.folder)} is on the driver's own disk, which an executor does not see. "
                "Use storage that all machines share."
            ) from error

    def publish(self, facts: object, evidence: Evidence, files: Mapping[str, bytes] | None = None) -> Json:
        report = report_of(self.command, self.engine, self.settings, facts, self.timings, self.output.fingerprint)
        log.info("Step: publish")
        contents = {**(files or {}), **rendered(report, evidence)}
        self.output.publish(contents)
        tracking.log_run(self.settings.mlflow, report, contents)
        return report
