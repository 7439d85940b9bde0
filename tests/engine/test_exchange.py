"""The exchange, driven by a search that asks for one gradient."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from gradswarm.engine.core import Engine
from gradswarm.engine.protocol.ledger import HISTORY, new_ledger
from gradswarm.engine.protocol.requests import ALWAYS, DOUBLE, SINGLE, Gradients, new_requests
from gradswarm.engine.protocol.space import make_space
from gradswarm.engine.protocol.status import Status


class Asking:
    def __init__(self, space, times, central=False):
        self.requests, self.state, self.left = new_requests(1, 1, len(space.free)), (), times
        self.requests.points[:], self.requests.central[:] = space.start, central

    def advance(self):
        self.requests.wanted[:], self.requests.gradient_below[:], self.left = 1, ALWAYS, self.left - 1
        return Status.RUNNING if self.left >= 0 else Status.CONVERGED


def run(function, space, search, max_evals=10**6):
    engine, seen = Engine(search, space, new_ledger(space.x0, max_evals), Gradients.DIFFERENCES), []
    while rows := engine.step():
        seen.extend(engine.batch.points[:rows].copy())
        engine.batch.outputs[:rows, 0] = [function(x) for x in seen[-rows:]]
    return engine, np.array(seen)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([0.0, 1e-9, 0.3, 1 - 1e-9, 1.0]), min_size=1, max_size=4), st.booleans())
def test_differences_match_the_derivative_and_stay_in_the_box(place, central):
    lower, upper = np.full(len(place), 0.5), np.full(len(place), 2.5)
    space = make_space(lower + 2 * np.array(place), lower, upper)
    search = Asking(space, 2, central)
    _, seen = run(lambda x: np.sum(np.exp(x)), space, search)
    assert np.all((lower <= seen) & (seen <= upper))
    assert_allclose(search.requests.jacobians[0, 0] / space.scale, np.exp(space.x0), rtol=1e-8 if central else 1e-5)


@pytest.mark.parametrize("kind, precision", [(np.float32, SINGLE), (np.float64, DOUBLE)])
def test_the_precision_is_read_from_the_values(kind, precision):
    space = make_space(np.ones(2), np.full(2, -np.inf), np.full(2, np.inf))
    search = Asking(space, 2)
    run(lambda x: float(np.sum((x.astype(kind) - 3) ** 2)), space, search)
    assert search.requests.precision[0] == precision
    assert_allclose(search.requests.jacobians[0, 0], -4, rtol=1e-2)


def test_the_history_is_thinned_and_keeps_both_ends():
    space, falling = make_space(np.ones(1), np.zeros(1), np.full(1, 2.0)), iter(range(0, -5000, -1))
    engine, _ = run(lambda x: next(falling), space, Asking(space, 5000), max_evals=5000)
    history = engine.ledger.history[: engine.ledger.account[0]["improvements"]]
    assert engine.status == Status.MAX_EVALS and len(history) <= HISTORY
    assert history[[0, -1]].tolist() == [[1, 0], [5000, -4999]]


def test_starting_values_in_one_unit_share_a_scale():
    x0 = np.array([0.2, -1.0, 3.0, 2e-9, 4e-9, 0.0])
    space = make_space(x0, np.full(6, -np.inf), np.full(6, np.inf))
    assert_allclose(space.scale, [1.4, 1.4, 1.4, 3e-9, 3e-9, 1])
