"""The inner loops, as LLVM vector code, which LLVM lowers to whatever the processor has.

numba's own vectoriser neither keeps a matrix tile in registers nor handles loops this short.
All arrays are C-contiguous.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

PANEL = 16  # rows whose coordinates are stored side by side
TILE = 4  # queries that meet a panel at once
LANES = 4  # float64 coordinates are padded to a multiple of this
FAN = 32  # directions tested at once

_FUSED = ("contract",)
_INT = ir.IntType(32)


def aligned(shape: tuple[int, ...]) -> np.ndarray:
    """Allocates an empty float32 array that starts on a cache line, so that no vector straddles two."""
    room = np.empty(math.prod(shape) + 16, np.float32)
    return room[-room.ctypes.data % 64 // 4 :][: math.prod(shape)].reshape(shape)


class _Array:
    """An array argument, addressed along its first axis and then by flat offset."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        array = context.make_array(kind)(context, builder, value)
        self.builder = builder
        self.data = array.data
        self.element = context.get_data_type(kind.dtype)
        self.shape = cgutils.unpack_tuple(builder, array.shape)
        self.stride = self.shape[1] if kind.ndim == 2 else builder.mul(self.shape[1], self.shape[2])

    def at(self, row: Any, offset: Any, lanes: int = 1) -> Any:
        offset = row.type(offset) if isinstance(offset, int) else offset
        pointer = self.builder.gep(self.data, [self.builder.add(self.builder.mul(row, self.stride), offset)])
        if lanes == 1:
            return pointer
        return self.builder.bitcast(pointer, ir.VectorType(self.element, lanes).as_pointer())

    def load(self, row: Any, offset: Any, lanes: int = 1) -> Any:
        return self.builder.load(self.at(row, offset, lanes), align=4)


