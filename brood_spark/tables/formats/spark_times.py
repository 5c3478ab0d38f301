"""Finds the Parquet and ORC files whose times Arrow would misread, so that Spark's own readers take them."""

import datetime
import time
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from brood_spark.engines.files import shown
from brood_spark.tables.formats.columnar import Footer

# The calendars of old Spark and of Arrow agree from these days on. Before 1900, time zones differ too.
FIRST_SAFE_DATE = datetime.date(1582, 10, 15)
FIRST_SAFE_TIMESTAMP = datetime.date(1900, 1, 2)


def arrow_misreads(footer: Footer, kind: str) -> bool:
    """Tells whether a local file holds a time that Arrow would read otherwise than Spark does.

    An ORC timestamp from Java is a time on the local clock. Arrow takes it for UTC, and reads none past 2262.
    A file in the legacy calendar has Julian dates before 1582.
    """
    times = {field.name: field.type for field in footer.schema if _holds_times(field.type)}
    if not times or not (kind == "orc" or footer.legacy_calendar):
        return False
    in_utc = not (time.timezone or time.daylight)
    if kind == "orc" and footer.legacy_calendar and not in_utc and any("timestamp" in str(t) for t in times.values()):
        return True
    try:
        table = _read(footer, kind, times)
    except pa.ArrowInvalid:
        return True
    return footer.legacy_calendar and any(map(_holds_early_times, table.columns))


def in_legacy_calendar(footer: Footer) -> bool:
    """Tells from the footer alone whether a file may hold times that need rebasing."""
    return footer.legacy_calendar and any(map(_holds_times, footer.schema.types))


def _holds_times(kind: pa.DataType) -> bool:
    children = (kind.field(i).type for i in range(kind.num_fields))
    return pa.types.is_date(kind) or pa.types.is_timestamp(kind) or any(map(_holds_times, children))


def _read(footer: Footer, kind: str, times: Mapping[str, pa.DataType]) -> pa.Table:
    if kind == "orc":
        from pyarrow import orc

        return orc.read_table(shown(footer.file.uri), list(times))
    return pq.ParquetFile(shown(footer.file.uri), coerce_int96_timestamp_unit="us").read(list(times))


def _holds_early_times(column: pa.ChunkedArray) -> bool:
    """Tells whether a column holds times so early that the legacy calendar may shift them.

    Times within lists and structs count as early without being checked.
    """
    if pa.types.is_nested(column.type):
        return True
    if pa.types.is_integer(column.type):  # ORC's form of a timestamp without a zone, which is never rebased
        return False
    first_safe = FIRST_SAFE_DATE if pa.types.is_date(column.type) else FIRST_SAFE_TIMESTAMP
    return bool(pc.less(pc.min(column).cast(pa.date32()), first_safe).as_py())
