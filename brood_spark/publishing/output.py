"""Safe publishing: an output is either the earlier result, whole, or the new one, whole."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from brood_spark.core.settings import Settings
from brood_spark.engines.base import Engine
from brood_spark.engines.files import contains, shown, unglobbed
from brood_spark.errors import InputError
from brood_spark.publishing.catalog import OutputTable
from brood_spark.publishing.results import CONTENTS, SUCCESS, stored_report
from brood_spark.publishing.workspace import Workspace


class AlreadyDone(Exception):
    """The output holds the result of this very run."""

    def __init__(self, report: dict[str, Any]) -> None:
        self.report = report


class Output:
    def __init__(self, engine: Engine, settings: Settings) -> None:
        self.engine, self.overwrite, self.fingerprint = engine, settings.overwrite, ""
        self.files, self.folder = engine.locate(str(settings.output))
        self.table = OutputTable(engine, settings.output_table) if settings.output_table else None
        self.work = Workspace(self.files, self.folder)

    def keep_clear_of(self, inputs: Sequence[str]) -> None:
        """These are URIs that the run reads. Also refuses an output that is somebody else's."""
        for path in inputs:
            if contains(self.folder, path) or contains(path, self.folder):
                raise InputError(f"--output {shown(self.folder)} overlaps the input {shown(path)}. Choose another.")
        if self.table and self.table.fingerprint():
            held = {self.engine.locate(path)[1] for path in self.table.spark.table(self.table.name).inputFiles()[:1]}
            if any(contains(path, own) for path in inputs for own in held):
                raise InputError(f"--output-table {self.table.name} is the input. Choose another.")
        self._earlier()

    def _earlier(self) -> dict[str, Any] | None:
        """The report of the finished result that is there. Refuses what this product did not write."""
        entry = self.files.stat(self.folder)
        names = {name for name in self.files.listed(self.folder) if name != ".DS_Store"}
        if entry is None or (entry.folder and not names):
            return None
        report = stored_report(self.files, self.folder)
        if names - CONTENTS or not (report or (names and SUCCESS not in names and self.work.interrupted())):
            what = f"holds {min(names - CONTENTS or names)}, which" if names else "is a file that"
            raise InputError(
                f"--output {shown(self.folder)} exists and {what} brood-spark did not write, so it is never "
                "overwritten. Choose a new folder."
            )
        return report if SUCCESS in names else None

    def _check_free(self) -> None:
        report, table = self._earlier(), self.table and self.table.fingerprint()
        if self.overwrite:
            return
        if (
            report
            and self.fingerprint
            and report.get("fingerprint") == self.fingerprint
            and (not self.table or table == self.fingerprint)
        ):
            raise AlreadyDone(report)
        if report or table not in (None, self.fingerprint):
            name = self.table.name if self.table and not report else shown(self.folder)
            raise InputError(
                f"The output {name} exists, from another input, other settings or another version. "
                "Add --overwrite to replace it, or choose a new one."
            )

    @contextlib.contextmanager
    def claimed(self, fingerprint: str) -> Iterator[None]:
        """Proves that the output can be written, and keeps a place to stage it."""
        self.fingerprint = fingerprint
        self._check_free()
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(self.work.opened())
            except OSError as error:
                raise InputError(f"Cannot write beside --output {shown(self.folder)}: {error}") from error
            with self.work.turn():  # this may bring back a result that a crash had moved aside
                self._check_free()
            yield

    @contextlib.contextmanager
    def staging_data(self) -> Iterator[str]:
        """The URI of the folder in which to write `data/`."""
        yield f"{self.work.staged}/data"
        if not self.files.listed(f"{self.work.staged}/data"):
            raise InputError("Spark wrote where this process cannot see. Give an --output on storage that both reach.")

    def publish(self, contents: Mapping[str, bytes]) -> None:
        for name, data in contents.items():
            self.files.write(f"{self.work.staged}/{name}", data)
        with contextlib.ExitStack() as stack:
            table = self.table and stack.enter_context(
                self.table.staged(unglobbed(f"{self.work.staged}/data"), self.fingerprint)
            )
            with self.work.turn():
                self._check_free()
                self.work.swap_in()
                if self.table and table:
                    self.table.swap_in(table)
                self.work.seal()
