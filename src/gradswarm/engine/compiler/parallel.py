"""Shares compiling out among processes. They only fill the cache, so one that fails costs nothing but time."""

import contextlib
import os
import pickle
import subprocess
import sys
import types
from collections.abc import Collection, Iterator, Sequence
from typing import IO, Any, cast

from gradswarm.engine.compiler import internals

MOST_PROCESSES = 4
STARTING = 8000  # bytes of Python's bytecode that are compiled in the time that another process takes to start
EACH = 250  # and what a function costs beyond its own
SCRIPT = """
import gc, importlib, inspect, os, pickle, sys
gc.disable()
from gradswarm.engine.compiler.programs import Program
for module, name, kind in pickle.load(sys.stdin.buffer):
    Program(inspect.unwrap(getattr(importlib.import_module(module), name)), kind).finish()
os._exit(0)
"""


def _reached(function: Any, helpers: Collection[Any], found: set[Any]) -> set[Any]:
    """The function, and the helpers that it calls, directly or not."""
    found.add(function)
    names = function.__code__.co_names
    named = [function.__globals__.get(name) for name in names]
    named += [vars(module).get(name) for module in named if isinstance(module, types.ModuleType) for name in names]
    for callee in named:
        if isinstance(callee, types.FunctionType) and callee in helpers and callee not in found:
            _reached(callee, helpers, found)
    return found


def _work(functions: set[Any]) -> int:
    return sum(EACH + len(function.__code__.co_code) for function in functions)


def share_out(programs: Sequence[Any], helpers: Collection[Any]) -> list[list[Any]]:
    """This process's share, and those of as many others as pay. A process translates each helper only once."""
    cached = all(internals.cache_folder(program.function) for program in programs)
    if not cached or not sys.executable or getattr(sys, "frozen", False):
        return [list(programs)]
    import loky  # only when there is something to compile

    count = min(loky.cpu_count(), MOST_PROCESSES)
    shares: list[list[Any]] = [[] for _ in range(count)]
    held: list[set[Any]] = [set() for _ in range(count)]
    needs = {program: _reached(program.function, helpers, set()) for program in programs}
    for program in sorted(programs, key=lambda program: -_work(needs[program])):
        ends = [_work(functions | needs[program]) + STARTING * (index > 0) for index, functions in enumerate(held)]
        index = ends.index(min(ends))
        shares[index].append(program)
        held[index] |= needs[program]
    return shares[:1] + [share for share in shares[1:] if share]


@contextlib.contextmanager
def compiling_elsewhere(programs: Sequence[Any]) -> Iterator[None]:
    """The end of the block waits for the other process, or stops it if an exception such as Ctrl-C is passing."""
    jobs = [(program.function.__module__, program.function.__name__, program.kind) for program in programs]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(os.path.abspath(folder) for folder in sys.path)}
    silent: Any = dict.fromkeys(["stdout", "stderr"], subprocess.DEVNULL)
    with contextlib.ExitStack() as stack:
        process = None
        with contextlib.suppress(OSError):
            process = subprocess.Popen(
                [sys.executable, "-Pc", SCRIPT], stdin=subprocess.PIPE, env=environment, **silent
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            with cast(IO[bytes], process.stdin) as pipe:
                pickle.dump(jobs, pipe)
        yield
        if process is not None:
            process.wait()
