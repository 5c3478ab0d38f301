"""A file as the table layer reads it."""

import pyarrow as pa

from brood_spark.core.settings import validated
from brood_spark.tables.describe import describe
from brood_spark.tables.opening import read
from brood_spark.tables.reader import Expected


def source_of(engine, path, content=None, **settings):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    settings = validated({"label": "label"}, settings)
    return read(engine, str(path), settings, Expected.of(settings))


def typed(engine, path, content=None, **settings):
    """As an output would hold it."""
    source = source_of(engine, path, content, **settings)
    description = describe(source, validated({"label": "label"}, settings))
    return pa.concat_tables(source.batches().map(description.as_written).collect())


def rows_of(table):
    return [tuple(row.values()) for row in table.to_pylist()]
