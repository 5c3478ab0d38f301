"""`verify`: rechecks an output of `resample`, from that output alone."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql.functions import expr

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import Rows, block_rows
from brood_spark.core.settings import Settings, changed, validated
from brood_spark.engines.files import shown, unglobbed
from brood_spark.engines.spark.blocks import SparkBlocks
from brood_spark.engines.spark.engine import SparkEngine as Engine
from brood_spark.engines.spark.preflight import check_executors
from brood_spark.errors import InputError
from brood_spark.publishing.results import Result, stored_report
from brood_spark.sampling.audit.brood import audit_brood as audit
from brood_spark.sampling.audit.surroundings import Audit
from brood_spark.sampling.table import Table
from brood_spark.tables.layout import Columns, RowReader
from brood_spark.tables.schema import Schema
from brood_spark.workflows.job import Report


@dataclass(frozen=True)
class Verification:
    report: Report
    faults: dict[str, int]
    audit: Audit | None  # None without BROOD


def run(engine: Engine, path: str, own: Settings) -> Verification:
    result = Result.at(engine, path)
    report = stored_report(result.files, result.folder)
    if report is None or report["command"] != "resample":
        raise InputError(f"{shown(result.folder)} is not an output of `resample`. Name one that is.")
    if not any(name.endswith(".parquet") for name in result.files.listed(f"{result.folder}/data")):
        return Verification(report, {"rows lost, with all of data/": sum(report["rows"].values())}, None)
    check_executors(engine)
    columns = Columns(engine.spark.read.parquet(unglobbed(f"{result.folder}/data")))
    at, settings = columns.at, validated(report["settings"])
    counts = {row[0]: row[1] for row in columns.frame.groupBy(at["_origin"]).count().collect()}
    faults = {
        f"{origin} rows more or fewer than the report counts": abs(
            counts.get(origin, 0) - report["rows"].get(origin, 0)
        )
        for origin in counts | report["rows"]
    }
    if "brood" not in report:
        return Verification(report, faults, None)

    is_sample = f"{at['_origin']} = 'brood'"
    marker = "_split" if "_split" in at else next(iter(settings.split_column), None)
    is_real = (
        f"NOT {is_sample} AND {at['_class']} IS NOT NULL AND {f'{columns.part(marker)} = 0' if marker else 'true'}"
    )
    if not settings.brood.hard_labels:
        labelled = columns.frame.where(is_sample).agg(expr(f"count({at[str(settings.label)]})"))
        faults["samples with a hard label"] = labelled.collect()[0][0]
    geometry = report["geometry"]
    classes, schema = geometry["classes"], Schema(geometry["columns"])
    read = RowReader(schema, classes, np.append(np.arange(len(classes)), -1))
    score = at[settings.brood.score_column] if settings.brood.score_column else "'NaN'"
    inputs = [*columns.features(schema), columns.level("_class"), "0L", f"cast({score} AS double)"]

    def rows_where(condition: str, size: int) -> Blocks[Rows]:
        frame = columns.frame.where(condition).selectExpr(*(f"{sql} AS i{i}" for i, sql in enumerate(inputs)))
        tables: Blocks[pa.Table] = SparkBlocks.of_table(engine, frame, size, block_rows(len(schema.names)))
        return tables.map(read)

    real = rows_where(is_real, report["rows"]["real"]).keep()
    table = Table(real, tuple(classes), np.array(geometry["active"], bool), np.empty((0, 2)))
    settings = changed(settings, {"brood.directions": report["brood"]["directions"]})
    found = audit(table, rows_where(is_sample, report["rows"]["brood"]), settings, report["brood"], own.verify.queries)
    return Verification(report, faults | found.faults, found)
