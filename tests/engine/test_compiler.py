"""Arguments reach machine code whole, and other processes may do the compiling."""

import os
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest

from gradswarm.engine.numerics.compiled import bind, call, entry, record_type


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


SCRIPT = """
import sys, loky, numpy as np
from gradswarm.engine.compiler import internals, parallel
from gradswarm.engine.numerics import compiled, vectors
loky.cpu_count, parallel.STARTING, sys.executable = lambda: 2, 0, sys.argv[1]
built, build = [], internals.build
internals.build = lambda *arguments: built.append(1) or build(*arguments)
routines = [compiled.bind(each, np.ones(4), np.zeros(4)) for each in (vectors.dot, vectors.distance)]
print([routine() for routine in routines], len(built))
"""


@pytest.mark.parametrize("python, built_here", [(sys.executable, 1), (os.devnull, 2)])
def test_another_process_takes_a_share_if_it_can_start(python, built_here, tmp_path, source_environment):
    environment = source_environment | {"NUMBA_CACHE_DIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT, python], env=environment, text=True)
    assert printed.strip() == f"[0.0, 2.0] {built_here}"
