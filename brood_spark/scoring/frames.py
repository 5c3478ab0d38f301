"""Scores Spark and pandas DataFrames, with the same array code."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, functions

from brood_spark.core.rows import block_rows
from brood_spark.core.threads import slices
from brood_spark.engines.spark.columns import with_computed
from brood_spark.errors import InputError, nearest
from brood_spark.scoring.model import Model
from brood_spark.tables.layout import Columns
from brood_spark.tables.profile import is_number
from brood_spark.tables.roles import refuse_clashes

ADDED = ("probability", "prediction")


def _check_names(model: Model, names: Sequence[str]) -> None:
    refuse_clashes(names, ADDED)
    for name in model.schema.names:
        if name not in names:
            others = [other for other in names if other not in model.schema.names]
            raise InputError(f"The model needs the feature {name!r}, and the input has none. {nearest(name, others)}")


def _not_numbers(name: str, kind: object) -> InputError:
    return InputError(f"The feature {name!r} held numbers in training, and holds {kind} here. Cast it first.")


def score_spark(model: Model, frame: DataFrame, outside: str | None = None) -> DataFrame:
    """With a last column named `outside`, if that is given."""
    _check_names(model, frame.columns)
    columns = Columns(frame)
    for name in model.schema.numeric:
        if not is_number(kind := columns.kinds[name]) and kind != "void":
            raise _not_numbers(name, kind)
    schema = "probability double, flagged boolean, outside boolean"
    scored = with_computed(columns.frame, columns.features(model.schema), model.score, schema)
    negative, positive = (functions.lit(label).cast(model.label_type) for label in model.classes)
    prediction = functions.when(scored["computed.flagged"], positive).otherwise(negative)
    last = {outside: "computed.outside"} if outside else {}
    return scored.select(*columns.frame.columns, "computed.probability", prediction, *last.values()).toDF(
        *frame.columns, *ADDED, *last
    )


def score_pandas(model: Model, frame: pd.DataFrame) -> pd.DataFrame:
    names = list(map(str, frame.columns))
    _check_names(model, names)
    arrays = []
    for name in model.schema.names:
        column = frame.iloc[:, names.index(name)]
        try:
            array = pa.array(column, from_pandas=True)
        except pa.ArrowException as error:
            raise InputError(f"The feature {name!r} mixes types of values. Cast it first.") from error
        if name in model.schema.numeric:
            kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_null)
            if not any(test(array.type) for test in kinds):
                raise _not_numbers(name, array.type)
            # Through text, a decimal rounds to the double that Spark gives it.
            array = (array.cast(pa.string()) if pa.types.is_decimal(array.type) else array).cast(
                pa.float64(), safe=False
            )
        arrays.append(array)
    table, probability = pa.table(arrays, model.schema.names), np.empty(len(frame))
    for part in slices(len(frame), block_rows(len(arrays))):
        probability[part] = model.score(table[part])["probability"]
    labels = np.array(model.classes, object if model.label_type == "string" else None)
    return frame.assign(probability=probability, prediction=labels[(probability >= model.threshold).astype(int)])
