"""Tensors in an ONNX graph, with which each step writes its own export. This module does not import onnx."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from brood_spark.core.rows import UNSEEN_LEVEL

LOGARITHMIC = 2.0**64  # beyond this, asinh rises exactly as a logarithm does


class NodeMaker(Protocol):
    def node(self, operator: str, *operands: "Operand", **attributes: object) -> "Value": ...


@dataclass(frozen=True)
class Value:
    """A tensor in a graph. Arithmetic adds nodes, and broadcasts as NumPy does."""

    graph: NodeMaker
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
        """Limits the values to a range. A NaN stays NaN, whatever a runtime's `Min` and `Max` make of it."""
        raised = self.then("Less", low).choose(low, self)
        return raised.above(high).choose(high, raised)

    def or_else(self, if_null: "Operand") -> "Value":
        return self.then("IsNaN").choose(if_null, self)

    def doubles(self) -> "Value":
        return self.then("Cast", to=np.dtype(np.float64))

    def asinh(self) -> "Value":
        """Computes asinh in double precision, which runtimes lack. A NaN stays NaN."""
        sizes = self.then("Abs").clip(0, np.finfo(float).max)
        shrunk = sizes.clip(0, LOGARITHMIC)  # so that the square is finite
        rest = (sizes / LOGARITHMIC).then("Max", 1).then("Log")
        return self.then("Sign") * ((shrunk + (shrunk * shrunk + 1).then("Sqrt")).then("Log") + rest)

    def columns(self, which: Sequence[int] | np.ndarray) -> "Value":
        return self.then("Gather", np.asarray(which, np.int64), axis=1)

    def look_up(self, table: np.ndarray) -> "Value":
        """Returns table[self], where -1 is the last entry."""
        return self.graph.node("Gather", table, self)

    def across(self, reduction: str) -> "Value":
        """Returns the `Sum`, `Mean`, `Min` or `Max` of each row, as a column."""
        return self.then(f"Reduce{reduction}", np.array([1], np.int64))


Operand = Value | np.ndarray | float


def beside(columns: Sequence[Value]) -> Value:
    return columns[0].then("Concat", *columns[1:], axis=1)


def code(level: int) -> np.ndarray:
    return np.array(level, np.int64)


@dataclass(frozen=True)
class GraphFeatures:
    """The features of a batch, as values in a graph."""

    zeros: Value  # (n, 1)
    x: Value | None  # (n, p), with NaN for null; None without numeric features
    levels: Sequence[Value]  # (n, 1) each: the codes
    level_counts: Sequence[int]
    numeric_count: int

    def every_code(self, column: int) -> np.ndarray:
        """Lists a categorical's codes in the order of a table for `look_up`, with the unseen one last."""
        return np.append(np.arange(self.level_counts[column] + 1), UNSEEN_LEVEL)

    def number(self, column: int) -> Value:
        assert self.x is not None
        return self.x.columns([column])
