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
        order = np.argsort(data.predictors[0])
        trend = data.values.copy()
        trend[0, order] = median_filter(data.values[0, order], 7, mode="mirror")
        jumps = np.abs(data.residuals(trend))
        usual = jumps <= max(problem.loss.scale, 5.0 * float(np.median(jumps)))
        weights = np.where(usual, 1.0, 1e-6) * (1.0 if data.weights is None else data.weights)
        variants.append(replace(data, weights=weights))
    for variant in variants:
        plain = replace(problem, data=variant, loss=None)
        with problem.run.keeping(2 * problem.run.left // 3):
            found.append(best_of(search(plain, seeds, plan), plain))
    stage = polish(problem, Seeds(*map(np.vstack, zip(*found, strict=True))), iterations=30)
    costs = stage.data_sets["best"]
    return stage.leaders().take([np.argmax(costs <= costs.min() * (1 + 1e-6))])
