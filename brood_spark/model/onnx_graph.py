"""Builds an ONNX graph from arithmetic on its values."""

from collections.abc import Iterable, Mapping

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from brood_spark import __version__
from brood_spark.inputs.graph_values import Operand, Value

OPSETS = {"": 21, "ai.onnx.ml": 5}
IR_VERSION = 10


class Graph:
    """An ONNX graph under construction. Every input and output has one value for each row."""

    def __init__(self, reserved: Iterable[str]) -> None:
        """Starts an empty graph in which no inner value takes a `reserved` name."""
        self._prefix = "t"
        names = list(reserved)
        while any(name.startswith(self._prefix) for name in names):
            self._prefix += "_"
        self._inputs: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def input(self, name: str, kind: np.dtype) -> Value:
        """Declares an input of shape (n, 1)."""
        self._inputs.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(kind), ["rows", 1]))
        return Value(self, name)

    def node(self, operator: str, *operands: Operand, **attributes: object) -> Value:
        """Adds a node. An operator outside the default domain is named in full: `ai.onnx.ml.LabelEncoder`."""
        domain, _, short = operator.rpartition(".")
        inputs = [self._named(operand) for operand in operands]
        name = self._new_name()
        node = helper.make_node(short, inputs, [name], domain=domain)
        for key, value in attributes.items():
            node.attribute.append(helper.make_attribute(key, _as_attribute(value)))
        self._nodes.append(node)
        return Value(self, name)

    def serialised(self, outputs: Mapping[str, Value], description: str) -> bytes:
        """Returns the ONNX file. The outputs are columns of doubles, and come out flat."""
        flat = self._named(np.array([-1], np.int64))
        endings = [helper.make_node("Reshape", [value.name, flat], [name]) for name, value in outputs.items()]
        declared = [helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["rows"]) for name in outputs]
        model = helper.make_model(
            helper.make_graph(self._nodes + endings, "brood_spark", self._inputs, declared, self._constants),
            opset_imports=[helper.make_opsetid(domain, version) for domain, version in OPSETS.items()],
            ir_version=IR_VERSION,
            producer_name="brood-spark",
            producer_version=__version__,
            doc_string=description,
        )
        return model.SerializeToString()

    def _named(self, operand: Operand) -> str:
        if isinstance(operand, Value):
            return operand.name
        array = operand if isinstance(operand, np.ndarray) else np.array(operand, float)
        name = self._new_name()
        self._constants.append(numpy_helper.from_array(array, name))
        return name

    def _new_name(self) -> str:
        return f"{self._prefix}{len(self._nodes) + len(self._constants)}"


def _as_attribute(value: object) -> object:
    if isinstance(value, np.dtype):
        return helper.np_dtype_to_tensor_dtype(value)
    return numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
