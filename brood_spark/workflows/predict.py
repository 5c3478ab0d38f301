"""`predict`: every input row, with its probability and prediction."""

import hashlib

from pyspark.sql import functions

from brood_spark.core.settings import Settings
from brood_spark.engines.spark.columns import by_position
from brood_spark.engines.spark.engine import SparkEngine as Engine
from brood_spark.errors import InputError
from brood_spark.publishing.results import Result
from brood_spark.report import Evidence
from brood_spark.scoring.frames import score_spark
from brood_spark.tables.profile import digest, fingerprint_sql
from brood_spark.tables.text_types import Expected
from brood_spark.workflows.job import Job, Report


def run(engine: Engine, settings: Settings) -> Report:
    job, stored = Job(engine, "predict", settings), Result.at(engine, str(settings.model))
    job.output.keep_clear_of([stored.folder])
    model = stored.model()
    schema = model.schema
    text = [
        name
        for name, levels in zip(schema.categorical, schema.levels, strict=True)
        if not set(levels) <= {"true", "false"}
    ]
    frame = job.read(settings.input[0], Expected(schema.names, text=text, numbers=schema.numeric)).frame
    scored = score_spark(model, frame, outside="prediction outside")
    plain = by_position(frame)
    rows, content = plain.selectExpr("count(*)", fingerprint_sql(plain)).collect()[0]
    if not rows:
        raise InputError(f"The input has no rows{'. Check --where' if settings.where else ''}.")
    model_hashes = [hashlib.sha256(data).hexdigest() for data in model.files().values()]

    with job.writing(digest(frame.dtypes, rows, int(content)), *model_hashes):
        with job.timings.step("score"):
            scored = engine.cache(scored)
            with job.output.staging_data() as folder:
                scored.drop("prediction outside").write.parquet(folder)
            flags = (
                by_position(scored)
                .select(*(f"c{len(frame.columns) + i}" for i in range(3)))
                .toDF("p", "label", "outside")
            )
            totals = (
                functions.avg("p"),
                functions.count_if(flags["p"] >= model.threshold),
                functions.count_if("outside"),
            )
            mean, flagged, outside = flags.agg(*totals).collect()[0]
        facts = {
            "rows": {"real": rows},
            "label": model.label,
            "positive": model.classes[1],
            "threshold": model.threshold,
            "mean_probability": mean,
            "flagged": flagged,
            "outside_training_range": outside / rows,
            "features": dict.fromkeys(frame.columns, "carried")
            | dict.fromkeys(schema.numeric, "numeric")
            | dict.fromkeys(schema.categorical, "categorical"),
        }
        return job.publish(facts, Evidence())
