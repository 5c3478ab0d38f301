"""`verify`: rechecks an output of `resample`.

An output that holds every row that its samplers saw is checked by itself. For the others, the run is repeated on its
input, its steps are checked, and its rows are compared with the stored ones.
"""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import TypeAdapter

from brood_spark.core.blocks import Blocks
from brood_spark.core.hashing import hash_values
from brood_spark.core.progress import Timings
from brood_spark.core.records import Json
from brood_spark.core.rows import Rows
from brood_spark.core.settings import OVERSAMPLERS, UNDERSAMPLERS, Settings, changed, steps_of, validated
from brood_spark.engines.base import Engine
from brood_spark.engines.files import shown
from brood_spark.errors import InputError
from brood_spark.publishing.results import Result, stored_report
from brood_spark.sampling.audit.added import Rounding, audit_added
from brood_spark.sampling.audit.brood import audit_brood
from brood_spark.sampling.audit.chain import audit_chain
from brood_spark.sampling.audit.surroundings import Audit
from brood_spark.sampling.facts import BroodFacts
from brood_spark.sampling.quotas import dealt
from brood_spark.sampling.table import Table
from brood_spark.tables.describe import describe
from brood_spark.tables.hashes import hash_rows
from brood_spark.tables.levels import LevelCodes, level_text
from brood_spark.tables.opening import read
from brood_spark.tables.profile import parts_in
from brood_spark.tables.reader import Expected
from brood_spark.tables.schema import Schema, doubles
from brood_spark.tables.source import Source, column_of
from brood_spark.tables.types import is_plain
from brood_spark.workflows.engines import engine_for
from brood_spark.workflows.resample import augment

COMPARED_ROWS = 4_000_000  # in one task


@dataclass(frozen=True)
class Verification:
    report: Json
    faults: dict[str, int]
    audits: list[tuple[str, Audit]] = field(default_factory=list)  # by method


def needs_input(settings: Settings) -> bool:
    """Tells whether a sampler saw rows that the output lacks, or that cannot be told from later ones."""
    steps = steps_of(settings.method)
    return any(step in UNDERSAMPLERS for step in steps) or sum(step in OVERSAMPLERS for step in steps) > 1


def _reading_as(stored: Settings, given: Settings, others: Settings) -> Settings:
    """Returns `others`, set to read what the run read. A report hides secrets, so those have to be given again."""
    read_options = {**stored.read, **given.read}
    return replace(
        others, input=given.input or stored.input, read=read_options, where=stored.where, format=stored.format
    )


def engine_to_check(path: str, given: Settings) -> AbstractContextManager[Engine]:
    """Opens an engine that can read the output, and the run's input where that is needed."""
    report = Path(path.removeprefix("file://"), "report.json")
    with suppress(OSError, ValueError, KeyError):  # `run` says what is wrong, and a remote folder takes Spark anyway
        stored = validated(json.loads(report.read_bytes())["settings"])
        if needs_input(stored):
            given = _reading_as(stored, given, given)
    return engine_for(given, inputs=[f"{path}/data", *given.input])


def run(engine: Engine, path: str, given: Settings) -> Verification:
    result = Result.at(engine, path)
    report = stored_report(result.files, result.folder)
    if report is None or report["command"] != "resample":
        raise InputError(f"{shown(result.folder)} is not an output of `resample`. Name one that is.")
    if not any(name.endswith(".parquet") for name in result.files.listed(f"{result.folder}/data")):
        return Verification(report, {"rows lost, with all of data/": sum(report["rows"].values())})
    engine.check_executors()
    stored = read(engine, f"{result.folder}/data", Settings(), Expected(()))
    settings = validated(report["settings"])
    if "brood" in report:
        settings = changed(settings, {"brood.directions": report["brood"]["directions"]})
    faults = _miscounted(stored, report, settings)
    if needs_input(settings):
        audits, differences = _repeated(stored, report, _reading_as(settings, given, settings), given.verify.queries)
        faults |= differences
    else:
        audits = _by_itself(stored, report, settings, given.verify.queries)
    for _, audit in audits:
        faults |= {fault: faults.get(fault, 0) + count for fault, count in audit.faults.items()}
    return Verification(report, faults, audits)


def _miscounted(stored: Source, report: Json, settings: Settings) -> dict[str, int]:
    label = str(settings.label)

    def origins(table: pa.Table) -> Counter[str]:
        names, counts = (part.to_pylist() for part in pc.value_counts(table["_origin"]).flatten())
        by_origin = Counter(dict(zip(names, counts, strict=True)))
        by_origin["labelled samples"] = pc.count(table[label].filter(pc.equal(table["_origin"], "brood"))).as_py()
        return by_origin

    counts = sum(stored.batches(["_origin", label]).map(origins).collect(), Counter())
    labelled = counts.pop("labelled samples", 0)
    faults = {
        f"{origin} rows more or fewer than the report counts": abs(counts[origin] - report["rows"].get(origin, 0))
        for origin in {**counts, **report["rows"]}
    }
    return faults if settings.brood.hard_labels else faults | {"samples with a hard label": labelled}


