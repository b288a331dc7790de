"""Explicit vector registers for Numba kernels, whose loops are too short for the compiler to vectorise.

A panel is a few rows of registers of four doubles. It takes `+ - * /` with panels and floats, and
broadcasts as NumPy does. `rows` is one row index or a tuple of them, and `width` is a constant multiple
of 4. Nothing here checks bounds. The functions exist only inside kernels.
"""

import functools
import itertools
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 4
REGISTER = ir.VectorType(ir.DoubleType(), LANES)
BITS = ir.VectorType(ir.IntType(64), LANES)
Grid = list[list[Any]]


class Panel(types.Type):  # type: ignore[misc]
    def __init__(self, rows: int, registers: int) -> None:
        self.rows, self.registers = rows, registers
        super().__init__(f"Panel({rows}, {registers})")


@register_model(Panel)
class _PanelModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, panel: Panel) -> None:
        super().__init__(manager, panel, ir.ArrayType(ir.ArrayType(REGISTER, panel.registers), panel.rows))


def _pack(builder: Any, grid: Grid) -> Any:
    return cgutils.pack_array(builder, [cgutils.pack_array(builder, row) for row in grid])


def _unpack(builder: Any, value: Any, rows: int = 0, registers: int = 0) -> Grid:
    """The registers of a panel or a float, broadcast to the given shape."""
    if isinstance(value.type, ir.DoubleType):
        grid = [[_shuffle(builder, builder.insert_element(REGISTER(None), value, ir.IntType(32)(0)), [0] * LANES)]]
    else:
        grid = [cgutils.unpack_tuple(builder, row) for row in cgutils.unpack_tuple(builder, value)]
    return [row * max(registers // len(row), 1) for row in grid] * max(rows // len(grid), 1)


def _shuffle(builder: Any, register: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(register, register, ir.VectorType(ir.IntType(32), LANES)(order))


def _addresses(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """Of `array[row, column]` for each row, from the first three arguments."""
    kind, (array, rows, column) = signature.args[0], arguments[:3]
    view = context.make_array(kind)(context, builder, array)
    each = (cgutils.unpack_tuple(builder, i) if isinstance(i.type, ir.ArrayType) else [i] for i in (rows, column))
    return [cgutils.get_item_pointer(context, builder, kind, view, place) for place in itertools.product(*each)]


def _register_at(builder: Any, address: Any, n: int) -> Any:
    return builder.bitcast(builder.gep(address, [ir.IntType(64)(LANES * n)]), REGISTER.as_pointer())


def _count(rows: Any) -> int:
    return len(rows) if isinstance(rows, types.BaseTuple) else 1


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, rows: Any, column: Any, width: Any) -> Any:
    """`array[rows, column : column + width]`; a panel as `width` stands for its own."""
    panel = Panel(_count(rows), width.registers if isinstance(width, Panel) else width.literal_value // LANES)

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def row(address: Any) -> list[Any]:
            return [builder.load(_register_at(builder, address, n), align=8) for n in range(panel.registers)]

        return _pack(builder, [row(address) for address in _addresses(context, builder, signature, arguments)])

    return panel(array, rows, column, width), code


@intrinsic
def store(_: Any, array: Any, rows: Any, column: Any, panel: Any) -> Any:
    """`array[rows, column : column + width] = panel`"""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for address, row in zip(_addresses(context, builder, signature, arguments), _unpack(builder, arguments[3])):
            for n, register in enumerate(row):
                builder.store(register, _register_at(builder, address, n), align=8)

    return types.void(array, rows, column, panel), code


@intrinsic
def spread(_: Any, array: Any, rows: Any, column: Any) -> Any:
    """`array[rows, column]`, each value in every lane of a register. `column` may be the tuple instead."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        addresses = _addresses(context, builder, signature, arguments)
        return _pack(builder, [_unpack(builder, builder.load(address))[0] for address in addresses])

    return Panel(_count(rows) * _count(column), 1)(array, rows, column), code


@intrinsic
def store_first(_: Any, array: Any, rows: Any, column: Any, panel: Any) -> Any:
    """`array[rows, column] = panel[:, 0]`"""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for address, row in zip(_addresses(context, builder, signature, arguments), _unpack(builder, arguments[3])):
            builder.store(builder.extract_element(row[0], ir.IntType(32)(0)), address)

    return types.void(array, rows, column, panel), code


@intrinsic(prefer_literal=True)
def full(_: Any, value: Any, rows: Any, width: Any) -> Any:
    """A panel of one value, with a row for each of `rows`."""
    panel = Panel(_count(rows), width.literal_value // LANES)

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _pack(builder, _unpack(builder, arguments[0], panel.rows, panel.registers))

    return panel(types.float64, rows, width), code


@intrinsic
def first(_: Any, panel: Any) -> Any:
    """`panel[0, 0]`"""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(_unpack(builder, arguments[0])[0][0], ir.IntType(32)(0))

    return types.float64(panel), code


@intrinsic
def registers(_: Any, panel: Any) -> Any:
    """How many the panel takes, as a constant."""
    return types.intp(panel), lambda context, *_: context.get_constant(types.intp, panel.rows * panel.registers)


@intrinsic
def any_below(_: Any, panel: Any, limit: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        registers = [register for row in _unpack(builder, arguments[0]) for register in row]
        lowest = functools.reduce(functools.partial(_choose("<"), builder), registers)
        below = builder.fcmp_ordered("<", lowest, _unpack(builder, arguments[1])[0][0])
        return builder.icmp_unsigned("!=", builder.bitcast(below, ir.IntType(LANES)), ir.IntType(LANES)(0))

    return types.boolean(panel, types.float64), code


def _pairwise(operation: Callable[..., Any], *functions: Any) -> Any:
    """Make each of `functions` apply `operation` to two panels, or a panel and a float."""

    def result(a: Any, b: Any) -> Panel | None:
        panels = [kind for kind in (a, b) if isinstance(kind, Panel)]
        return Panel(max(p.rows for p in panels), max(p.registers for p in panels)) if panels else None

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shape = signature.return_type.rows, signature.return_type.registers
        left, right = (_unpack(builder, argument, *shape) for argument in arguments)
        return _pack(builder, [[operation(builder, *pair) for pair in zip(*rows)] for rows in zip(left, right)])

    for function in functions:
        type_callable(function)(lambda _: result)
        for kinds in (Panel, Panel), (Panel, types.float64), (types.float64, Panel):
            lower_builtin(function, *kinds)(code)
    return functions[0]


def _lanewise(operation: Callable[..., Any]) -> Any:
    def typer(_: Any, panel: Any) -> Any:
        def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return _pack(builder, [[operation(builder, r) for r in row] for row in _unpack(builder, arguments[0])])

        return panel(panel), code

    return intrinsic(typer)


def _along_rows(operation: Callable[..., Any]) -> Any:
    """A reduction that leaves each row's result in every lane of one register."""

    def typer(_: Any, panel: Any) -> Any:
        def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            def reduced(row: list[Any]) -> Any:
                register = functools.reduce(functools.partial(operation, builder), row)
                for order in [2, 3, 2, 3], [1, 1, 1, 1]:
                    register = operation(builder, register, _shuffle(builder, register, order))
                return _shuffle(builder, register, [0] * LANES)

            return _pack(builder, [[reduced(row)] for row in _unpack(builder, arguments[0])])

        return Panel(panel.rows, 1)(panel), code

    return intrinsic(typer)


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])


def _choose(comparison: str) -> Callable[..., Any]:
    """`a` if the comparison holds, and so `b` if either is NaN: one instruction on x86."""
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _on_bits(operation: Callable[..., Any]) -> Any:
    return _lanewise(lambda builder, r: builder.bitcast(operation(builder, builder.bitcast(r, BITS)), REGISTER))


def _rint(builder: Any, register: Any) -> Any:
    kind = ir.FunctionType(REGISTER, [REGISTER])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.rint.v4f64"), [register])


_pairwise(_arithmetic("fadd"), operator.add, operator.iadd)
_pairwise(_arithmetic("fsub"), operator.sub)
_pairwise(_arithmetic("fmul"), operator.mul)
_pairwise(_arithmetic("fdiv"), operator.truediv)
maximum = _pairwise(_choose(">"), lambda a, b: None)
minimum = _pairwise(_choose("<"), lambda a, b: None)
row_max = _along_rows(_choose(">"))
row_sum = _along_rows(_arithmetic("fadd"))
rounded = _lanewise(_rint)

# The low bits of a whole number added to 2^52 are that number, which lets exponents pass as doubles.
_EXPONENT, _TWO_TO_52 = 0x7FF << 52, 0x433 << 52
low_bits_as_exponent = _on_bits(lambda builder, bits: builder.shl(bits, BITS([52] * LANES)))
exponent_as_low_bits = _on_bits(
    lambda builder, bits: builder.or_(builder.lshr(bits, BITS([52] * LANES)), BITS([_TWO_TO_52] * LANES))
)
inverse_power_of_two = _on_bits(
    lambda builder, bits: builder.sub(BITS([2046 << 52] * LANES), builder.and_(bits, BITS([_EXPONENT] * LANES)))
)
"""2^-floor(log2 x): multiplying by it brings x into [1, 2) with no rounding."""
