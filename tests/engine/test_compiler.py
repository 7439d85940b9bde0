"""Arguments reach machine code whole, and other processes may do the compiling."""

import os
import queue
import signal
import subprocess
import sys
import time
from typing import NamedTuple

import numpy as np
import pytest

from gradswarm.engine.compiler import internals
from gradswarm.engine.numerics.compiled import bind, call, entry, piece, rare, record_type


class Inner(NamedTuple):
    flag: bool
    matrix: np.ndarray


class Outer(NamedTuple):
    record: np.void
    inner: Inner
    pair: tuple


@entry
def digits(outer, last):
    count, share = outer.pair
    outer.record["seen"] += 1
    return outer.inner.flag + outer.inner.matrix[-1, 1] + outer.record["size"] + count + share + last[::-1][0]


@pytest.mark.parametrize("arrange", [np.asarray, np.asfortranarray, lambda matrix: np.repeat(matrix, 2, 1)[:, ::2]])
def test_every_kind_of_argument_is_read_as_python_would(arrange):
    records = np.array([(0, 0.0), (0, 300.0)], record_type(seen=np.int64, size=np.float64))
    inner = Inner(True, arrange(np.array([[0.0, 0.0], [0.0, 20.0]])))
    assert digits(Outer(records[1], inner, (4000, np.float32(0.5))), np.array([0, 50_000])) == 54_321.5
    assert records["seen"].tolist() == [0, 1]


@entry
def count(counter):
    counter[0] += 1
    return counter[0]


@entry
def twice(routine):
    return 10 * call(routine) + call(routine)


def test_an_entry_calls_another_or_a_python_function():
    assert bind(twice, bind(count, np.zeros(1, int)))() == 12
    assert bind(twice, lambda: 3)() == 33


def test_compiled_code_that_raises_is_not_taken_for_an_answer():
    @entry
    def stride(step):
        return len(range(0, 5, step))

    assert stride(2) == 3
    with pytest.raises(SystemError):
        stride(0)


@piece
def weigh(outer, made, record, row, flag, share) -> float:
    record["seen"] += 1
    return outer.inner.matrix[1, 1] + made.matrix[0, 0] * made.flag + row[-1] + flag + share


@rare
def unsound(number) -> int:
    return 0.5 * number


@entry
def through_pieces(outer, rarely):
    if rarely:
        return unsound(3)
    matrix = outer.inner.matrix
    return weigh(outer, Inner(True, matrix[1:]), outer.record, matrix[0, ::-1], not rarely, 0.5)


def new_outer():
    matrix = np.array([[4000.0, 0.0], [300.0, 20.0]])
    return Outer(np.zeros(1, record_type(seen=np.int64))[0], Inner(False, matrix), ())


def test_a_piece_gets_every_kind_of_argument():
    outer = new_outer()
    assert through_pieces(outer, False) == 4321.5 and outer.record["seen"] == 1


def test_a_piece_that_belies_its_annotation_gives_no_answer(monkeypatch):
    causes = queue.SimpleQueue()
    monkeypatch.setattr(sys, "unraisablehook", causes.put)
    with pytest.raises((RuntimeError, SystemError)):
        through_pieces(new_outer(), True)
    assert "annotation" in str(causes.get(timeout=10).exc_value)


@piece
def second_half(halves) -> None:
    halves[1] = 1


@entry
def both_halves(halves):
    halves[0] = 1
    second_half(halves)


def test_ctrl_c_while_a_piece_compiles_waits_for_the_end_of_the_call(monkeypatch):
    def build(function, *arguments, build=internals.build):
        if function is second_half:
            signal.raise_signal(signal.SIGINT)
        return build(function, *arguments)

    monkeypatch.setattr(internals, "build", build)
    monkeypatch.setattr(internals, "cache_folder", lambda function: None)
    halves = np.zeros(2)
    with pytest.raises(KeyboardInterrupt):
        both_halves(halves)
        time.sleep(1.0)
    assert halves.tolist() == [1, 1]


def test_ctrl_c_while_machine_code_is_handed_over_is_not_lost(monkeypatch):
    @entry
    def double(number):
        return 2 * number

    def optimise(program, optimise=internals._Program._optimize_final_module):
        optimise(program)
        sys.setprofile(lambda frame, *_: "notify" in frame.f_code.co_name and interrupt())

    def interrupt():
        sys.setprofile(None)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(internals, "cache_folder", lambda function: None)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(internals._Program, "_optimize_final_module", optimise)
        double(1)
    assert double(21) == 42


SCRIPT = """
import sys, loky, numpy as np
from gradswarm.engine.compiler import internals, parallel
from gradswarm.engine.numerics import compiled, vectors
loky.cpu_count, parallel.STARTING, sys.executable = lambda: 2, 1, sys.argv[1]
built, build = [], internals.build
internals.build = lambda *arguments: built.append(1) or build(*arguments)
routines = [compiled.bind(each, np.ones(4), np.zeros(4)) for each in (vectors.dot, vectors.distance)]
print([routine() for routine in routines], len(built))
"""


@pytest.mark.parametrize("python, built_here", [(sys.executable, 1), (os.devnull, 2), ("/no/python", 2)])
def test_another_process_takes_a_share_if_it_can_start(python, built_here, tmp_path, source_environment):
    environment = source_environment | {"NUMBA_CACHE_DIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT, python], env=environment, text=True)
    assert printed.strip() == f"[0.0, 2.0] {built_here}"
