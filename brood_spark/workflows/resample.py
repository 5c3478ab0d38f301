"""`resample`: the table, with artificial rows and without dropped ones."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from brood_spark.core.blocks import Blocks
from brood_spark.core.progress import Timings
from brood_spark.core.records import FLAT, Json
from brood_spark.core.rows import Rows
from brood_spark.core.settings import Settings
from brood_spark.core.survey import by_key, lowest, sample_rows
from brood_spark.encoders.fitting import default_encoding, encoded_table
from brood_spark.engines.base import Engine
from brood_spark.errors import InputError
from brood_spark.evaluation.splits import TRAIN, UNUSED, Fold, one_split, part_counts
from brood_spark.inputs.dataset import Dataset, class_totals
from brood_spark.inputs.level_order import LevelOrder
from brood_spark.learners.pilot import pilot_scores
from brood_spark.report import Evidence
from brood_spark.sampling.facts import SamplerFacts
from brood_spark.sampling.methods import Resampled, Targets, resample
from brood_spark.sampling.picture import picture_of
from brood_spark.sampling.quotas import joined
from brood_spark.sampling.table import Table
from brood_spark.tables.augmented import Augmented, Placed, RealRowLookup
from brood_spark.tables.description import Description, TableFacts
from brood_spark.tables.levels import verbatim
from brood_spark.tables.profile import PARTS
from brood_spark.tables.source import Source, refuse_clashes
from brood_spark.tables.writer import write
from brood_spark.workflows.event_log import learning_table
from brood_spark.workflows.job import Job, refuse_several_splits


@dataclass(frozen=True)
class Geometry:
    """What `verify` needs to rebuild the sampler's rows from the output."""

    columns: Sequence[str]
    active: np.ndarray
    classes: Sequence[str | None]
    input_fingerprint: str


@dataclass(frozen=True)
class ResampleFacts:
    method: str
    rows: Mapping[str, int]
    table: TableFacts = field(metadata=FLAT)
    sampler: SamplerFacts = field(metadata=FLAT)
    split: Mapping[str, int] | None
    encoding: str
    positive_share: float | None
    log_odds_shift: float | None  # added to a model's log-odds of the positive class, it undoes `undersample`
    geometry: Geometry
    notes: Sequence[str]


@dataclass(frozen=True)
class Augmentation:
    real: Blocks[pa.Table]
    artificial: list[Blocks[pa.Table]]
    lookup: RealRowLookup | None  # another way to `real`, where there is one
    schema: pa.Schema
    facts: ResampleFacts
    pictured: Table  # the training rows, or a sample of them
    made: Resampled

    @property
    def tables(self) -> Blocks[pa.Table]:
        return joined([self.real, *self.artificial])


def with_method(settings: Settings) -> Settings:
    if settings.method == "auto":
        raise InputError("`auto` chooses by training models, so it is for `train` and `compare`. Name a method.")
    refuse_several_splits(settings)
    return replace(settings, method=settings.method or "brood")


def _dataset(source: Source, description: Description) -> tuple[Dataset, Blocks[Rows] | None]:
    """Reads the rows. A random draw needs only hashes, so for it just a few rows keep their features, for the plot."""
    settings = description.settings
    if (
        settings.method != "undersample"
        or (settings.features.encoding or default_encoding(description.schema)) != "native"
    ):
        return Dataset.of(source, description), None
    data = Dataset.of(source, description, cached=False)
    share = sample_rows(len(data.schema.numeric)) / data.size

    def lightened(rows: Rows) -> tuple[Rows, Rows]:
        return rows.without_values(), lowest(rows, by_key, math.ceil(share * len(rows)))

    pairs = data.rows.map(lightened).keep()
    return replace(data, rows=pairs.map(lambda pair: pair[0])), pairs.map(lambda pair: pair[1])


def augment(source: Source, description: Description, timings: Timings, cached: bool = False) -> Augmentation:
    """Resamples the table. With `cached`, the artificial rows are made once however often they are read."""
    settings = description.settings
    data, pictured = _dataset(source, description)
    training = data.rows
    fold: Fold | None = None
    order: LevelOrder | None = None
    split = None
    if settings.split_column or settings.group or settings.time:
        with timings.step("split"):
            fold = one_split(data, settings)
            split = dict(zip(PARTS, part_counts(data, [fold], needed=(TRAIN,))[0].sum(axis=1).tolist(), strict=False))
            order = LevelOrder.of(data, fold.parts, UNUSED + 1)
            data = order.dataset(data, TRAIN)
            training = fold.only(data.rows, TRAIN)
    with timings.step("fit"):
        encoder, table = encoded_table(data, training, settings.features.encoding)
        added = [column.name for column in encoder.before_sampling]
        refuse_clashes(source.names, added)
        totals = class_totals(training, len(data.classes)) if settings.weight else table.survey.counts
    with timings.step("sample"):
        made = resample(table, settings, pilot_scores(table, encoder, settings))
        made = made.cached() if cached else made
    targets = Targets.of(
        totals, None if description.positive is None else description.positives, made.class_weights, settings.brood
    )

    def place(rows: Rows) -> Placed:
        parts = fold.parts(rows) if fold else np.zeros(len(rows), np.int64)
        return Placed(
            encoder.encode(order(rows) if order else rows, training=(parts == TRAIN) & (rows.label >= 0)), parts
        )

    augmented = Augmented(description, data.schema, added, targets, made.quotas, place)
    facts = ResampleFacts(
        method=str(settings.method),
        rows={"real": data.size + description.facts.null_labels - int(made.dropped.sum()), **made.counts},
        table=description.facts,
        sampler=made.facts,
        split=split,
        encoding=encoder.kind,
        positive_share=targets.share if description.positive is not None else None,
        log_odds_shift=(made.shift if description.positive else -made.shift) if made.shift else None,
        geometry=Geometry(
            [*data.schema.numeric, *added],
            encoder.active,
            list(map(verbatim, description.classes.values.to_pylist())),
            description.fingerprint,
        ),
        notes=made.notes,
    )
    if pictured is not None:
        table = replace(table, rows=fold.only(pictured, TRAIN) if fold else pictured)
    real = augmented.real_tables(source)
    artificial = augmented.artificial_tables(source, made.added)
    return Augmentation(real, artificial, augmented.lookup(source), augmented.schema, facts, table, made)


def run(engine: Engine, settings: Settings) -> Json:
    job = Job(engine, "resample", with_method(settings))
    source, description, _, _ = learning_table(job.read(settings.input[0]), job.settings, job.timings, trains=False)
    with job.writing(description.fingerprint):
        result = augment(source, description, job.timings, cached=True)
        with job.timings.step("write"), job.output.staging_data() as folder:
            write(result.tables, result.schema, folder)
        picture = picture_of(result.pictured, result.made.rows)
        return job.publish(result.facts, Evidence(picture=picture, classes=description.classes.labels))
