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
FAINTER_LEVELS = 6  # of such variables, each looked at apart
LONGER = 16.0  # a true error grows with the step, and rounding does not
BETWEEN = (2.7, 6.1)  # that to a few digits may, by chance, but not at all of these too
ROUNDINGS = 100.0  # that a value may be off by
LONGEST = 1e-3  # in natural sizes, that a step is stretched to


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
    rounding = requests.precision[0] * (ROUNDINGS * abs(outputs) + abs(requests.jacobians[0]) @ abs(point))
    doubt = bends * abs(sides[0] - 2.0 * outputs + sides[1]) + rounding
    known = (rise != 0.0) & np.isfinite(outputs[0])  # where there is no value, no gradient is given
    return np.array([np.where(known, rise - terms.sum(axis=1), 0.0), tolerance * usual + doubt])


def _fault(
    prober: Prober, sides: Floats, point: Floats, step: Floats, tolerance: float, bends: float, mixed: bool
) -> Script[tuple[int, float]]:
    """The output that `_compare` finds most off, and its error. That is 0 if all may be right.

    Values say nothing of a gradient that itself swings within the step, as that of a fast oscillation does.
    """
    jacobian = prober.requests.jacobians[0]
    errors, allowed = yield from _compare(prober, sides, point, step, tolerance, bends)
    excess = np.nan_to_num(abs(errors) / allowed) * (jacobian.any(axis=1) if mixed else 1.0)
    worst = excess.argmax()
    kept, error, claim = prober.keep([worst, errors[worst] if excess[worst] > 1.0 else 0.0, jacobian[worst] @ step])
    row = int(kept)
    for side in (step, -step) if error else ():
        yield from prober.probe(point + side, gradient=True)
        if bends * abs(prober.keep([jacobian[row] @ step])[0] - claim) > abs(error):
            return row, 0.0
    return row, error


def is_wrong_near_start(prober: Prober, space: Space, sides: Floats) -> Script[bool]:
    """This finds a gradient that is wrong by a factor, which at a minimum is right all the same."""
    rng = prober.generator()
    (precision,) = prober.keep(prober.requests.precision)
    lower, upper = np.maximum(space.lower, space.start - 0.3), np.minimum(space.upper, space.start + 0.3)
    prober.requests.lengths[0] = 0.3  # for any output whose gradient comes from differences
    strikes = 0
    for place in range(3 * PLACES):
        if place == PLACES and not strikes:
            break
        step = ~space.integer * (upper - lower) * rng.uniform(-1, 1, len(lower)) * precision ** (1 / 3)
        if place != 1 or strikes:
            point = np.where(space.integer, space.start, lower + (upper - lower) * rng.uniform(0.1, 0.9, len(lower)))
        else:  # a random direction may be level, and so hide a factor
            step = np.copysign(step, prober.requests.jacobians[0, 0])
        _, error = yield from _fault(prober, sides, point, step, ROUGH, 20.0, False)
        strikes += error != 0.0
        if strikes == STRIKES:
            return True
    return False


def is_wrong_at(prober: Prober, space: Space, sides: Floats, x: Floats, direction: Floats, mixed: bool) -> Script[bool]:
    """It looks a little to one side of `x`, which may lie on a bound or a kink: first along all variables."""
    requests = prober.requests
    (precision,) = prober.keep(requests.precision)
    room = np.minimum(space.upper - space.lower, 1.0) / (8.0 * LONGER)  # far out, ripples are as short as ever
    step = direction * np.minimum(np.maximum(abs(x), 0.1) * precision**0.4, room)
    inward = np.where(space.upper - x < x - space.lower, -2.0, 2.0) * np.abs(step)
    requests.lengths[0] = 0.0  # which leaves at 0 any gradient that would come from differences
    tolerance = max(FINE, 1e4 * precision)
    *_, value = yield from prober.probe(x, gradient=True)
    at_answer = prober.keep(requests.jacobians[0, 0])

    def is_wrong_along(step: Floats, stretch: float) -> Script[bool]:
        row, first = yield from _fault(prober, sides, x + stretch * inward, stretch * step, tolerance, 2.0, mixed)
        if not first:
            return False
        for growth in (LONGER, *BETWEEN):
            longer = growth * stretch
            error, _ = yield from _compare(prober, sides, x + longer * inward, longer * step, tolerance, 2.0)
            if not abs(prober.keep([error[row]])[0] / (growth * first) - 1.0) < 0.25:
                return False
        return True

    if (yield from is_wrong_along(step, 1.0)):
        return True
    beside = requests.jacobians[0, 0]
    # What each variable's slope and curvature add to the error that is allowed.
    leeway = prober.keep(np.nan_to_num((tolerance * abs(beside) + abs(beside - at_answer)) * abs(step)))
    # Where a large offset's rounding is most of that, an error shows only over a longer step.
    stretch = min(np.sqrt(ROUNDINGS * precision * abs(value) / leeway.sum()), LONGEST / abs(step).max())
    if stretch > 4.0 and (yield from is_wrong_along(step, stretch)):
        return True
    for _ in range(FAINTER_LEVELS):
        step = step * (leeway < FAINT * leeway[step != 0.0].max())
        if not step.any():
            break
        if (yield from is_wrong_along(step, 1.0)):
            return True
    return False
