"""A start for a fit with a robust loss."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import median_filter

from gradswarm.engine.searches.fits.search import Plan
from gradswarm.fitting.stages import Problem, Seeds, best_of, polish, search


def robust_seed(problem: Problem, seeds: Seeds, plan: Plan) -> Seeds:
    """A robust loss hides the linear parameters. So plain fits come first, with and without what look like outliers."""
    data = problem.data
    found = [seeds]
    variants = [data]
    if len(data.predictors) == 1 and data.whitener is None and problem.loss is not None:
        order = np.broadcast_to(data.places.order, data.values.shape)
        trend = np.empty_like(data.values)
        smooth = median_filter(np.take_along_axis(data.values, order, axis=1), (1, 7), mode="mirror")
        np.put_along_axis(trend, order, smooth, axis=1)
        jumps = np.abs(data.residuals(trend))
        usual = jumps <= np.maximum(problem.loss.scale, 5.0 * np.median(jumps, axis=1, keepdims=True))
        weights = np.where(usual, 1.0, 1e-6) * (1.0 if data.weights is None else data.weights)
        variants.append(replace(data, weights=weights))
    for variant in variants:
        plain = replace(problem, data=variant, loss=None)
        with problem.run.keeping(2 * problem.run.left // 3):
            found.append(best_of(search(plain, seeds, plan), plain))
    repeated = problem.sets(np.tile(np.arange(len(data.values)), len(found)))
    stage = polish(repeated, Seeds.joined(*found), iterations=30)
    costs = stage.data_sets["best"].reshape(len(found), -1)
    first_best = np.argmax(costs <= costs.min(axis=0) * (1 + 1e-6), axis=0)
    return stage.leaders().take(first_best * costs.shape[1] + np.arange(costs.shape[1]))