def _arguments(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    return [
        _Array(context, builder, kind, value) if isinstance(kind, types.Array) else value
        for kind, value in zip(signature.args, values, strict=True)
    ]


def _splat(builder: Any, value: Any, lanes: int) -> Any:
    vector = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, _INT(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT, lanes)(None))


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _fold(builder: Any, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    while (half := vector.type.count // 2) > 0:
        masks = (ir.VectorType(_INT, half)(list(range(start, start + half))) for start in (0, half))
        vector = combine(*(builder.shuffle_vector(vector, vector, mask) for mask in masks))
    return builder.extract_element(vector, _INT(0))


def _panel_product(count: int) -> Any:
    @intrinsic
    def product(_: Any, panels: Any, panel: Any, queries: Any, first: Any, out: Any) -> Any:
        """Measures `count` queries against one panel, as a float32 GEMM tile fused with its filter.

        panels (·, d + 1, PANEL) hold coordinates, then ‖p‖². A row of queries holds -2q, and ends
        in ‖q‖² and a bound. Writes the squared distances to out[panel] and returns one bit for
        each that is not above its bound, so that NaN passes.
        """

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            panels, panel, queries, first, out = _arguments(context, builder, signature, values)
            index = panel.type
            d = builder.sub(panels.shape[1], index(1))
            end = builder.sub(queries.stride, index(2))
            rows = [builder.add(first, index(i)) for i in range(count)]

            def entry(row: Any, column: Any) -> Any:
                return _splat(builder, queries.load(row, column), PANEL)

            norms = panels.load(panel, builder.mul(d, index(PANEL)), PANEL)
            sums = [cgutils.alloca_once_value(builder, builder.fadd(norms, entry(row, end))) for row in rows]
            with cgutils.for_range(builder, d) as loop:
                column = panels.load(panel, builder.mul(loop.index, index(PANEL)), PANEL)
                for row, total in zip(rows, sums, strict=True):
                    term = builder.fmul(column, entry(row, loop.index), flags=_FUSED)
                    builder.store(builder.fadd(builder.load(total), term, flags=_FUSED), total)
            bits = index(0)
            for i, (row, total) in enumerate(zip(rows, sums, strict=True)):
                squares = builder.load(total)
                builder.store(squares, out.at(panel, i * PANEL, PANEL), align=4)
                near = builder.fcmp_unordered("<=", squares, entry(row, builder.add(end, index(1))))
                mask = builder.zext(builder.bitcast(near, ir.IntType(PANEL)), index)
                bits = builder.or_(bits, builder.shl(mask, index(i * PANEL)))
            return bits

        return types.int64(panels, types.int64, queries, types.int64, out), generate

    return product


panel_by_one = _panel_product(1)
panel_by_tile = _panel_product(TILE)


@intrinsic
def box_gap(_: Any, boxes: Any, node: Any, points: Any, point: Any) -> Any:
    """Returns the squared distance from points[point] (padded d) to boxes[node] (2, padded d)."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        boxes, node, points, point = _arguments(context, builder, signature, values)
        zero = ir.VectorType(ir.DoubleType(), LANES)(None)
        total = cgutils.alloca_once_value(builder, zero)
        with cgutils.for_range_slice(builder, node.type(0), points.stride, node.type(LANES)) as (k, _):
            x = points.load(point, k, LANES)
            below = builder.fsub(boxes.load(node, k, LANES), x)
            above = builder.fsub(x, boxes.load(node, builder.add(k, points.stride), LANES))
            gap = _larger(builder, _larger(builder, below, above), zero)
            builder.store(builder.fadd(builder.load(total), builder.fmul(gap, gap)), total)
        return _fold(builder, builder.load(total), builder.fadd)

    return types.float64(boxes, types.int64, points, types.int64), generate


@intrinsic
def centre(_: Any, points: Any, point: Any, centres: Any, leaf: Any, out: Any, row: Any) -> Any:
    """Writes -2x to the float32 out[row] and returns ‖x‖², where x = points[point] - centres[leaf]."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        points, point, centres, leaf, out, row = _arguments(context, builder, signature, values)
        vector = ir.VectorType(ir.DoubleType(), LANES)
        total = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range_slice(builder, row.type(0), points.stride, row.type(LANES)) as (k, _):
            x = builder.fsub(points.load(point, k, LANES), centres.load(leaf, k, LANES))
            single = builder.fptrunc(builder.fmul(x, vector(-2.0)), ir.VectorType(out.element, LANES))
            builder.store(single, out.at(row, k, LANES), align=4)
            builder.store(builder.fadd(builder.load(total), builder.fmul(x, x)), total)
        return _fold(builder, builder.load(total), builder.fadd)

    return types.float64(points, types.int64, centres, types.int64, out, types.int64), generate


@intrinsic
def best_gain(_: Any, gains: Any, row: Any, factor: Any, costs: Any, query: Any) -> Any:
    """Returns max(factor · gains[row] - costs[query]) over the FAN columns. The gains may be float32."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        gains, row, factor, costs, query = _arguments(context, builder, signature, values)
        loaded = gains.load(row, 0, FAN)
        if gains.element != factor.type:
            loaded = builder.fpext(loaded, ir.VectorType(factor.type, FAN))
        scaled = builder.fmul(loaded, _splat(builder, factor, FAN), flags=_FUSED)
        net = builder.fsub(scaled, costs.load(query, 0, FAN), flags=_FUSED)
        return _fold(builder, net, lambda a, b: _larger(builder, a, b))

    return types.float64(gains, types.int64, types.float64, costs, types.int64), generate


@intrinsic
def least_distance(
    _: Any, boxes: Any, node: Any, points: Any, point: Any, fan: Any, length: Any, gains: Any, costs: Any
) -> Any:
    """Returns the least, over the FAN candidates, of a lower bound on the squared distance to a node's rows.

    A candidate lies `length` · fan[:, j] from points[point] on the leading axes, where its gap to boxes[node] is
    measured. The other axes add what is left of costs[point] - 2 · length · gains[node].
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        boxes, node, points, point, fan, length, gains, costs = _arguments(context, builder, signature, values)

        def splat(value: Any) -> Any:
            return _splat(builder, value, FAN)

        def less_product(total: Any, a: Any, b: Any) -> Any:
            return builder.fsub(total, builder.fmul(a, b, flags=_FUSED), flags=_FUSED)

        doubled = splat(builder.fadd(length, length))
        total = cgutils.alloca_once_value(
            builder, less_product(costs.load(point, 0, FAN), doubled, gains.load(node, 0, FAN))
        )
        with cgutils.for_range(builder, fan.shape[0]) as loop:
            x = points.load(point, loop.index)
            low = splat(builder.fsub(boxes.load(node, loop.index), x))
            high = splat(builder.fsub(boxes.load(node, builder.add(loop.index, points.stride)), x))
            along = fan.load(loop.index, 0, FAN)
            nearest = _smaller(builder, _larger(builder, builder.fmul(along, splat(length)), low), high)
            # The gap is (offset - nearest)², and the costs already hold offset² + 2 · offset · x.
            twice_offset = builder.fmul(along, doubled)
            term = less_product(builder.load(total), nearest, builder.fsub(twice_offset, nearest))
            builder.store(less_product(term, twice_offset, splat(x)), total)
        return _fold(builder, builder.load(total), lambda a, b: _smaller(builder, a, b))

    return types.float64(boxes, types.int64, points, types.int64, fan, types.float64, gains, costs), generate
