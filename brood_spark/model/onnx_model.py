"""A model in ONNX. The functions mirror `Schema`, `Encoder`, `Ensemble` and `Prudence`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from onnx import TensorProto

from brood_spark.core.rows import UNSEEN_LEVEL
from brood_spark.encoders.encoder import DEVIATION_STEP, LARGEST, Encoder, Lookup
from brood_spark.errors import InputError
from brood_spark.guard import onnx as onnx_guard
from brood_spark.guard.policy import Prudence
from brood_spark.inputs.onnx_graph import Columns, Graph, Value, beside, code
from brood_spark.learners.trees.onnx import tree_margins
from brood_spark.model.ensemble import LINEAR_REACH, Ensemble, Learner, Linear, Trees
from brood_spark.model.pipeline import Pipeline
from brood_spark.tables.levels import MISSING_WORDS, LevelCodes
from brood_spark.tables.schema import Schema

DESCRIPTION = (
    "One input of shape (rows, 1) for each feature. Numbers are doubles, with NaN for null. "
    "Categoricals are strings, with the empty string for null."
)


def exported(model: Pipeline) -> bytes:
    graph = Graph(reserved=[*model.schema.names, model.prefix])
    columns = _features(graph, model.schema)
    if model.prudence is None:
        outputs = {"probability": _probability(model.ensemble, columns)}
    else:
        outputs = _guarded(model.ensemble, model.prudence, columns)
    outputs = {model.prefix + name: value for name, value in outputs.items()}
    for name in outputs.keys() & model.schema.names:
        raise InputError(f"The feature {name!r} has the name of an output. Train again with predict.prefix set.")
    return graph.serialised(outputs, DESCRIPTION)


def _features(graph: Graph, schema: Schema) -> Columns:
    numbers = [graph.input(name, TensorProto.DOUBLE) for name in schema.numeric]
    levels = [
        _codes(graph.input(name, TensorProto.STRING), known, codes)
        for name, known, codes in zip(schema.categorical, schema.levels, schema.level_codes, strict=True)
    ]
    x = None
    if numbers:
        x = beside(numbers)
        x = x.then("IsInf").choose(np.nan, x)
    zeros = [*numbers, *levels][0].then("Shape").then("ConstantOfShape", value=np.zeros(1))
    return Columns(zeros, x, levels, [len(known) for known in schema.levels])


def _codes(text: Value, levels: Sequence[str], codes: LevelCodes) -> Value:
    """ONNX matches text exactly, so the usual spellings are listed, each with the code that `predict` gives it."""
    listed = {spelling: codes.code(spelling) for spelling in _spellings(levels)}
    return text.then(
        "ai.onnx.ml.LabelEncoder",
        keys_strings=list(listed),
        values_int64s=list(listed.values()),
        default_int64=UNSEEN_LEVEL,
    )


def _spellings(levels: Sequence[str]) -> Iterator[str]:
    for level in levels:
        yield level
        if level.removeprefix("-").isdecimal():
            yield f"{level}.0"
    yield from ("0", "1", "0.0", "1.0", "NaN")
    for word in ("true", "false", *MISSING_WORDS):
        yield from (word, word.upper(), word.title())


def _guarded(ensemble: Ensemble, prudence: Prudence, columns: Columns) -> dict[str, Value]:
    guard = prudence.guard
    known = [
        codes.above(code(count)).choose(code(UNSEEN_LEVEL), codes)
        for codes, count in zip(columns.levels, prudence.level_counts, strict=True)
    ]
    seen = replace(columns, levels=known, level_counts=prudence.level_counts)
    novelty = onnx_guard.novelty(guard, seen)
    probability = _probability(ensemble, onnx_guard.filled(guard, columns))
    if prudence.mode != "off":
        prudent = probability.then("Max", prudence.floor)
        if prudence.mode == "both":
            prudent = onnx_guard.unlike_positives(guard, seen).choose(prudence.floor, prudent)
        probability = novelty.above(guard.cut).choose(prudent, probability)
    return {"probability": probability, "_novelty": novelty}


def _probability(ensemble: Ensemble, columns: Columns) -> Value:
    total = columns.zeros
    matrices: dict[int, Value] = {}  # members may share their encoder
    for member in ensemble.members:
        if id(member.encoder) not in matrices:
            matrices[id(member.encoder)] = _matrix(member.encoder, columns)
        margins = _margins(member.learner, matrices[id(member.encoder)]) + member.shift
        total += (margins if ensemble.in_log_odds else margins.then("Sigmoid")) * member.weight
    return (total + ensemble.shift).then("Sigmoid") if ensemble.in_log_odds else total.then("Min", 1)


def _margins(learner: Learner, matrix: Value) -> Value:
    if isinstance(learner, Trees):
        return tree_margins(learner.booster, matrix)
    assert isinstance(learner, Linear)
    squashed = ((matrix - learner.centre) / learner.scale).asinh().clip(-LINEAR_REACH, LINEAR_REACH)
    return (squashed * learner.slopes).or_else(learner.if_null).across("Sum") + learner.intercept


def _matrix(encoder: Encoder, columns: Columns) -> Value:
    """Doubles, rounded to single precision as the learners saw them."""
    geometry = [_looked_up(lookup, columns) for lookup in encoder.added]
    if (x := columns.x) is not None:
        x = x if encoder.fill is None else x.or_else(encoder.fill)
        geometry.insert(0, x if encoder.offset is None else x - encoder.offset)
    parts = [_looked_up(lookup, columns) for lookup in encoder.late]
    if encoder.active.any():
        parts.insert(0, beside(geometry).columns(np.flatnonzero(encoder.active)).clip(-LARGEST, LARGEST))
    return beside(parts).then("Cast", to=TensorProto.FLOAT).doubles()


def _looked_up(lookup: Lookup, columns: Columns) -> Value:
    if lookup.kind == "gap":
        return columns.number(lookup.column).then("IsNaN").choose(lookup.values[1], lookup.values[0])
    found = columns.levels[lookup.column].then("Min", code(len(lookup.values) - 1)).look_up(lookup.values)
    if lookup.logs is None:
        return found
    first, *others = (
        (columns.number(number) / unit).asinh()
        for number, unit in zip(lookup.logs.numbers, lookup.logs.units, strict=True)
    )
    deviations = (first - others[0] if others else first) - found
    return (deviations / DEVIATION_STEP).then("Round") * DEVIATION_STEP
