"""What a search asks for and is told, and what else the engine needs of a search."""

import functools
from collections.abc import Callable, Collection, Iterator
from enum import IntEnum
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from gradswarm.engine.numerics.compiled import Flags, Floats, Integers, compiled
from gradswarm.engine.protocol.ledger import Grade

NEVER = -np.inf  # as `gradient_below`
ALWAYS = np.inf
SINGLE = float(np.finfo(np.float32).eps)
DOUBLE = float(np.finfo(np.float64).eps)

Tree = TypeVar("Tree")


class Gradients(IntEnum):
    """Where derivatives come from, which sets what they cost."""

    DIFFERENCES = 0  # one evaluation for each variable
    SEPARATE = 1  # a second function, worth calling only once the value has proved good
    JOINT = 2  # with the value, or not at all
    MIXED = 3  # some outputs bring theirs. The others bring zeros, and are the only ones that are not NaN at a probe


class Requests(NamedTuple):
    """Each lane asks for up to `width` values, or for one value and its derivatives. All is in scaled coordinates."""

    # Written by the search.
    wanted: Integers  # (lanes,) points; 0 leaves the lane idle
    points: Floats  # (lanes, width, d) within the bounds
    gradient_below: Floats  # (lanes,) derivatives at the first point are wanted if its value comes out below this
    # The distance over which the outputs change by their own size, which sets the step of a finite difference.
    # A length of 0 leaves the derivative at 0, and a negative one is the step itself.
    # An integer variable has a derivative, given or not, only where its length is negative.
    lengths: Floats  # (lanes, d)
    central: Flags  # (lanes,) spend two evaluations on each difference, for accuracy
    known: Flags  # (lanes,) the last answer stands, and only its differences are wanted, into zeroed `jacobians`
    # Written by the exchange.
    violations: Floats  # (lanes, width) with `values`, the `ledger.Grade` of each point
    values: Floats
    outputs: Floats  # (lanes, m) of the first point
    all_outputs: Floats  # (lanes, width, m) of each point, or of none
    jacobians: Floats  # (lanes, m, d) of the first point, where they were wanted
    precision: Floats  # (1,) the relative error of the outputs, by rounding or by noise, as far as it is known


def new_requests(lanes: int, width: int, variables: int, outputs: int = 1, all_outputs: bool = False) -> Requests:
    return Requests(
        wanted=np.zeros(lanes, np.int64),
        points=np.zeros((lanes, width, variables)),
        gradient_below=np.full(lanes, NEVER),
        lengths=np.ones((lanes, variables)),
        central=np.zeros(lanes, bool),
        known=np.zeros(lanes, bool),
        violations=np.zeros((lanes, width)),
        values=np.zeros((lanes, width)),
        outputs=np.zeros((lanes, outputs)),
        all_outputs=np.zeros((lanes, width if all_outputs else 0, outputs)),
        jacobians=np.zeros((lanes, outputs, variables)),
        precision=np.full(1, SINGLE),
    )


@compiled
def grade_answered(requests: Requests, lane: int, slot: int) -> Grade:
    return requests.violations[lane, slot], requests.values[lane, slot]


@compiled
def note_precision(requests: Requests, outputs: Floats) -> None:
    """Single precision is assumed until an output disproves it."""
    for k in range(min(len(outputs), 8)):
        if requests.precision[0] == SINGLE and abs(outputs[k] - np.float32(outputs[k])) > 0.0:
            requests.precision[0] = DOUBLE


class Findings(NamedTuple):
    points: Floats  # (count, d) the distinct feasible minima, best first, in scaled coordinates
    values: Floats  # (count,)
    hits: Integers  # (count,) independent starts that reached each
    starts: int  # independent starts made
    descents: int
    agreed: int | None = None  # starts that ended at the best depth, if copies of a minimum make that differ
    settled: Flags | None = None  # (count,) those that are surely minima, if any is in doubt
    margin: float = 0.0  # a value this much lower than the best minimum's is as good as the same
    reach: float = 1e30  # in natural sizes, how far from the start it is safe to call the function
    gradient: Floats | None = None  # (d,) at the best point


class Search(Protocol):
    """A method. All that it remembers lies in `requests` and `state`, whose arrays are only ever changed in place."""

    @property
    def requests(self) -> Requests: ...

    @property
    def state(self) -> tuple[Any, ...]:
        """A named tuple of arrays, or of more such tuples."""

    @property
    def advance(self) -> Callable[[], int]:
        """Reads the answers, writes the next requests and returns a `Status`. The first call has nothing to read.

        If `bind` made it, ticks need no Python. A search may then have a `follow_up(status)` for its rarer work, which
        gets any status but `RUNNING` and returns the one that counts.
        """

    def findings(self) -> Findings: ...


class Reserve(Generic[Tree]):
    """A branch of the state that most runs never need. It is made when `tree` is first read."""

    def __init__(self, make: Callable[[], Tree]) -> None:
        self._make = make

    @functools.cached_property
    def tree(self) -> Tree:
        return self._make()


def arrays_in(tree: Any, path: str, wanted: Collection[str] = ()) -> Iterator[tuple[str, NDArray[Any]]]:
    """Each array of a tree of named tuples, by its path of fields. A reserve counts if it is made, or `wanted`."""
    if isinstance(tree, np.ndarray):
        yield path, tree
    elif not isinstance(tree, Reserve):
        for name, branch in zip(getattr(tree, "_fields", range(len(tree))), tree, strict=True):
            yield from arrays_in(branch, f"{path}/{name}", wanted)
    elif "tree" in vars(tree) or any(name.startswith(f"{path}/") for name in wanted):
        yield from arrays_in(tree.tree, path, wanted)
