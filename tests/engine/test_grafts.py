"""The points at which the check tries the answer with a variable from another minimum."""

from types import SimpleNamespace

import numpy as np

from gradswarm.engine.searches.check.grafts import look_at_grafts

ANSWER = np.array([0.0, 0.0, 1.0])
MINIMA = np.array([ANSWER, [0, 2, 1], [1, 0, 0], [1, 1, 1]], float)


def grafts(minima, allowance):
    return list(look_at_grafts(SimpleNamespace(values=np.ndarray.tolist), ANSWER, minima, allowance))


def test_each_new_value_of_a_variable_is_tried_once_and_no_known_minimum_is():
    assert grafts(MINIMA, 100) == [[1, 0, 1], [0, 0, 0], [0, 1, 1]]


def test_the_allowance_goes_to_the_deepest_minima():
    assert grafts(MINIMA, 2.5) == [[1, 0, 1], [0, 0, 0]]


def test_a_lone_minimum_costs_nothing():
    assert grafts(MINIMA[:1], 100) == []
