"""Measures the error of a model that rounds its output, rests on a loose solver, or is random."""

import numpy as np

from gradswarm.engine.protocol.differences import FEWEST_ULPS
from gradswarm.engine.protocol.requests import DOUBLE
from gradswarm.fitting.stages import Problem, Seeds

SHARES = (1e-6, 1e-4, 3e-3, 3e-2)  # of each parameter's length, for a step; the first that changes the curve is used
TINY = 1e-12


def precision_at(problem: Problem, seed: Seeds, noise: float | None) -> float:
    """As a share of the curve. 0 if `noise`, in the weighted residuals, accounts for it.

    With None, nothing is known of the point, where a quick wave could pass for an error. So the first step is tiny, and
    only an error that would spoil its differences counts.

    High differences along a short line hold nothing but that error (Moré and Wild, 2011).
    """
    (point, lengths) = seed
    inward = np.where(problem.upper - point > point - problem.lower, 1.0, -1.0) * (problem.free & ~problem.linear)
    if not inward.any():
        return 0.0
    for share in SHARES if noise is not None else (TINY, *SHARES):
        step = inward * np.maximum(share * lengths, FEWEST_ULPS * DOUBLE * np.abs(point))
        curves = problem.evaluate(np.clip(point + np.arange(7)[:, None] * step, problem.lower, problem.upper))
        if (changed := np.ptp(curves, axis=0) > 0).sum() >= 0.25 * len(changed):  # fewer may be a jump or a kink
            errors = np.linalg.norm(np.diff(curves, 5, axis=0), axis=0) / np.sqrt(2 * 252)  # 252 is 10 choose 5
            errors = np.minimum(errors, np.sort(errors[changed])[3 * changed.sum() // 4])
            if noise is None:
                shows = np.linalg.norm(errors) > 0.01 * np.linalg.norm(curves[1] - curves[0])
            else:
                shows = np.linalg.norm(problem.data.weigh(errors[None].copy(), 0)) > 30.0 * noise
            small = errors.max() < 0.03 * np.ptp(curves[0])
            return float(3.0 * np.linalg.norm(errors) / np.linalg.norm(curves[0])) if shows and small else 0.0
    return 0.0
