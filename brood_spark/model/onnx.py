"""A model as one ONNX file (docs/onnx.md). Each step writes its own part of the graph."""

import importlib.util
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from brood_spark.core.rows import UNSEEN_LEVEL
from brood_spark.errors import InputError
from brood_spark.inputs.graph_values import GraphFeatures, Value, beside
from brood_spark.inputs.reading import Inputs
from brood_spark.model.classes import ClassEnsembles
from brood_spark.model.pipeline import Pipeline
from brood_spark.tables.levels import LevelCodes, level_text, without_padding
from brood_spark.tables.schema import doubles
from brood_spark.tables.source import column_of

if TYPE_CHECKING:
    from brood_spark.model.onnx_graph import Graph

DESCRIPTION = (
    "One input of shape (rows, 1) for each feature. Numbers are doubles, with NaN for null. "
    "Dates are doubles too, in seconds since 1970 (UTC). Categoricals are strings, with the empty string for null."
)


def to_onnx(model: Pipeline) -> bytes:
    """Exports the model. The raw features go in, and `probability` and, with a guard, `_novelty` come out."""
    if importlib.util.find_spec("onnx") is None:
        raise InputError("Exporting needs the onnx package. Install it with: pip install 'brood-spark[onnx]'")
    from brood_spark.model.onnx_graph import Graph

    graph = Graph(reserved=[*model.schema.names, model.prefix])
    features = _features(graph, model.inputs)
    outputs = {model.prefix + name: value for name, value in _outputs(model, features).items()}
    for name in outputs.keys() & model.schema.names:
        raise InputError(f"The feature {name!r} has the name of an output. Train again with predict.prefix set.")
    return graph.serialised(outputs, DESCRIPTION)


def _outputs(model: Pipeline, features: GraphFeatures) -> dict[str, Value]:
    members = model.ensemble
    filled = model.guard.detector.gaps.filled_in_graph(features) if model.guard else features
    own, shares = (
        members.onnx_with_shares(filled) if isinstance(members, ClassEnsembles) else (members.onnx(filled), None)
    )
    outputs = dict(
        zip(("probability", "_novelty"), model.guard.onnx(features, own) if model.guard else [own], strict=False)
    )
    if isinstance(members, ClassEnsembles) and shares:
        probability = outputs["probability"]
        for number, name in enumerate(model.target.class_columns):
            outputs[name] = (
                probability * -1 + 1 if number == members.ordinary else probability * shares.columns([number])
            )
    return outputs


def graph_inputs(model: Pipeline, numbers: pa.Table) -> dict[str, np.ndarray]:
    """Builds the graph's inputs from a batch whose numbers have been read, with each level in the model's spelling."""
    schema = model.schema
    inputs = {name: doubles(column_of(numbers, name))[:, None] for name in schema.numeric}
    for name, levels, known in zip(schema.categorical, schema.levels, schema.level_codes, strict=True):
        column = column_of(numbers, name)
        codes = known.codes(column)
        unseen = level_text(column).to_numpy(zero_copy_only=False)
        inputs[name] = np.where(codes == UNSEEN_LEVEL, unseen, np.array(["", *levels], object)[codes])[:, None]
    return inputs


def _features(graph: "Graph", inputs: Inputs) -> GraphFeatures:
    schema = inputs.schema
    numbers = []
    for name in schema.numeric:
        number = graph.input(name, np.dtype(np.float64))
        for null_number in inputs.null_numbers if name in inputs.marks else ():
            number = number.equals(null_number).choose(np.nan, number)
        numbers.append(number)
    levels = [
        _codes(graph.input(name, np.dtype(object)), known, codes)
        for name, known, codes in zip(schema.categorical, schema.levels, schema.level_codes, strict=True)
    ]
    x = None
    if numbers:
        x = beside(numbers)
        x = x.then("IsInf").choose(np.nan, x)
    zeros = [*numbers, *levels][0].then("Shape").then("ConstantOfShape", value=np.zeros(1))
    return GraphFeatures(zeros, x, levels, [len(known) for known in schema.levels], len(numbers))


def _codes(text: Value, levels: Sequence[str], codes: LevelCodes) -> Value:
    """Looks up level codes. ONNX matches text exactly, so each usual spelling is listed with `predict`'s code."""
    listed = {spelling: codes.code(spelling) for spelling in _spellings(levels, codes)}
    return text.then(
        "ai.onnx.ml.LabelEncoder",
        keys_strings=list(listed),
        values_int64s=list(listed.values()),
        default_int64=UNSEEN_LEVEL,
    )


def _spellings(levels: Sequence[str], codes: LevelCodes) -> Iterator[str]:
    for level in levels:
        for spelling in dict.fromkeys([level, without_padding(level)]):
            yield spelling
            if spelling.removeprefix("-").isdecimal():
                yield f"{spelling}.0"
    yield from ("0", "1", "0.0", "1.0", "NaN")
    for word in ("true", "false", *sorted(codes.missing)):
        yield from (word, word.upper(), word.title())
