"""The stage of `minimize` that fills in `hess_inv`."""

import numpy as np

from gradswarm.driver.run import Run
from gradswarm.engine.core import Engine
from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.ledger import new_ledger
from gradswarm.engine.protocol.space import Space, full_length, make_space
from gradswarm.engine.searches.hessian import HessianSearch, most_evaluations
from gradswarm.problem.evaluator import Evaluator

MOST_VARIABLES = 500  # the cost grows as their square


def evaluations_to_keep(variables: int, constrained: bool, max_evals: int) -> int:
    if constrained:
        raise ValueError("hess_inv=True takes bounds but no constraints: build them into the variables instead")
    if variables > MOST_VARIABLES:
        raise ValueError(f"hess_inv=True takes at most {MOST_VARIABLES} variables, and there are {variables:,}")
    return min(most_evaluations(variables), max_evals // 2)


def measure_inverse(run: Run, evaluator: Evaluator, searched: Space, x: Floats, noise: float) -> Floats:
    (lower, upper), integer = full_length(searched)
    scale = x.copy()
    scale[searched.free] = np.where(searched.logarithmic, x[searched.free], searched.scale)
    space = make_space(x, lower, upper, integer, scale)
    search = HessianSearch(space, noise)
    run.drive(Engine(search, space, new_ledger(x, run.left), evaluator.gradients), evaluator, watched=False)
    inverse = np.full((len(x), len(x)), np.nan)
    inverse[np.ix_(space.free, space.free)] = search.inverse * np.outer(space.scale, space.scale)
    return inverse
