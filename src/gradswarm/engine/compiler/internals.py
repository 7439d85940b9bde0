"""Drives Numba's compiler, through its private interfaces. No other file may import those.

Numba would optimise and emit each function on its own, and again inside each caller. Here a function is only
translated, and an entry is optimised and emitted once, with all that it calls but its pieces.
"""

import contextlib
import ctypes
import dis
import functools
import gc
import itertools
import operator
import signal
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numba
from llvmlite import binding, ir
from numba import _helperlib, extending
from numba.core import caching, cgutils, codegen, compiler, compiler_machinery, cpu, typed_passes, types, untyped_passes
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.typing import templates

from gradswarm.engine.compiler import extensions, pieces
from gradswarm.engine.compiler.arguments import TupleKind, members_of, size_of
from gradswarm.engine.compiler.extensions import WORD, call_c, describe_tables, pointer_to, read, type_of

LOCK = global_compiler_lock
PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.RewriteSemanticConstants,
    untyped_passes.DeadBranchPrune,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.AnnotateTypes,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)
LONGEST_INLINED = 400  # bytes of bytecode
# Writes an array's description, as compiled code takes it, to an address.
describe_array = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)(
    _helperlib.c_helpers["adapt_ndarray"]
)
RETURNS = {types.none: None, types.boolean: bool, types.float64: float}  # any other is int
_serial = itertools.count()


class Code(NamedTuple):
    """A C function of a table of arguments."""

    library: Any  # serialised
    returns: type | None
    pieces: list[Any]  # the jobs of those that it calls


@extending.infer_getattr
class _Fields(templates.AttributeTemplate):
    key = extensions.Table

    def generic_resolve(self, table: extensions.Table, name: str) -> Any:
        return type_of(table.fields[name][1]) if name in table.fields else None


class _Translation(codegen.JITCodeLibrary):
    """Code that waits, unoptimised, to be linked into an entry."""

    def add_llvm_module(self, module: Any) -> None:
        self._final_module = module

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            describe_tables(function)
        super().add_ir_module(module)

    def finalize(self) -> None:
        self._finalized = True


class _Program(codegen.JITCodeLibrary):
    """An entry with all that it calls."""

    def include(self, library: Any, seen: set[Any]) -> None:
        seen.add(library)
        if not isinstance(library, _Translation):  # one of Numba's own, such as `max`
            self.add_linking_library(library)
            return
        self._final_module.link_in(library._final_module, preserve=True)
        for callee in library._linking_libraries:
            if callee not in seen:
                self.include(callee, seen)

    def _optimize_final_module(self) -> None:
        module = self._final_module
        for symbol in (*module.functions, *module.global_variables):
            if not symbol.is_declaration and symbol.name != self.name:
                symbol.linkage = "internal"
        manager, builder = self._codegen._module_pass_manager(opt=2)
        manager.run(module, builder)


class _Pipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        manager = compiler_machinery.PassManager("gradswarm")
        for step in PASSES:
            manager.add_pass(step)
        manager.finalize()
        return [manager]


@functools.cache
def _inlining(callee: Any, vectorised: bool, hot: bool) -> list[str]:
    """Vector code and long loops would be optimised again in each caller, which pays only in a hot one."""
    loops = any(step.opname == "FOR_ITER" for step in dis.get_instructions(callee))
    if loops and len(callee.__code__.co_code) > LONGEST_INLINED:
        return ["noinline"]
    return ["alwaysinline"] if hot else ["noinline"] if vectorised else []


@functools.cache
def _translate(function: Any, arguments: tuple[Any, ...], vectorised: bool) -> Any:
    flags = compiler.Flags()
    flags.nrt = False
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.error_model = "numpy"
    flags.fastmath = {"reassoc", "contract"} if vectorised else False
    context = cpu_target.target_context
    library = _Translation(context.codegen(), function.__name__)
    return compiler.compile_extra(
        context.typing_context, context, function, arguments, None, flags, {}, library, _Pipeline
    )


