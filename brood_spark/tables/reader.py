"""Reads files of any format as a `Source`, and tells whether one process can."""

from collections.abc import Sequence
from typing import NamedTuple

from brood_spark.core.settings import Settings
from brood_spark.engines.base import Engine
from brood_spark.engines.local import LocalEngine, machine_memory
from brood_spark.errors import InputError
from brood_spark.tables.data_file import FORMATS
from brood_spark.tables.formats.columnar import Footers, columnar_source
from brood_spark.tables.formats.delimited import delimited_source
from brood_spark.tables.formats.delta import delta_source, delta_values
from brood_spark.tables.formats.excel import excel_source
from brood_spark.tables.formats.json_records import json_source
from brood_spark.tables.formats.lines import RunReader
from brood_spark.tables.formats.spark_times import arrow_misreads
from brood_spark.tables.listing import Listing, listing_of
from brood_spark.tables.source import Source

MEMORY_OVER_TABLE = 10  # what a job in the process may need, as a multiple of the table's values as doubles
UNPACKED_OVER_PACKED = 5


class Expected(NamedTuple):
    """What the settings, or a model, say about the columns."""

    names: Sequence[str]  # that a header holds
    numeric: Sequence[str] = ()

    @staticmethod
    def of(settings: Settings) -> "Expected":
        return Expected([settings.label] if settings.label else [], settings.features.numeric)


def source_of(engine: Engine, listing: Listing, runs: RunReader, settings: Settings, expected: Expected) -> Source:
    if listing.format == "csv":
        if settings.read:
            raise InputError(f"read.{min(settings.read)} is for connectors. A CSV file takes the csv settings instead.")
        return delimited_source(engine, listing, runs, settings.csv, expected.names)
    if listing.format == "json":
        return json_source(engine, listing, runs)
    if listing.format == "excel":
        return excel_source(engine, listing, settings, expected.names)
    if listing.format == "delta":
        return delta_source(engine, listing.roots[0])
    return columnar_source(engine, listing, Footers.of(listing))


def is_path(name: str, settings: Settings) -> bool:
    """Tells whether an input names files that this package parses, and not a table or a connector's source."""
    return not name.startswith("table:") and settings.format in (None, *FORMATS)


def suits_one_process(paths: Sequence[str], settings: Settings) -> bool:
    """Tells whether local files fit in one process's memory, and Arrow can read them."""
    size = 0
    columnar = []
    for path in paths:
        listing = listing_of(LocalEngine(), path, settings.format)
        if listing.format in ("parquet", "orc", "feather"):
            footers = Footers.of(listing).each
            size += sum(8 * footer.rows * len(footer.schema) for footer in footers)
            columnar += [(footer, listing.format) for footer in footers]
        elif listing.format == "delta":
            size += 8 * delta_values(listing.roots[0])
        elif listing.format != "excel":  # the driver holds a workbook on either engine
            size += sum(2 * file.size * (UNPACKED_OVER_PACKED if file.compression else 1) for file in listing.files)
    return MEMORY_OVER_TABLE * size <= machine_memory() and not any(arrow_misreads(*file) for file in columnar)
