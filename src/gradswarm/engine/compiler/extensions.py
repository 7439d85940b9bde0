"""What compiled code can do beyond Numba's own: read a table of arguments, call other machine code, share memory."""

import functools
import itertools
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numpy.typing import NDArray

from gradswarm.engine.compiler.arguments import ArrayKind, Kind, Native, Reference, TupleKind, members_of, size_of

WORD = ir.IntType(64)
_serial = itertools.count()


class Table(types.Type):
    """A named tuple that stays in the table of arguments."""

    def __init__(self, kind: TupleKind) -> None:
        super().__init__(f"{kind.name}#{next(_serial)}")
        self.kind = kind
        self.fields = dict(zip(kind.fields or (), members_of(kind), strict=True))
        self.size = size_of(kind)


class _Call(types.Type):
    """A `Native`, likewise."""

    size = size_of(Native)


@extending.register_model(Table)
@extending.register_model(_Call)
class _Pointer(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, pointed: Any) -> None:
        super().__init__(manager, pointed, pointer_to(pointed.size))


def pointer_to(words: int) -> Any:
    return ir.ArrayType(WORD, words).as_pointer()


def describe_tables(function: Any) -> None:
    """Says that they may be read at any time, which lets a read be moved out of a loop."""
    for argument in function.args:
        table = getattr(argument.type, "pointee", None)
        if isinstance(table, ir.ArrayType) and table.element == WORD:
            argument.attributes.dereferenceable = 8 * table.count
            argument.attributes.align = 8


@functools.cache
def type_of(kind: Kind) -> Any:
    if isinstance(kind, ArrayKind):
        return types.Array(numba.from_dtype(kind.dtype), kind.ndim, "C" if kind.contiguous else "A")
    if isinstance(kind, TupleKind):
        return Table(kind) if kind.fields else types.Tuple(tuple(map(type_of, kind.members)))
    if isinstance(kind, Reference):
        return type_of(kind.target)
    if kind is Native:
        return _Call("native")
    return types.none if kind is None else numba.from_dtype(kind)


def read(context: Any, builder: Any, table: Any, offset: int, kind: Kind) -> Any:
    """Writes the code that reads one argument."""
    address = builder.gep(table, [WORD(0), WORD(offset)], inbounds=True)
    wanted = type_of(kind)
    if isinstance(wanted, Table | _Call) and not isinstance(kind, Reference):
        return builder.bitcast(address, pointer_to(wanted.size))
    if isinstance(kind, TupleKind):
        members = [read(context, builder, table, offset + start, member) for start, member in members_of(kind)]
        return context.make_tuple(builder, wanted, members)
    value = builder.load(builder.bitcast(address, context.get_value_type(wanted).as_pointer()))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))  # or each write would force a new read
    return value


def kind_passed(passed: Any) -> Any:
    """The kind under which `write` puts a value of this type into a table."""
    if isinstance(passed, Table):
        return Reference(passed.kind)
    if isinstance(passed, types.Array):
        return ArrayKind(kind_passed(passed.dtype), passed.ndim, passed.layout == "C")
    if isinstance(passed, types.BaseTuple):
        return TupleKind("", getattr(passed, "fields", None), tuple(map(kind_passed, passed)))
    return passed.dtype if isinstance(passed, types.Record) else np.dtype(str(types.unliteral(passed)))


def write(builder: Any, table: Any, offset: int, kind: Kind, value: Any) -> None:
    """Writes the code that puts one argument where `read` looks for it."""
    if isinstance(kind, TupleKind):
        for index, (start, member) in enumerate(members_of(kind)):
            write(builder, table, offset + start, member, builder.extract_value(value, index))
    else:
        builder.store(value, builder.bitcast(builder.gep(table, [WORD(0), WORD(offset)]), value.type.as_pointer()))


def call_c(builder: Any, name: str, *values: Any) -> None:
    form = ir.FunctionType(ir.VoidType(), [value.type for value in values])
    builder.call(builder.module.globals.get(name) or ir.Function(builder.module, form, name), values)


@extending.lower_getattr_generic(Table)
def _read_field(context: Any, builder: Any, table: Table, value: Any, name: str) -> Any:
    return read(context, builder, value, *table.fields[name])


def call(routine: Any) -> int:
    """Calls what `bind` has returned."""
    return routine()


@extending.type_callable(call)
def _type_call(context: Any) -> Any:
    return lambda routine: types.int64


@extending.lower_builtin(call, _Call)
def _call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    function, table = (builder.load(builder.gep(arguments[0], [WORD(0), WORD(word)])) for word in range(2))
    return builder.call(builder.inttoptr(function, ir.FunctionType(WORD, [WORD]).as_pointer()), [table])


def _first(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return context.make_array(signature.args[0])(context, builder, arguments[0]).data


@extending.intrinsic
def observe(context: Any, word: NDArray[np.int64]) -> Any:
    """Reads the first item, and sees all that the thread that published it had written before."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_first(context, builder, signature, arguments), "acquire", 8)

    return types.int64(word), lower


@extending.intrinsic
def publish(context: Any, word: NDArray[np.int64], value: int) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store_atomic(arguments[1], _first(context, builder, signature, arguments), "release", 8)

    return types.none(word, types.int64), lower


@extending.intrinsic
def replace(context: Any, word: NDArray[np.int64], old: int, new: int) -> Any:
    """Publishes `new` if the first item is still `old`. Returns whether it was."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pair = builder.cmpxchg(_first(context, builder, signature, arguments), *arguments[1:], "acq_rel", "acquire")
        return builder.extract_value(pair, 1)

    return types.boolean(word, types.int64, types.int64), lower
