"""Lets a few probes of the function be written as a plain script, though the engine works in ticks.

A script is a generator that gets each answer with `yield from`. All that it learns goes onto a tape, so that a resumed
run can replay it up to the probe in hand. So a script must change nothing until it ends.
"""

import functools
from collections.abc import Callable, Generator
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from gradswarm.engine.numerics.compiled import Floats, Integers
from gradswarm.engine.protocol.requests import ALWAYS, NEVER, Requests

Result = TypeVar("Result")
Script = Generator[None, None, Result]

SCATTER = 0x9E3779B97F4A7C15F39CC0605CEDC835  # odd, and the golden ratio's bits, so that near seeds land far apart
_ANY_SEED = np.random.SeedSequence(0)

SEED, USED, TICKS = range(3)


class Tape(NamedTuple):
    head: Integers  # the seed, the numbers on the tape, and the ticks that the present script has run for
    numbers: Floats


class Prober:
    """It probes on the first lane, in scaled coordinates. The other lanes must be idle."""

    def __init__(self, requests: Requests, capacity: int, rng: np.random.Generator) -> None:
        self.requests = requests
        self.tape = Tape(np.array([rng.integers(2**62), 0, 0]), np.zeros(capacity))
        self._head = self.tape.head.data  # a memoryview is the quickest way to read one number
        self._cursor = 0
        self._left_at: Any = None  # the head after the last tick; loading a checkpoint changes it

    def tick(self, make_script: Callable[[], Script[int]]) -> int | None:
        """Runs the script to its next probe. Returns its result once it has ended."""
        with np.errstate(all="ignore"):
            if self._head.tolist() != self._left_at:
                self._cursor = 0
                self._script = make_script()
                if self._head[TICKS]:
                    next(self._script)
            try:
                next(self._script)
            except StopIteration as end:
                self._head[SEED] += 1
                self._head[USED] = self._head[TICKS] = self.requests.wanted[0] = 0
                return int(end.value)
        self._head[TICKS] += 1
        self._left_at = self._head.tolist()
        return None

    def overwritten(self) -> tuple[NDArray[Any], ...]:
        """The parts of the requests that asking for values disturbs."""
        r = self.requests
        return r.wanted, r.known, r.points[0], r.gradient_below, r.central, r.violations[0], r.values[0], r.outputs[0]

    @property
    def replaying(self) -> bool:
        return self._cursor < self._head[USED]

    def generator(self) -> np.random.Generator:
        """In the same state whenever the present script asks. Setting one is far quicker than seeding one."""
        state = {"state": self._head[SEED] * SCATTER % 2**128, "inc": SCATTER}
        self._rng.bit_generator.state = {"bit_generator": "PCG64", "state": state, "has_uint32": 0, "uinteger": 0}
        return self._rng

    @functools.cached_property
    def _rng(self) -> np.random.Generator:
        return np.random.Generator(np.random.PCG64(_ANY_SEED))

    def keep(self, numbers: Any) -> Floats:
        """The numbers as they were when the script first came this way."""
        kept = self.tape.numbers[self._cursor : self._cursor + len(numbers)]
        self._cursor += len(numbers)
        if self._cursor > self._head[USED]:
            kept[:] = numbers
            self._head[USED] = self._cursor
        return kept

    def values(self, points: Floats) -> Script[Floats]:
        """Of any number of points. It is infinite for one that is not feasible."""
        return self._collect(points, self.requests.values[0])

    def objectives(self, points: Floats) -> Script[Floats]:
        """The same, feasible or not."""
        return self._collect(points, self.requests.all_outputs[0, :, 0])

    def outputs(self, points: Floats) -> Script[Floats]:
        """A row for each of any number of points."""
        return self._collect(points, self.requests.all_outputs[0])

    def probe(self, point: Floats, gradient: bool = False, into: Floats | None = None) -> Script[list[float]]:
        """The point's violation, its value and its objective. Its outputs go `into` an array of the run's state."""
        requests = self.requests
        live = yield from self._ask(point[None], ALWAYS if gradient else NEVER)
        if live and into is not None:
            into[:] = requests.outputs[0]
        return self.keep((requests.violations[0, 0], requests.values[0, 0], requests.outputs[0, 0])).tolist()

    def _collect(self, points: Floats, answers: Floats) -> Script[Floats]:
        """Asks for as many at a time as a request holds. `answers` is where the exchange writes what is wanted."""
        first = self._cursor
        width = self.requests.points.shape[1]
        for row in range(0, len(points), width):
            some = points[row : row + width]
            yield from self._ask(some, NEVER)
            self.keep(answers[: len(some)].ravel())
        return self.tape.numbers[first : self._cursor].reshape(len(points), *answers.shape[1:])

    def _ask(self, points: Floats, gradient_below: float) -> Script[bool]:
        if self.replaying:
            return False
        self.requests.points[0, : len(points)] = points
        self.requests.wanted[0] = len(points)
        self.requests.gradient_below[0] = gradient_below
        self.requests.central[0] = False
        yield
        return True
