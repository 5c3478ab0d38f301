"""Opens any path, URI, connector or table as a `Source`, on either engine."""

from brood_spark.core.settings import Settings
from brood_spark.engines.base import Engine
from brood_spark.engines.local import LocalEngine
from brood_spark.tables.formats.lines import local_runs
from brood_spark.tables.listing import listing_of
from brood_spark.tables.reader import Expected, source_of
from brood_spark.tables.source import Source


def read(engine: Engine, name: str, settings: Settings, expected: Expected) -> Source:
    if not isinstance(engine, LocalEngine):
        from brood_spark.tables.spark.reader import read_on_spark

        return read_on_spark(engine, name, settings, expected)
    listing = listing_of(engine, name, settings.format, expected.numeric)
    return source_of(engine, listing, local_runs(engine), settings, expected)