@functools.cache
def _declare(function: Any, vectorised: bool) -> None:
    class Typing(templates.AbstractTemplate):
        key = staticmethod(function)

        def generic(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            if keywords:
                raise TypeError(f"compiled code passes the arguments of {function.__name__} by position")
            return _translate(function, tuple(map(types.unliteral, arguments)), vectorised).signature

    @extending.lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        callee = _translate(function, signature.args, vectorised)
        inlining = _inlining(function, vectorised, hot=bool(context.fastmath))
        context.add_linking_libs([callee.library])
        declared = context.declare_function(builder.module, callee.fndesc)
        status, result = context.call_conv.call_function(
            builder, declared, signature.return_type, signature.args, arguments, inlining
        )
        with cgutils.if_unlikely(builder, status.is_error):
            context.call_conv.return_exc(builder)
        return result

    templates.infer_global(function, types.Function(Typing))


@functools.cache
def _declare_piece(function: Any, link: pieces.Link) -> None:
    """Its callers go by its annotation, so that they are compiled without it."""
    returned = {given: own for own, given in RETURNS.items()}.get(function.__annotations__["return"], types.int64)

    def kind_of(arguments: tuple[Any, ...]) -> TupleKind:
        return TupleKind("", None, tuple(map(extensions.kind_passed, arguments)))

    class Typing(templates.AbstractTemplate):
        key = staticmethod(function)

        def generic(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            link(function, kind_of(arguments))  # so that another process may begin on it
            return None if keywords else returned(*map(types.unliteral, arguments))

    @extending.lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = kind_of(signature.args)
        table = cgutils.alloca_once(builder, pointer_to(size_of(kind)).pointee)
        for at, argument in zip(members_of(kind), arguments, strict=True):
            extensions.write(builder, table, *at, argument)
        address = pieces.write_address(builder, link(function, kind))
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, address)):
            context.call_conv.return_exc(builder)
        carried = _carrier(returned)
        form = ir.FunctionType(context.get_value_type(carried), [table.type])
        value = builder.call(builder.inttoptr(address, form.as_pointer()), [table])
        return context.get_dummy_value() if returned == types.none else context.cast(builder, value, carried, returned)

    templates.infer_global(function, types.Function(Typing))


def _carrier(result: Any) -> Any:
    """The type in which a C function returns it."""
    return types.float64 if result == types.float64 else types.int64


_accessors: dict[Any, _Translation] = {}


def _is_access(operation: Any, arguments: tuple[Any, ...]) -> bool:
    """Whether it is plain indexing or counting, which cannot raise and needs no room in its caller."""
    if operation in (range, "iternext"):
        return len(arguments) < 3 and isinstance(arguments[0], types.Integer | types.RangeIteratorType)
    if operation not in (operator.getitem, operator.setitem, len) or not isinstance(arguments[0], types.Array):
        return False
    array, index = (*arguments, types.intp)[:2]
    indices = index if isinstance(index, types.BaseTuple) else [index]
    whole = operation is not operator.setitem or len(indices) == array.ndim
    return whole and all(isinstance(part, types.Integer) for part in indices)


def _sharing_accessors(get_function: Any) -> Any:
    """Indexing is a third of all code. Each kind of it is written out once, and then called."""

    def shared(context: Any, operation: Any, signature: Any, **options: Any) -> Any:
        write = get_function(context, operation, signature, **options)
        key = getattr(operation, "typing_key", operation)
        if not _is_access(key, signature.args) or context.enable_boundscheck:
            return write

        def call(builder: Any, arguments: Any, loc: Any = None) -> Any:
            kind = ir.FunctionType(context.get_value_type(signature.return_type), [value.type for value in arguments])
            if (key, signature) not in _accessors:
                library = _Translation(context.codegen(), f"access{next(_serial)}")
                accessor = ir.Function(library.create_ir_module(library.name), kind, library.name)
                accessor.attributes.add("alwaysinline")
                body = ir.IRBuilder(accessor.append_basic_block())
                body.ret(write(body, accessor.args) or context.get_dummy_value())
                library.add_ir_module(accessor.module)
                _accessors[key, signature] = library  # only now, since Ctrl-C may come at any moment
            library = _accessors[key, signature]
            context.add_linking_libs([library])
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, library.name), arguments)

        return call

    return shared


@functools.cache
def _remembering_types(get_call_type: Any) -> Any:
    """Numba tries each of some fifty templates for `a[i]` or `a + b`, every time that it meets one."""
    known: dict[Any, Any] = {}

    def remembered(function: Any, context: Any, arguments: Any, keywords: Any) -> Any:
        key = function, *arguments, *dict(keywords).items()
        if key not in known:
            known[key] = get_call_type(function, context, arguments, keywords)
        return known[key]

    return remembered


@contextlib.contextmanager
def _wrapped(owner: type, method: str, wrap: Callable[[Any], Any]) -> Iterator[None]:
    """Gives a class its own version of a method that it inherits, for a while."""
    setattr(owner, method, wrap(getattr(owner, method)))
    try:
        yield
    finally:
        delattr(owner, method)


@contextlib.contextmanager
def _hurrying() -> Iterator[None]:
    """Nothing else compiles meanwhile, since this holds Numba's lock."""
    with (
        LOCK,
        _wrapped(types.Function, "get_call_type", _remembering_types),
        _wrapped(cpu.CPUContext, "get_function", _sharing_accessors),
        contextlib.ExitStack() as stack,
    ):
        if gc.isenabled():
            stack.callback(gc.enable)
            gc.disable()
        if not gc.get_freeze_count():  # makes all objects old at once, which saves two looks at millions of them
            stack.callback(gc.unfreeze)
            stack.callback(gc.freeze)
        yield


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """LLVM hands machine code to Python, and takes it back, in callbacks. Ctrl-C in one would lose both."""
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread() and callable(signal.getsignal(signal.SIGINT)):
            later = stack.enter_context(contextlib.ExitStack())
            previous = signal.signal(signal.SIGINT, lambda number, _: later.callback(signal.raise_signal, number))
            stack.callback(signal.signal, signal.SIGINT, previous)
        yield


