"""`resample`: the table, with artificial rows."""

from dataclasses import dataclass, replace

from pyspark.sql import DataFrame

from brood_spark.core.blocks import Blocks
from brood_spark.core.progress import Timings
from brood_spark.core.rows import Rows
from brood_spark.core.settings import Settings
from brood_spark.engines.spark.engine import SparkEngine as Engine
from brood_spark.errors import InputError
from brood_spark.report import Evidence
from brood_spark.sampling.methods import Targets, resample
from brood_spark.sampling.picture import picture_of
from brood_spark.sampling.table import Table
from brood_spark.selection.splits import PARTS, TRAIN, one_split, part_counts
from brood_spark.tables.augmented import Augmented
from brood_spark.tables.layout import Layout
from brood_spark.tables.roles import refuse_clashes
from brood_spark.workflows.job import Job, Report


@dataclass(frozen=True)
class Augmentation:
    frame: DataFrame
    facts: Report
    table: Table
    artificial: Blocks[Rows] | None


def with_method(settings: Settings) -> Settings:
    if settings.method == "auto":
        raise InputError("`auto` chooses by training models, so it is for `train` and `compare`. Name a method.")
    refuse_several_splits(settings)
    return replace(settings, method=settings.method or "brood")


def refuse_several_splits(settings: Settings) -> None:
    if len(settings.split_column) > 1:
        raise InputError("Only `compare` takes several split columns. Name one with --split-column.")


def augment(layout: Layout, timings: Timings, cached: bool = False) -> Augmentation:
    """With `cached`, the artificial rows are made once however often they are read."""
    settings, data = layout.settings, layout.dataset()
    training, fold, facts = data.rows, None, dict(layout.facts)
    if settings.split_column or settings.group or settings.time:
        with timings.step("split"):
            fold = one_split(data, settings)
            sizes = part_counts(data, [fold], needed=(TRAIN,))[0].sum(axis=1).tolist()
            training, facts["split"] = fold.only(data.rows, TRAIN), dict(zip(PARTS, sizes, strict=False))
    with timings.step("fit"):
        encoder, table = data.prepared(training, settings.features.encoding)
        refuse_clashes(layout.columns.names, [lookup.name for lookup in encoder.added])
        counts = table.survey.counts
    with timings.step("sample"):
        made = resample(table, settings)
        made = replace(made, rows=made.rows.keep()) if cached and made.rows else made
    targets = Targets.of(counts, layout.positive, made.class_weights, settings.brood)
    facts |= made.facts | {
        "method": settings.method,
        "encoding": encoder.kind,
        "rows": {"real": data.size + facts["null_labels"], **made.counts},
        "positive_share": targets.share if layout.positive is not None else None,
        "geometry": {
            "columns": encoder.geometry_names(layout.schema),
            "active": encoder.active.tolist(),
            "classes": layout.class_texts,
        },
        "notes": list(made.notes),
    }
    frame = Augmented(layout, encoder, targets, fold.parts if fold else None).frame(made.rows)
    return Augmentation(frame, facts, table, made.rows)


def run(engine: Engine, settings: Settings) -> Report:
    job = Job(engine, "resample", with_method(settings))
    layout = job.layout(settings.input[0])
    with job.writing(layout.fingerprint):
        result = augment(layout, job.timings, cached=True)
        with job.timings.step("write"), job.output.staging_data() as folder:
            result.frame.write.parquet(folder)
        picture = picture_of(result.table, result.artificial)
        return job.publish(result.facts, Evidence(picture=picture, classes=layout.classes))
