"""Checks a given gradient against the function's own slope."""

import numpy as np

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.searches.prober import Prober, Script

PLACES = 4  # random points looked at near the start, each along a random direction; more after a strike
STRIKES = 2  # at this many of them the gradient must be plainly wrong; one might be a kink
ROUGH = 0.2  # of the slope's usual size; on the way down, a gradient this far off still leads to the minimum
FINE = 1e-4  # at the answer, where an error moves it; more in single precision
FAINT = 0.01  # of what the steepest or stiffest variable is allowed; the error of a fainter one would hide in that
MOST_LEVELS = 3  # of ever fainter variables
LONGER = 16.0  # a true error grows with the step, and rounding does not


def _compare(
    prober: Prober, sides: Floats, point: Floats, step: Floats, tolerance: float, bends: float
) -> Script[Floats]:
    """For each output: how far its rise along `step` is from what its gradient claims, and how far it may be.

    That is `tolerance` times the usual rise, and `bends` times the second difference, which a kink makes large.
    """
    requests = prober.requests
    yield from prober.probe(point + step, into=sides[0])
    yield from prober.probe(point - step, into=sides[1])
    yield from prober.probe(point, gradient=True)
    outputs = requests.outputs[0]
    terms = requests.jacobians[0] * step
    rise = 0.5 * (sides[0] - sides[1])
    usual = np.maximum(abs(rise), np.sqrt(np.vecdot(terms, terms)))
    doubt = bends * abs(sides[0] - 2.0 * outputs + sides[1]) + 100.0 * requests.precision[0] * abs(outputs)
    known = (rise != 0.0) & np.isfinite(outputs[0])  # where there is no value, no gradient is given
    return np.array([np.where(known, rise - terms.sum(axis=1), 0.0), tolerance * usual + doubt])


def is_wrong_near_start(prober: Prober, space: Space, sides: Floats) -> Script[bool]:
    """This finds a gradient that is wrong by a factor, which at a minimum is right all the same."""
    rng = prober.generator()
    (precision,) = prober.keep(prober.requests.precision)
    lower, upper = np.maximum(space.lower, space.start - 0.3), np.minimum(space.upper, space.start + 0.3)
    prober.requests.lengths[0] = 0.3  # for any output whose gradient comes from differences
    strikes = 0.0
    for place in range(3 * PLACES):
        if place == PLACES and not strikes:
            break
        step = ~space.integer * (upper - lower) * rng.uniform(-1, 1, len(lower)) * precision ** (1 / 3)
        if place != 1 or strikes:
            point = np.where(space.integer, space.start, lower + (upper - lower) * rng.uniform(0.1, 0.9, len(lower)))
        else:  # a random direction may be level, and so hide a factor
            step = np.copysign(step, prober.requests.jacobians[0, 0])
        error, allowed = yield from _compare(prober, sides, point, step, ROUGH, 20.0)
        strikes += prober.keep([(abs(error) > allowed).any()])[0]
        if strikes == STRIKES:
            return True
    return False


def is_wrong_at(prober: Prober, space: Space, sides: Floats, x: Floats, direction: Floats, mixed: bool) -> Script[bool]:
    """It looks a little to one side of `x`, which may lie on a bound or a kink: first along all variables."""
    (precision,) = prober.keep(prober.requests.precision)
    step = direction * np.maximum(abs(x), 0.1) * precision**0.4
    inward = np.where(space.upper - x < x - space.lower, -2.0, 2.0) * np.abs(step)
    prober.requests.lengths[0] = 0.0  # which leaves at 0 any gradient that would come from differences
    tolerance = max(FINE, 1e4 * precision)
    yield from prober.probe(x, gradient=True)
    at_answer = prober.keep(prober.requests.jacobians[0, 0])
    leeway = None  # that each variable's slope and curvature add to what is allowed
    for _ in range(MOST_LEVELS):
        error, allowed = yield from _compare(prober, sides, x + inward, step, tolerance, 2.0)
        excess = np.nan_to_num(abs(error) / allowed)
        if mixed:
            excess *= prober.requests.jacobians[0].any(axis=1)
        worst = excess.argmax()
        row, first, wrong = prober.keep([worst, error[worst], excess[worst] > 1.0])
        if leeway is None:
            beside = prober.requests.jacobians[0, 0]
            leeway = prober.keep(np.nan_to_num((tolerance * abs(beside) + abs(beside - at_answer)) * abs(step)))
        if wrong:
            error, _ = yield from _compare(prober, sides, x + LONGER * inward, LONGER * step, tolerance, 2.0)
            if abs(prober.keep([error[int(row)]])[0] / (LONGER * first) - 1.0) < 0.25:
                return True
        step = step * (leeway < FAINT * leeway[step != 0.0].max())
        if not step.any():
            break
    return False
