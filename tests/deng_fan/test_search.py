"""The swarm's steps, seen through the points that it asks the engine for."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.paper.functions import ackley, griewank
from gradswarm.engine.protocol.requests import Gradients
from gradswarm.engine.protocol.space import make_space
from gradswarm.engine.protocol.status import Status
from gradswarm.engine.searches.deng_fan.search import DengFanSearch


def bowl(x):
    return (x**2).sum(axis=-1), 2 * x


def new_search(start, seed=0, stop=True, **options):
    x0 = np.array(start, float)
    return DengFanSearch(
        make_space(x0, x0 - np.inf, x0 + np.inf), Gradients.JOINT, np.random.default_rng(seed), stop, options
    )


def tick(search, function):
    """Advances and answers. Returns the status and the points asked for, in the user's units."""
    status, requests, scale = search.advance(), search.requests, search.space.scale
    x = requests.points[:, 0] * scale
    requests.values[:, 0], gradients = function(x)
    requests.jacobians[:, 0] = gradients * scale
    return status, x[requests.wanted > 0]


def generations(search):
    return search.state.progress["generations"][0]


def leaves(state):
    return [leaf for part in state for leaf in (leaves(part) if isinstance(part, tuple) else [part])]


@pytest.mark.parametrize("variance", ["Var", "AdaVar"])
def test_two_steps_without_the_swarm_match_the_paper_worked_by_hand(variance):
    search = new_search([3.0], swarm=False, variance=variance, N=5)
    x, second = tick(search, bowl)[1].item(), 0
    max_loss, max_grad = 9, 6
    for _ in range(2):
        radius = math.log2(1 + math.log(1 + (x * x + max_loss) / max_loss, 1 + 2 * x / max_grad))
        probes = tick(search, bowl)[1].ravel()
        assert len(probes) == 5 and np.all(abs(probes - x) <= radius)
        max_loss, var = max(max_loss, *probes**2), np.var(np.diff(probes**2))
        var = var if variance == "Var" else math.log(1 + var, 2 * radius)
        cur = second / (1 + 4 * x * x) ** 1.5
        x, second = x - math.log(1 + 2 * x, 2 + cur + var) / (1 + cur + var), 2
        assert_allclose(tick(search, bowl)[1], [[x]], rtol=1e-12)


def test_candidate_i_takes_i_steps_and_the_swarm_grows_to_k_centres():
    search = new_search([22.0, 22.0], N=5, K=2)
    sizes = [len(tick(search, griewank)[1]) for _ in range(13)]
    one_centre = [5, 4, 5, 3, 2, 1]  # probes, draws, then all five step, then candidates 2 to 4, and so on
    assert sizes == [1, *one_centre, *(2 * size for size in one_centre)]


@pytest.mark.parametrize(("candidates", "deviations"), [("gaussian", [1, 2, 3]), ("uniform", [3**-0.5] * 3)])
def test_candidates_spread_by_their_index_times_the_range_in_absolute_units(candidates, deviations):
    search = new_search(np.full(20_000, 500.0), N=4, candidates=candidates)
    draws = [tick(search, bowl)[1] for _ in range(3)][-1]
    radius = search.state.ranges[0]
    assert 1 <= radius <= math.log2(1 + math.log2(3)) + 1e-12
    assert_allclose((draws - 500).std(axis=1) / radius, deviations, rtol=0.03)


def test_the_centres_are_the_best_candidates_that_are_not_duplicates():
    search = new_search([22.0])
    while generations(search) < 30:
        tick(search, griewank)
    centres = search.state.centres
    assert len(centres.loss) == 3 and np.all(np.diff(centres.loss) >= 0)
    assert search.findings().values.tolist() == [centres.loss[0]] == [search.state.candidates.loss.min()]
    assert np.diff(np.sort(centres.x.ravel())).min() > 0.1


def test_a_still_best_position_stops_the_run_once_a_full_window_has_been_calm_t_times():
    search = new_search([0.0], T=4)
    while (status := tick(search, bowl)[0]) == Status.RUNNING:
        pass
    assert (status, generations(search)) == (Status.CONVERGED, 7)


def test_the_variance_stop_is_off_when_there_is_a_target():
    search = new_search([0.0], T=2, stop=False)
    assert all(tick(search, bowl)[0] == Status.RUNNING for _ in range(200))


@pytest.mark.parametrize("ticks", [0, 1, 2, 3, 17, 58])
def test_copying_the_arrays_resumes_the_run_exactly(ticks):
    first, second = new_search([9.0, 9.0], seed=1), new_search([9.0, 9.0], seed=2)
    sources, destinations = (leaves((search.state, search.requests)) for search in (first, second))
    for _ in range(ticks):
        tick(first, ackley)
    for source, destination in zip(sources, destinations, strict=True):
        destination[...] = source
    for _ in range(40):
        assert_array_equal(tick(first, ackley)[1], tick(second, ackley)[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 4}, "'n'.*takes only N, K, T"),
        ({"N": 1}, "'N'.* is 1.*from 2"),
        ({"N": 10**9}, "'N'.*to 256"),
        ({"N": 4.5}, "'N'.*whole number"),
        ({"K": True}, "'K'.*whole number"),
        ({"K": 9}, "'K'.*must not exceed N, which is 8"),
        ({"T": 1}, "'T'"),
        ({"variance": "std"}, "'Var' or 'AdaVar'"),
        ({"candidates": None}, "'gaussian' or 'uniform'"),
        ({"swarm": "no"}, "True or False"),
        ({"tolerance": math.nan}, "'tolerance'.*finite"),
        ({"similar": -1}, "'similar'.*0 or more"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        new_search([1.0], **options)


def test_a_small_n_lowers_the_default_k():
    assert new_search([1.0], N=np.int64(2)).options.K == 2
