"""The points at which a model is tried before the search."""

import numpy as np

from gradswarm.engine.numerics.compiled import Floats

TRIALS = 36
LADDER = 10.0 ** np.array([-8, 8, -16, 16, -24, 24, -32, -40])  # for models with constants of nature in them


def trial_points(seed: Floats, lower: Floats, upper: Floats, predictors: Floats) -> Floats:
    """The seed, then points of the sizes that parameters tend to have, so that each part of a model shows in some."""
    rng = np.random.default_rng(0)  # what is learnt about a model does not depend on the user's generator
    sizes = np.concatenate([np.abs(predictors).max(axis=1, initial=0.0), np.ptp(predictors, axis=1)])
    sizes = np.concatenate([[1.0], sizes, 1.0 / sizes])
    points = sizes[rng.integers(len(sizes), size=(TRIALS, len(seed)))]
    points[1:3] = sizes[[len(sizes) // 2 + 1 - (len(sizes) == 1), 1 % len(sizes)], None]  # rates, then times
    points[3::4] = np.where(seed == 0, 1.0, seed)
    points *= rng.uniform(0.3, 1.0, points.shape)
    points[8 : 8 + len(LADDER)] *= LADDER[:, None]
    late = points[TRIALS // 2 :]
    late *= rng.choice([1.0, 1.0, -1.0], late.shape)
    late *= 10.0 ** (rng.uniform(-9, 9, late.shape) * rng.random((len(late), 1)))
    inside = np.where(lower > -np.inf, lower + np.abs(points), upper - np.abs(points))
    inside = np.where(upper - lower < np.inf, lower + (upper - lower) * rng.random(points.shape), inside)
    points = np.clip(np.where((points < lower) | (points > upper), inside, points), lower, upper)
    points[0] = seed
    return points


def in_order_of_meeting(trials: Floats) -> Floats:
    """The seed, the data's own scales, and then tiny and vast values, with which even a stiff system hardly moves."""
    return np.vstack([trials[:3], trials[[8, 10, 11, 9]], trials[3:8], trials[12:]])
