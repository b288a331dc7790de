"""Explicit vector registers for Numba kernels, whose loops are too short for the compiler to vectorise.

A panel is a few rows of doubles, held in registers. It takes `+ - * /` with panels and floats, and broadcasts as
NumPy does. `rows` is one row index or a tuple of them. `width` is a constant, 1, 2, 4 or a multiple of 8, or a
panel that stands for its own width. Nothing here checks bounds. The functions exist only inside kernels.
"""

import functools
import inspect
import itertools
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from hmmlab.jit import intrinsic

_FEATURES = binding.get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANES = 8 if "+avx512f" in _FEATURES else 4
"""Doubles in a register."""
Grid = list[list[Any]]
Operation = Callable[..., Any]
_INT = ir.IntType(32)


class Panel(types.Type):  # type: ignore[misc]
    def __init__(self, rows: int, width: int) -> None:
        self.rows, self.width, self.lanes = rows, width, min(width, LANES)
        self.registers, self.register = width // self.lanes, ir.VectorType(ir.DoubleType(), self.lanes)
        super().__init__(f"Panel({rows}, {width})")


@register_model(Panel)
class _PanelModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, panel: Panel) -> None:
        super().__init__(manager, panel, ir.ArrayType(ir.ArrayType(panel.register, panel.registers), panel.rows))


def _pack(builder: Any, grid: Grid) -> Any:
    return cgutils.pack_array(builder, [cgutils.pack_array(builder, row) for row in grid])


