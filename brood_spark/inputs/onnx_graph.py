"""Builds an ONNX graph from arithmetic on its values."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from brood_spark import __version__
from brood_spark.core.rows import UNSEEN_LEVEL

OPSETS = {"": 21, "ai.onnx.ml": 5}
IR_VERSION = 10
LOGARITHMIC = 2.0**64  # beyond this, asinh rises exactly as a logarithm does


@dataclass(frozen=True)
class Value:
    """A tensor in a graph. Arithmetic adds nodes, and broadcasts as NumPy does."""

    graph: "Graph"
    name: str

    def then(self, operator: str, *others: "Operand", **attributes: object) -> "Value":
        return self.graph.node(operator, self, *others, **attributes)

    def __add__(self, other: "Operand") -> "Value":
        return self.then("Add", other)

    def __sub__(self, other: "Operand") -> "Value":
        return self.then("Sub", other)

    def __mul__(self, other: "Operand") -> "Value":
        return self.then("Mul", other)

    def __truediv__(self, other: "Operand") -> "Value":
        return self.then("Div", other)

    def __matmul__(self, other: "Operand") -> "Value":
        return self.then("MatMul", other)

    def __and__(self, other: "Operand") -> "Value":
        return self.then("And", other)

    def __or__(self, other: "Operand") -> "Value":
        return self.then("Or", other)

    def above(self, limit: "Operand") -> "Value":
        return self.then("Greater", limit)

    def equals(self, other: "Operand") -> "Value":
        return self.then("Equal", other)

    def choose(self, if_true: "Operand", if_false: "Operand") -> "Value":
        return self.then("Where", if_true, if_false)

    def clip(self, low: "Operand", high: "Operand") -> "Value":
        """A NaN stays one, whatever a runtime's `Min` and `Max` make of it."""
        raised = self.then("Less", low).choose(low, self)
        return raised.above(high).choose(high, raised)

    def or_else(self, if_null: "Operand") -> "Value":
        return self.then("IsNaN").choose(if_null, self)

    def doubles(self) -> "Value":
        return self.then("Cast", to=TensorProto.DOUBLE)

    def asinh(self) -> "Value":
        """Runtimes have it for single precision alone. A NaN stays one."""
        sizes = self.then("Abs").clip(0, np.finfo(float).max)
        shrunk = sizes.clip(0, LOGARITHMIC)  # so that the square is finite
        rest = (sizes / LOGARITHMIC).then("Max", 1).then("Log")
        return self.then("Sign") * ((shrunk + (shrunk * shrunk + 1).then("Sqrt")).then("Log") + rest)

    def columns(self, which: Sequence[int] | np.ndarray) -> "Value":
        return self.then("Gather", np.asarray(which, np.int64), axis=1)

    def look_up(self, table: np.ndarray) -> "Value":
        """table[self], where -1 is the last."""
        return self.graph.node("Gather", table, self)

    def across(self, reduction: str) -> "Value":
        """The `Sum`, `Mean`, `Min` or `Max` of each row, as a column."""
        return self.then(f"Reduce{reduction}", np.array([1], np.int64))


Operand = Value | np.ndarray | float


def beside(columns: Sequence[Value]) -> Value:
    return columns[0].then("Concat", *columns[1:], axis=1)


def code(level: int) -> np.ndarray:
    return np.array(level, np.int64)


@dataclass(frozen=True)
class Columns:
    """The features of a batch."""

    zeros: Value  # (n, 1)
    x: Value | None  # (n, p), with NaN for null; None without numeric features
    levels: Sequence[Value]  # (n, 1) each: the codes
    level_counts: Sequence[int]

    def every_code(self, column: int) -> np.ndarray:
        """In the order of a table for `look_up`."""
        return np.append(np.arange(self.level_counts[column] + 1), UNSEEN_LEVEL)

    def number(self, column: int) -> Value:
        assert self.x is not None
        return self.x.columns([column])


class Graph:
    """Every input and output has one value for each row."""

    def __init__(self, reserved: Iterable[str]) -> None:
        """No inner value takes a `reserved` name."""
        self._prefix = "t"
        names = list(reserved)
        while any(name.startswith(self._prefix) for name in names):
            self._prefix += "_"
        self._inputs: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def input(self, name: str, kind: int) -> Value:
        """(n, 1)."""
        self._inputs.append(helper.make_tensor_value_info(name, kind, ["rows", 1]))
        return Value(self, name)

    def node(self, operator: str, *operands: Operand, **attributes: object) -> Value:
        """An operator outside the default domain is named in full: `ai.onnx.ml.LabelEncoder`."""
        domain, _, short = operator.rpartition(".")
        inputs = [self._named(operand) for operand in operands]
        name = self._new_name()
        node = helper.make_node(short, inputs, [name], domain=domain)
        for key, value in attributes.items():
            stored = numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
            node.attribute.append(helper.make_attribute(key, stored))
        self._nodes.append(node)
        return Value(self, name)

    def serialised(self, outputs: Mapping[str, Value], description: str) -> bytes:
        """The outputs are columns of doubles, and come out flat."""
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
