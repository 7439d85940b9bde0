"""A few points of a run with their outputs, by which a resumed run tells whether the function is still the same."""

from collections.abc import Callable
from enum import Enum

import numpy as np

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.exchange import Batch
from gradswarm.engine.protocol.requests import DOUBLE, SINGLE
from gradswarm.problem.evaluator import Answer

SPACING = 20  # each is taken this many times later in the run than the last
MOST_WITNESSES = 3  # beside the best point
ULPS = 16  # of an output, that another machine or batch size may round differently
MOST_DRAWS = 8  # at a point whose outputs have changed, to learn whether they are noisy
NOISE_MARGIN = 5.0  # times the range of those draws; the best point's value is the luckiest of the run
LOUD = 0.01  # noise that hides this share of the differences between the points may hide a change of function


class Likeness(Enum):
    SAME = 0
    DOUBTFUL = 1
    DIFFERENT = 2


def collecting(answer: Answer, batch: Batch, witnesses: list[Floats]) -> Answer:
    """The same answers. Now and then it adds a point and its outputs, end to end, to `witnesses`."""
    calls = 0
    due = SPACING ** len(witnesses)

    def watched(first: int, count: int) -> int:
        nonlocal calls, due
        last = answer(first, count)
        calls += last - first
        if calls >= due and last > first and np.isfinite(batch.outputs[last - 1]).all():
            if len(witnesses) < MOST_WITNESSES:
                witnesses.append(np.concatenate([batch.points[last - 1], batch.outputs[last - 1]]))
            due *= SPACING
        return last

    return watched


def likeness(evaluate: Callable[[Floats], Floats], points: Floats, expected: Floats, scale: Floats) -> Likeness:
    """`scale` is the size of a change that matters in each output, wherever the points do not show one."""
    draws = evaluate(points)[None]
    with np.errstate(all="ignore"):
        gaps = np.abs(expected[:, None] - expected)
        gaps = np.where(gaps > 0, gaps, np.inf).min(1)
        # Near a minimum of zero all digits may be rounding, so the way to the next point sets the scale as well.
        gaps = np.maximum(np.where(gaps < np.inf, gaps, 0.0), np.minimum(scale, 1e100))
        ulp, share = (SINGLE, 1e-5) if _is_single(np.vstack([expected, draws[0]])) else (DOUBLE, 1e-11)
        rounding = np.where(np.isfinite(expected), ULPS * ulp * np.abs(expected) + share * gaps, 0.0)
        while True:
            noise = NOISE_MARGIN * np.nan_to_num(np.fmax.reduce(draws) - np.fmin.reduce(draws), posinf=0.0)
            agrees = ((draws == expected) | (np.abs(draws - expected) <= rounding + noise)).any(0).all(1)
            if agrees.all() or len(draws) == MOST_DRAWS:
                break
            draws = np.concatenate([draws, draws[-1:]])
            draws[-1, ~agrees] = evaluate(points[~agrees])
    if agrees.all():
        return Likeness.SAME if (noise <= np.maximum(LOUD * gaps, rounding)).all() else Likeness.DOUBTFUL
    # Noise with heavy tails may have given one point a value that it never gives again.
    lone = np.count_nonzero(~agrees) == 1 < len(points) and noise[~agrees].any()
    return Likeness.DOUBTFUL if lone else Likeness.DIFFERENT


def _is_single(outputs: Floats) -> bool:
    """Small whole numbers fit single precision too, but were not rounded to it."""
    counts = (outputs % 1 == 0) & (np.abs(outputs) < 2**24)
    return bool((outputs == outputs.astype(np.float32)).all() and not counts.all())
