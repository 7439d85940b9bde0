"""The points at which a model is tried before the search."""

import functools

import numpy as np

from gradswarm.engine.numerics.compiled import Floats, Integers

TRIALS = 36
LADDER = 10.0 ** np.array([-8, 8, -16, 16, -24, 24, -32, -40])  # for models with constants of nature in them


def trial_points(seed: Floats, lower: Floats, upper: Floats, predictors: Floats) -> Floats:
    """The seed, then points of the sizes that parameters tend to have, so that each part of a model shows in some."""
    sizes = np.concatenate([np.abs(predictors).max(axis=1, initial=0.0), np.ptp(predictors, axis=1)])
    sizes = np.concatenate([[1.0], sizes, 1.0 / sizes])
    choices, factors, shares = _draws(len(sizes), len(seed))
    points = sizes[choices]
    points[3::4] = np.where(seed == 0, 1.0, seed)
    points *= factors
    if (outside := (points < lower) | (points > upper)).any():
        inside = np.where(lower > -np.inf, lower + np.abs(points), upper - np.abs(points))
        inside = np.where(upper - lower < np.inf, lower + (upper - lower) * shares, inside)
        points = np.clip(np.where(outside, inside, points), lower, upper)
    points[0] = seed
    return points


@functools.lru_cache(maxsize=32)
def _draws(sizes: int, n: int) -> tuple[Integers, Floats, Floats]:
    """For each value: which size it has, a factor, and a share of its range."""
    rng = np.random.default_rng(0)  # what is learnt about a model does not depend on the user's generator
    choices = rng.integers(sizes, size=(TRIALS, n))
    choices[1:3] = [[sizes // 2 + 1 - (sizes == 1)], [1 % sizes]]  # rates, then times
    factors = rng.uniform(0.3, 1.0, choices.shape)
    factors[8 : 8 + len(LADDER)] *= LADDER[:, None]
    late = factors[TRIALS // 2 :]
    late *= rng.choice([1.0, 1.0, -1.0], late.shape)
    late *= 10.0 ** (rng.uniform(-9, 9, late.shape) * rng.random((len(late), 1)))
    return choices, factors, rng.random(choices.shape)


def in_order_of_meeting(trials: Floats) -> Floats:
    """The seed, the data's own scales, and then tiny and vast values, with which even a stiff system hardly moves."""
    return np.vstack([trials[:3], trials[[8, 10, 11, 9]], trials[3:8], trials[12:]])
