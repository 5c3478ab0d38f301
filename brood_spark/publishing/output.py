"""Safe publishing: an output is either the earlier result, whole, or the new one, whole."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence

from brood_spark.core.settings import Settings
from brood_spark.engines.base import Engine
from brood_spark.engines.files import contains, shown, unglobbed
from brood_spark.errors import InputError
from brood_spark.publishing.catalog import OutputTable
from brood_spark.publishing.manifest import DISPOSABLE, TOP_LEVEL, added_files, is_complete, write_manifest
from brood_spark.publishing.results import SUCCESS, StoredReport, stored_report
from brood_spark.publishing.workspace import Workspace

COMMANDS_WITH_DATA = ("resample", "predict", "history")


class AlreadyDone(Exception):
    """Raised when the output already holds the result of an identical run."""

    def __init__(self, report: StoredReport) -> None:
        self.report = report


class Output:
    def __init__(self, engine: Engine, settings: Settings) -> None:
        self.overwrite = settings.overwrite
        self.fingerprint = ""
        self.files, self.folder = engine.locate(str(settings.output))
        self.table = OutputTable(engine, settings.output_table) if settings.output_table else None
        self.work = Workspace(self.files, self.folder)
        if self.table:
            self.table.keep_clear_of_tables(settings.input)

    def keep_clear_of(self, inputs: Sequence[str]) -> None:
        """Refuses an output that overlaps `inputs`, the URIs that the run reads, or that brood-spark did not write."""
        for path in inputs:
            if contains(self.folder, path) or contains(path, self.folder):
                raise InputError(f"--output {shown(self.folder)} overlaps the input {shown(path)}. Choose another.")
        if self.table:
            self.table.keep_clear_of_paths(inputs)
        self._earlier()

    @contextlib.contextmanager
    def claimed(self, fingerprint: str) -> Iterator[None]:
        """Checks that the output can be written, and holds a staging folder for it until the context ends."""
        self.fingerprint = fingerprint
        self._check_free()
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(self.work.opened())
            except OSError as error:
                raise InputError(f"Cannot write beside --output {shown(self.folder)}: {error}") from error
            with self.work.turn():  # this may bring back a result that a crash had moved aside
                self._check_replaceable()
            yield

    @contextlib.contextmanager
    def staging_data(self) -> Iterator[str]:
        """Yields the URI of the folder in which to write `data/`, and refuses afterwards if no file shows there."""
        yield f"{self.work.staged}/data"
        if not self.files.listed(f"{self.work.staged}/data"):
            raise InputError("Spark wrote where this process cannot see. Give an --output on storage that both reach.")

    def publish(self, contents: Mapping[str, bytes]) -> None:
        for name, data in contents.items():
            self.files.write(f"{self.work.staged}/{name}", data)
        write_manifest(self.files, self.work.staged)
        with self.work.turn():
            self._check_replaceable()
            if self.table:  # first, so that the folder still holds the earlier rows if this fails
                self.table.replace(unglobbed(f"{self.work.staged}/data"), self.fingerprint)
                self._check_nothing_added()  # the copy may have taken long
            self.work.swap_in()
            self.work.seal()

    def stored_contents(self) -> dict[str, bytes]:
        """Reads the finished result's reports and model, as `publish` was given them."""
        names = ["report.json", "report.html", *(f"model/{name}" for name in self.files.listed(f"{self.folder}/model"))]
        return {name: self.files.read(f"{self.folder}/{name}") for name in names if "/." not in name}

    def _earlier(self) -> StoredReport | None:
        """Returns the report of the finished result in the output folder, or None if there is none.

        It refuses a folder that brood-spark did not write.
        """
        entry = self.files.stat(self.folder)
        names = set(self.files.listed(self.folder)) - {DISPOSABLE}
        if entry is None or (entry.folder and not names):
            return None
        report = stored_report(self.files, self.folder)
        if names - TOP_LEVEL or not (report or (names and SUCCESS not in names and self.work.interrupted())):
            what = f"holds {min(names - TOP_LEVEL or names)}, which" if names else "is a file that"
            raise InputError(
                f"--output {shown(self.folder)} exists and {what} brood-spark did not write, so it is never "
                "overwritten. Choose a new folder."
            )
        return report if SUCCESS in names else None

    def _check_free(self) -> None:
        """Refuses a folder or table that holds another run's result, unless --overwrite is given.

        Without that option, it raises `AlreadyDone` if they hold the complete result of an identical run.
        """
        report = self._earlier()
        in_table = self.table.fingerprint() if self.table else None
        if self.overwrite:
            return
        if report and not (self.fingerprint and report.get("fingerprint") == self.fingerprint):
            raise _exists(shown(self.folder))
        if self.table and in_table not in (None, self.fingerprint):
            raise _exists(self.table.name)
        if report and (in_table or not self.table):
            holds_data = report.get("command") in COMMANDS_WITH_DATA
            if is_complete(self.files, self.folder, holds_data):  # else the run makes it again
                raise AlreadyDone(report)

    def _check_replaceable(self) -> None:
        """Refuses an output that must not be replaced.

        Call it only within `Workspace.turn`, when no other run is moving the folder's files.
        """
        self._check_free()
        self._check_nothing_added()

    def _check_nothing_added(self) -> None:
        if self.files.stat(self.folder) and (added := added_files(self.files, self.folder)):
            others = f" and {len(added) - 1} more" if len(added) > 1 else ""
            raise InputError(
                f"--output {shown(self.folder)} holds {added[0]}{others}, which brood-spark did not write, so it is "
                "never overwritten. Move what was added, or choose a new folder."
            )


def _exists(name: str) -> InputError:
    return InputError(
        f"The output {name} exists, from another input, other settings or another version. "
        "Add --overwrite to replace it, or choose a new one."
    )