def build(function: Any, kind: TupleKind, symbol: str, marks: pieces.Marks, link: pieces.Link) -> tuple[Code, int]:
    """Returns the code and its address. The code names its pieces by their symbols."""
    context = cpu_target.target_context
    with _hurrying():
        for helper, vectorised in list(marks.helpers.items()):
            _declare(helper, vectorised)
        for piece in list(marks.pieces):
            _declare_piece(piece, link)
        translated = _translate(function, tuple(map(type_of, kind.members)), marks.helpers.get(function, False))
        result = types.unliteral(translated.signature.return_type)
        returns = RETURNS.get(result, int)
        if not (result in RETURNS or isinstance(result, types.Integer)):
            raise TypeError(f"{function.__name__} returns {result}, and not one number or nothing")
        if function in marks.pieces and returns != function.__annotations__["return"]:
            raise TypeError(f"{function.__name__} returns {result}, which is not what its annotation says")
        program = _Program(context.codegen(), symbol)
        program.enable_object_caching()
        _write_wrapper(context, program, kind, translated)
        program.include(translated.library, set())
        program.add_llvm_module(binding.parse_assembly(pieces.FETCH))
        with _uninterrupted():
            program.finalize()
        called = [cell.name for cell in program._final_module.global_variables if cell.name.endswith(pieces.CELL)]
        return Code(program.serialize_using_object_code(), returns, called), program.get_pointer_to_function(symbol)


def _write_wrapper(context: Any, program: _Program, kind: TupleKind, translated: Any) -> None:
    result = types.unliteral(translated.signature.return_type)
    returned = _carrier(result)
    module = program.create_ir_module(program.name)
    form = ir.FunctionType(context.get_value_type(returned), [pointer_to(size_of(kind))])
    wrapper = ir.Function(module, form, program.name)
    describe_tables(wrapper)
    builder = ir.IRBuilder(wrapper.append_basic_block())
    arguments = [read(context, builder, wrapper.args[0], *at) for at in members_of(kind)]
    status, value = context.call_internal_no_propagate(builder, translated.fndesc, translated.signature, arguments)
    with cgutils.if_unlikely(builder, status.is_error):
        python = context.get_python_api(builder)
        lock = python.gil_ensure()
        python.err_set_string("PyExc_RuntimeError", "compiled code raised: NUMBA_DISABLE_JIT=1 will show where")
        python.gil_release(lock)
    builder.ret(WORD(0) if result == types.none else context.cast(builder, value, result, returned))
    program.add_ir_module(module)


def native_call(function: Any, given: tuple[Any, ...]) -> tuple[Any, int]:
    """The signature with which a user's compiled function takes these types, and its address: 0 in object mode."""
    if given not in function.overloads:
        given = cpu_target.typing_context.resolve_function_type(numba.typeof(function), given, {}).args
    result = function.overloads[given]
    address = 0 if result.objectmode else result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
    return result.signature, address


def write_invocation(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """The body of `foreign.invoke`."""
    _, returns, x_type, args_type, _, _ = signature.args
    address, _, x, args, errors, key = values
    taken = x_type, *args_type
    function = builder.inttoptr(address, context.call_conv.get_function_type(returns, taken).as_pointer())
    given = x, *cgutils.unpack_tuple(builder, args, len(args_type))
    status, result = context.call_conv.call_function(builder, function, returns, taken, given)
    with cgutils.if_unlikely(builder, status.is_error):
        _keep_exception(context.subtarget(enable_nrt=True), builder, status, errors, key)
    return context.make_tuple(builder, signature.return_type, [status.is_ok, result])


def _keep_exception(context: Any, builder: Any, status: Any, errors: Any, key: Any) -> None:
    python = context.get_python_api(builder)
    lock = python.gil_ensure()
    type(context.call_conv)(context).raise_error(builder, python, status)
    parts = [cgutils.alloca_once(builder, python.pyobj) for _ in ("type", "exception", "traceback")]
    for name in ("PyErr_Fetch", "PyErr_NormalizeException"):
        call_c(builder, name, *parts)
    row = python.long_from_longlong(key)
    python.dict_setitem(builder.inttoptr(errors, python.pyobj), row, builder.load(parts[1]))
    for reference in (row, *map(builder.load, parts)):
        python.decref(reference)
    python.gil_release(lock)


@LOCK
@_uninterrupted()
def load(code: Code, symbol: str) -> int:
    return cpu_target.target_context.codegen().unserialize_library(code.library).get_pointer_to_function(symbol)


@functools.cache
def machine() -> str:
    """All that machine code depends on, but for its source."""
    settings = numba.__version__, numba.config.OPT, numba.config.BOUNDSCHECK, numba.config.LOOP_VECTORIZE
    return repr((cpu_target.target_context.codegen().magic_tuple(), settings))


def cache_folder(function: Any) -> Path | None:
    """Where Numba would cache the function, if any folder is writable."""
    try:
        return Path(caching.CompileResultCacheImpl(function).locator.get_cache_path())
    except RuntimeError:
        return None