def _by_itself(stored: Source, report: Json, settings: Settings, wanted: int) -> list[tuple[str, Audit]]:
    marker = "_split" if "_split" in stored.names else next(iter(settings.split_column), None)
    geometry = report["geometry"]
    schema = Schema(geometry["columns"])
    classes = LevelCodes(geometry["classes"])
    categorical = [name for name, role in report["features"].items() if role == "categorical"]
    score = settings.brood.score_column

    def rows_from(origins: list[str], traced: bool = False) -> Blocks[Rows]:
        """Reads the labelled training rows of these origins.

        If `traced`, they have hashes of `_parent` and of their levels.
        """

        def rows_of(table: pa.Table) -> list[Rows]:
            chosen = pc.and_(pc.is_in(table["_origin"], pa.array(origins)), table["_class"].is_valid()).to_numpy()
            table = table.filter(chosen & (parts_in(column_of(table, marker)) == 0 if marker else True))
            if not len(table):
                return []
            rows = schema.rows(table, classes.codes(column_of(table, "_class")) - 1)
            if traced:
                texts = pa.table({name: level_text(column_of(table, name)) for name in categorical})
                levels = np.column_stack([rows.levels, *(hash_rows(texts, [name]) for name in categorical)])
                return [rows.but(parent=hash_rows(table, ["_parent"]), levels=levels.astype(np.int32))]
            return [rows.but(score=np.array(doubles(column_of(table, score)))) if score else rows]

        return stored.batches().flat_map(rows_of).keep()

    def table_of(rows: Blocks[Rows]) -> Table:
        return Table(rows, tuple(geometry["classes"]), np.array(geometry["active"], bool), np.empty((0, 2)))

    audits = []
    oversamplers = [step for step in steps_of(settings.method) if step in OVERSAMPLERS and report["rows"].get(step)]
    for method in oversamplers:
        added = rows_from([method], traced=True)
        if added.map(len).collect():
            table = table_of(rows_from(["real"], traced=True))
            rounding = _rounding([stored.schema.field(name).type for name in schema.numeric])
            audits.append((method, audit_added(table, added, method, settings, wanted, rounding)))
    if "brood" in report:
        facts = TypeAdapter(BroodFacts).validate_python(report["brood"])
        table = table_of(rows_from(["real", *oversamplers]))
        audits.append(("brood", audit_brood(table, rows_from(["brood"]), settings, facts, wanted)))
    return audits


def _rounding(kinds: list[pa.DataType]) -> Rounding:
    absolute = [10.0**-kind.scale if pa.types.is_decimal(kind) else 0.0 for kind in kinds]
    return Rounding(np.array(absolute), np.array([2.0**-22 if kind == pa.float32() else 1e-12 for kind in kinds]))


def _repeated(
    stored: Source, report: Json, settings: Settings, wanted: int
) -> tuple[list[tuple[str, Audit]], dict[str, int]]:
    remedy = f"The check of {settings.method} needs the run's input. Name it with --set input=PATH."
    try:
        source = read(stored.engine, settings.input[0], settings, Expected.of(settings))
    except InputError as error:
        raise InputError(f"{error} {remedy}") from error
    description = describe(source, settings)
    again = augment(source, description, Timings(), cached=True)
    columns = [field.name for field in again.schema if is_plain(field.type)]
    if lacking := [name for name in columns if name not in stored.names]:
        return [], {"columns missing": len(lacking)}
    strays, missing = _differences(stored.batches(columns), again.tables, columns, sum(report["rows"].values()))
    if (strays or missing) and description.fingerprint != report["geometry"]["input_fingerprint"]:
        raise InputError(f"The input has changed since the run. {remedy}")
    faults = {"rows that the method does not give": strays, "rows missing that the method gives": missing}
    return audit_chain(again.made, settings, wanted), faults


def _differences(stored: Blocks[pa.Table], expected: Blocks[pa.Table], columns: list[str], rows: int) -> list[int]:
    """Counts the rows that only `stored` has, and those that only `expected` has."""
    tasks = 2 * rows // COMPARED_ROWS + 1

    def send(table: pa.Table, sign: int) -> Iterator[tuple[int, int, tuple[np.ndarray, np.ndarray]]]:
        # Files may hold a type wider than the table's, so values are hashed as doubles or as text.
        floats = [name for name in columns if pa.types.is_floating(table[name].type)]
        texts = pa.table({name: table[name].cast(pa.string()) for name in columns if name not in floats})
        values = np.column_stack([doubles(column_of(table, name)) for name in floats])
        hashes = hash_values(values, hash_rows(texts, texts.column_names))
        return ((task, 0, (hashes[ids], np.full(len(ids), sign, np.int8))) for task, ids in dealt(hashes, tasks))

    def balance(_: int, arrivals: Iterator[tuple[np.ndarray, np.ndarray]]) -> list[np.ndarray]:
        hashes, signs = map(np.concatenate, zip(*arrivals, strict=True))
        surplus = np.bincount(np.unique(hashes, return_inverse=True)[1], signs)
        return [np.array([surplus[surplus > 0].sum(), -surplus[surplus < 0].sum()], np.int64)]

    sent = stored.flat_map(lambda table: send(table, 1)).union(expected.flat_map(lambda table: send(table, -1)))
    return sent.shuffle(tasks, balance).reduce(np.add).tolist()
