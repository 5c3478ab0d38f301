"""A model as one ONNX file (docs/onnx.md). Only this module may be imported without the `onnx` extra."""

import importlib.util

from brood_spark.errors import InputError
from brood_spark.model.pipeline import Pipeline


def to_onnx(model: Pipeline) -> bytes:
    """The raw features go in, and `probability` and, with a guard, `_novelty` come out."""
    if importlib.util.find_spec("onnx") is None:
        raise InputError("Exporting needs the onnx package. Install it with: pip install 'brood-spark[onnx]'")
    from brood_spark.model.onnx_model import exported

    return exported(model)