def _unpack(builder: Any, value: Any, shape: Panel) -> Grid:
    """The registers of a panel or a float, broadcast to `shape`."""
    if isinstance(value.type, ir.DoubleType):
        grid = [[builder.insert_element(Panel(1, 1).register(None), value, _INT(0))]]
    else:
        grid = [cgutils.unpack_tuple(builder, row) for row in cgutils.unpack_tuple(builder, value)]
    if grid[0][0].type.count < shape.lanes:
        grid = [[_shuffle(builder, row[0], [0] * shape.lanes)] * shape.registers for row in grid]
    return grid * (shape.rows // len(grid))


def _shuffle(builder: Any, register: Any, order: Any) -> Any:
    return builder.shuffle_vector(register, register, ir.VectorType(_INT, len(order))(list(order)))


def _addresses(context: Any, builder: Any, kind: Any, array: Any, *indices: Any) -> list[Any]:
    view = context.make_array(kind)(context, builder, array)
    each = (cgutils.unpack_tuple(builder, i) if isinstance(i.type, ir.ArrayType) else [i] for i in indices)
    return [cgutils.get_item_pointer(context, builder, kind, view, place) for place in itertools.product(*each)]


def _register_at(builder: Any, address: Any, shape: Panel, n: int) -> Any:
    return builder.bitcast(builder.gep(address, [ir.IntType(64)(shape.lanes * n)]), shape.register.as_pointer())


def _row_at(builder: Any, address: Any, shape: Panel, row: int = 0) -> list[Any]:
    places = range(row * shape.registers, (row + 1) * shape.registers)
    return [builder.load(_register_at(builder, address, shape, n), align=8) for n in places]


def _count(rows: Any) -> int:
    return len(rows) if isinstance(rows, types.BaseTuple) else 1


def _width(width: Any) -> int:
    return int(width.width if isinstance(width, Panel) else width.literal_value)


def _read(panel: Panel) -> Operation:
    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        addresses = _addresses(context, builder, signature.args[0], *arguments[:3])
        return _pack(builder, [_row_at(builder, address, panel) for address in addresses])

    return code


@intrinsic
def load(_: Any, array: Any, rows: Any, column: Any, width: Any) -> Any:
    """`array[rows, column : column + width]`"""
    panel = Panel(_count(rows), _width(width))
    return panel(array, rows, column, width), _read(panel)


@intrinsic
def spread(_: Any, array: Any, rows: Any, column: Any) -> Any:
    """`array[rows, column]` as a panel one wide. `column` may be the tuple instead."""
    panel = Panel(_count(rows) * _count(column), 1)
    return panel(array, rows, column), _read(panel)


@intrinsic
def store(_: Any, array: Any, rows: Any, column: Any, panel: Any) -> Any:
    """`array[rows, column : column + width] = panel`"""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        addresses = _addresses(context, builder, array, *arguments[:3])
        for address, row in zip(addresses, _unpack(builder, arguments[3], panel)):
            for n, register in enumerate(row):
                builder.store(register, _register_at(builder, address, panel, n), align=8)

    return types.void(array, rows, column, panel), code


@intrinsic
def prefetch(_: Any, array: Any, rows: Any, column: Any, width: Any) -> Any:
    """Start bringing what `load` would read into the cache."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for address in _addresses(context, builder, array, *arguments[:3]):
            for place in range(0, _width(width), 8):
                line = builder.bitcast(builder.gep(address, [_INT(place)]), cgutils.voidptr_t)
                builder.call(function, [line, _INT(0), _INT(3), _INT(1)])

    return types.void(array, rows, column, width), code


@intrinsic
def full(_: Any, value: Any, rows: Any, width: Any) -> Any:
    """A panel of one value, with a row for each of `rows`."""
    panel = Panel(_count(rows), _width(width))
    return panel(types.float64, rows, width), lambda _, b, __, arguments: _pack(b, _unpack(b, arguments[0], panel))


@intrinsic
def counting(_: Any, first: Any, last: Any, count: Any) -> Any:
    """A tuple of `count` rows from `first` on, none past `last`."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rows = (builder.add(arguments[0], arguments[0].type(n)) for n in range(count.literal_value))
        capped = [builder.select(builder.icmp_signed("<", row, arguments[1]), row, arguments[1]) for row in rows]
        return cgutils.pack_array(builder, capped)

    return types.UniTuple(types.intp, count.literal_value)(types.intp, types.intp, count), code


@intrinsic
def transposed(_: Any, panel: Any) -> Any:
    """Of a panel that is one register wide. Each round of perfect shuffles moves a bit of the row to the column."""
    lanes, count = panel.lanes, panel.rows

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rows, order = [row[0] for row in _unpack(builder, arguments[0], panel)], ir.VectorType(_INT, lanes)
        halves = [order([half + n // 2 + n % 2 * lanes for n in range(lanes)]) for half in (0, lanes // 2)]
        for _ in range(count.bit_length() - 1):
            rows = [builder.shuffle_vector(*pair, half) for pair in zip(rows, rows[count // 2 :]) for half in halves]
        parts = [[_shuffle(builder, row, range(n, n + count))] for row in rows for n in range(0, lanes, count)]
        return _pack(builder, parts)

    return Panel(lanes, count)(panel), code


@intrinsic
def element(_: Any, panel: Any, column: Any) -> Any:
    """`panel[0, column]`"""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        memory = builder.bitcast(cgutils.alloca_once_value(builder, arguments[0]), ir.DoubleType().as_pointer())
        return builder.load(builder.gep(memory, [arguments[1]]))

    return types.float64(panel, types.intp), code


@intrinsic
def size(_: Any, panel: Any) -> Any:
    """The panel's width, and how many registers it takes, as constants."""
    kind, both = types.UniTuple(types.intp, 2), (panel.width, panel.rows * panel.registers)
    return kind(panel), lambda context, builder, *_: context.get_constant_generic(builder, kind, both)


def _bits_where(builder: Any, comparison: str, register: Any, limit: Any) -> Any:
    """A comparison's outcome in each lane, as the bits of an integer."""
    bits = builder.bitcast(builder.fcmp_ordered(comparison, register, limit), ir.IntType(register.type.count))
    return builder.zext(bits, ir.IntType(64))


@intrinsic
def any_below(_: Any, panel: Any, limit: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lowest = _folded(builder, _SMALLER, list(itertools.chain(*_unpack(builder, arguments[0], panel))))
        return cgutils.is_true(builder, _bits_where(builder, "<", lowest, _unpack(builder, arguments[1], panel)[0][0]))

    return types.boolean(panel, types.float64), code


@intrinsic
def any_row_below(_: Any, panel: Any, limit: Any) -> Any:
    """Whether some row is below the limit throughout."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        limits = _unpack(builder, arguments[1], panel)[0][0]
        peaks = (_folded(builder, _LARGER, row) for row in _unpack(builder, arguments[0], panel))
        below = (cgutils.is_null(builder, _bits_where(builder, ">=", peak, limits)) for peak in peaks)
        return functools.reduce(builder.or_, below)

    return types.boolean(panel, types.float64), code


@intrinsic
def find(_: Any, panel: Any, value: Any) -> Any:
    """The first column of a one-row panel that holds `value`, or else the last column."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        found = ir.IntType(64)(1 << (panel.width - 1))
        for n, pair in enumerate(zip(*(_unpack(builder, argument, panel)[0] for argument in arguments))):
            found = builder.or_(found, builder.shl(_bits_where(builder, "==", *pair), found.type(n * panel.lanes)))
        return builder.cttz(found, cgutils.true_bit)

    return types.intp(panel, types.float64), code


def _folded(builder: Any, operation: Operation, items: list[Any]) -> Any:
    """A reduction as a tree, whose branches do not wait for each other."""
    if len(items) == 1:
        return items[0]
    return operation(builder, _folded(builder, operation, items[::2]), _folded(builder, operation, items[1::2]))


def _lanewise(operation: Operation, arity: int, *functions: Any) -> Any:
    """Make `functions`, or a new one, apply `operation` to the registers of panels and floats."""

    def result(*kinds: Any) -> Panel | None:
        panels = [kind for kind in kinds if isinstance(kind, Panel)]
        return Panel(max(p.rows for p in panels), max(p.width for p in panels)) if panels else None

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        grids = (_unpack(builder, argument, signature.return_type) for argument in arguments)
        return _pack(builder, [[operation(builder, *each) for each in zip(*rows)] for rows in zip(*grids)])

    names = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in "abcd"[:arity]]
    result.__signature__ = inspect.Signature(names)  # type: ignore[attr-defined]
    functions = functions or (lambda *_: None,)
    for function in functions:
        type_callable(function)(lambda _: result)
        for kinds in list(itertools.product((Panel, types.float64), repeat=arity))[:-1]:
            lower_builtin(function, *kinds)(code)
    return functions[0]


def _along_rows(operation: Operation) -> Any:
    def typer(_: Any, panel: Any) -> Any:
        def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            def reduced(register: Any) -> Any:
                while half := register.type.count // 2:
                    halves = (_shuffle(builder, register, range(n, n + half)) for n in (0, half))
                    register = operation(builder, *halves)
                return register

            rows = _unpack(builder, arguments[0], panel)
            return _pack(builder, [[reduced(_folded(builder, operation, row))] for row in rows])

        return Panel(panel.rows, 1)(panel), code

    return intrinsic(typer)


def _vector_times_matrix(add: Operation, multiply: Operation) -> Any:
    """The product, in a semiring, of a panel and the square matrix of its width, with no trip through memory."""

    def typer(_: Any, panel: Any, matrix: Any) -> Any:
        def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            corner = context.make_array(matrix)(context, builder, arguments[1]).data

            def product(row: list[Any]) -> list[Any]:
                entries = (_shuffle(builder, part, [lane] * panel.lanes) for part in row for lane in range(panel.lanes))
                terms = [
                    [multiply(builder, entry, part) for part in _row_at(builder, corner, panel, i)]
                    for i, entry in enumerate(entries)
                ]
                return [_folded(builder, add, list(column)) for column in zip(*terms)]

            return _pack(builder, [product(row) for row in _unpack(builder, arguments[0], panel)])

        return panel(panel, matrix), code

    return intrinsic(typer)


def _arithmetic(name: str) -> Operation:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])


def _choose(comparison: str) -> Operation:
    """`a` if the comparison holds, and so `b` if either is NaN: one instruction on x86."""
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _on_bits(operation: Operation) -> Any:
    """`operation` takes the builder, the doubles' bits, and a function that makes an integer a register."""

    def on_register(builder: Any, register: Any) -> Any:
        kind = ir.VectorType(ir.IntType(64), register.type.count)
        bits = operation(builder, builder.bitcast(register, kind), lambda value: kind([value] * kind.count))
        return builder.bitcast(bits, register.type)

    return _lanewise(on_register, 1)


def _rint(builder: Any, register: Any) -> Any:
    kind, name = ir.FunctionType(register.type, [register.type]), f"llvm.rint.v{register.type.count}f64"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [register])


_ADD, _MULTIPLY, _LARGER, _SMALLER = _arithmetic("fadd"), _arithmetic("fmul"), _choose(">"), _choose("<")
_lanewise(_ADD, 2, operator.add, operator.iadd)
_lanewise(_MULTIPLY, 2, operator.mul)
_lanewise(_arithmetic("fsub"), 2, operator.sub)
_lanewise(_arithmetic("fdiv"), 2, operator.truediv)
maximum, minimum, rounded = _lanewise(_LARGER, 2), _lanewise(_SMALLER, 2), _lanewise(_rint, 1)
if_greater = _lanewise(lambda builder, a, b, yes, no: builder.select(builder.fcmp_ordered(">", a, b), yes, no), 4)
"""`np.where(a > b, yes, no)`"""
row_max, row_sum = _along_rows(_LARGER), _along_rows(_ADD)
sum_product, max_plus = _vector_times_matrix(_ADD, _MULTIPLY), _vector_times_matrix(_LARGER, _ADD)

# The low bits of a whole number added to 2^52 are that number, which lets exponents pass as doubles.
low_bits_as_exponent = _on_bits(lambda b, bits, each: b.shl(bits, each(52)))
exponent_as_low_bits = _on_bits(lambda b, bits, each: b.or_(b.lshr(bits, each(52)), each(0x433 << 52)))
inverse_power_of_two = _on_bits(lambda b, bits, each: b.sub(each(2046 << 52), b.and_(bits, each(0x7FF << 52))))
"""2^-floor(log2 x): multiplying by it brings x into [1, 2) with no rounding."""
