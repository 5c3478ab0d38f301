"""`verify`: rechecks an output of `resample`, from that output alone."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from brood_spark.core.blocks import Blocks
from brood_spark.core.records import Json
from brood_spark.core.rows import Rows
from brood_spark.core.settings import Settings, changed, validated
from brood_spark.engines.base import Engine
from brood_spark.engines.files import shown
from brood_spark.errors import InputError
from brood_spark.publishing.results import Result, stored_report
from brood_spark.sampling.audit.brood import audit_brood as audit
from brood_spark.sampling.audit.surroundings import Audit
from brood_spark.sampling.table import Table
from brood_spark.tables.levels import LevelCodes
from brood_spark.tables.profile import parts_in
from brood_spark.tables.reader import Expected, read
from brood_spark.tables.schema import Schema, doubles
from brood_spark.tables.source import column_of


@dataclass(frozen=True)
class Verification:
    report: Json
    faults: dict[str, int]
    audit: Audit | None  # None without BROOD


def run(engine: Engine, path: str, given: Settings) -> Verification:
    result = Result.at(engine, path)
    report = stored_report(result.files, result.folder)
    if report is None or report["command"] != "resample":
        raise InputError(f"{shown(result.folder)} is not an output of `resample`. Name one that is.")
    if not any(name.endswith(".parquet") for name in result.files.listed(f"{result.folder}/data")):
        return Verification(report, {"rows lost, with all of data/": sum(report["rows"].values())}, None)
    engine.check_executors()
    source = read(engine, f"{result.folder}/data", Settings(), Expected(()))
    settings = validated(report["settings"])
    label = str(settings.label)

    def origins(table: pa.Table) -> Counter[str]:
        found = Counter(
            dict(zip(*(part.to_pylist() for part in pc.value_counts(table["_origin"]).flatten()), strict=True))
        )
        found["labelled samples"] = pc.count(table[label].filter(pc.equal(table["_origin"], "brood"))).as_py()
        return found

    counts = sum(source.batches(["_origin", label]).map(origins).collect(), Counter())
    labelled = counts.pop("labelled samples", 0)
    faults = {
        f"{origin} rows more or fewer than the report counts": abs(counts[origin] - report["rows"].get(origin, 0))
        for origin in {**counts, **report["rows"]}
    }
    if "brood" not in report:
        return Verification(report, faults, None)
    if not settings.brood.hard_labels:
        faults["samples with a hard label"] = labelled

    marker = "_split" if "_split" in source.names else next(iter(settings.split_column), None)
    geometry = report["geometry"]
    schema = Schema(geometry["columns"])
    classes = LevelCodes(geometry["classes"])
    score = settings.brood.score_column

    def is_sample(table: pa.Table) -> np.ndarray:
        return pc.equal(table["_origin"], "brood").to_numpy()

    def is_real(table: pa.Table) -> np.ndarray:
        training = parts_in(column_of(table, marker)) == 0 if marker else True
        return ~is_sample(table) & table["_class"].is_valid().to_numpy() & training

    def rows_where(condition: Callable[[pa.Table], np.ndarray]) -> Blocks[Rows]:
        def rows_of(table: pa.Table) -> list[Rows]:
            if not len(table := table.filter(condition(table))):
                return []
            rows = schema.rows(table, classes.codes(column_of(table, "_class")) - 1)
            return [rows.but(score=np.array(doubles(column_of(table, score)))) if score else rows]

        return source.batches().flat_map(rows_of).keep()

    table = Table(rows_where(is_real), tuple(geometry["classes"]), np.array(geometry["active"], bool), np.empty((0, 2)))
    settings = changed(settings, {"brood.directions": report["brood"]["directions"]})
    found = audit(table, rows_where(is_sample), settings, report["brood"], given.verify.queries)
    return Verification(report, faults | found.faults, found)
