"""The first step of the commands that learn from a table."""

from brood_spark.core.progress import Timings, log
from brood_spark.core.settings import Settings
from brood_spark.errors import InputError
from brood_spark.history.candidates import suggested_entities
from brood_spark.inputs.dataset import Dataset
from brood_spark.tables.describe import describe, profile_to_describe
from brood_spark.tables.description import Description
from brood_spark.tables.source import Source


def described(source: Source, settings: Settings, timings: Timings) -> Description:
    with timings.step("describe"):
        return _announced(describe(source, settings))


def described_with_entities(source: Source, settings: Settings, timings: Timings) -> tuple[Description, list[str]]:
    """Describes a log, and finds in the same passes the columns that look like its entities."""
    with timings.step("describe"):
        profile = profile_to_describe(source, settings)
        entities = suggested_entities(source, profile, settings)
        return _announced(describe(source, settings, profile)), entities


def _announced(description: Description) -> Description:
    rows = f"{description.counts.sum():,}"
    log.info(
        "Found %s rows, %d features; positive label: %r",
        rows,
        len(description.schema.names),
        description.facts.positive,
    )
    return description


def binary_dataset(source: Source, description: Description) -> Dataset:
    if description.positive is None:
        classes = description.classes.labels
        raise InputError(
            f"The label has {len(classes)} classes ({', '.join(map(repr, classes[:6]))}), and a model needs two. "
            "Name one with --positive to train it against the rest."
        )
    return Dataset.of(source, description, binary=True)
