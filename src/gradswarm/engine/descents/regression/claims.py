"""What a walk tells the ledger: the noise, the error of the best value and, if values are random, its place."""

import math

import numpy as np

from gradswarm.engine.descents.regression.evidence import true_noise
from gradswarm.engine.descents.regression.model import locate, predict, variance_at
from gradswarm.engine.descents.regression.state import Fit, Samples, Walk
from gradswarm.engine.numerics.compiled import Floats, bind, entry
from gradswarm.engine.protocol.ledger import Ledger, best_point, estimate
from gradswarm.engine.protocol.space import Space

LOWEST = 1.4  # the error of the lowest value seen, over that of any one value, where no model can say more
LEAST = 0.9  # and where one can, since it may have fitted that value's luck
MOST = 6.0  # and the most, over that of any one value as last measured, which is itself rough
NEAR = 4.0  # the squared distance in z within which a model can
SURE = 2.8  # of the model's standard errors, for an interval of 95%; they have heavy tails
STEP_SHARE = 0.245  # twice this holds about 95% of the errors of rounding to a step, which crowd its upper edge
RISES = 6  # the lowest values that must lie on a lattice, for rounding to be the only error

_estimate = entry(estimate)


@entry
def _foretell(fit: Fit, walk: Walk, point: Floats) -> float:
    """Returns the standard error of the model at the point, and leaves its value there in the fit's values."""
    if locate(fit, walk, point) > NEAR:
        return math.inf
    predict(fit, walk, fit.vectors[1])
    return walk.records[0]["scale"] * math.sqrt(variance_at(fit, fit.vectors[1]))


def _lattice(rises: Floats, rounding: float) -> float:
    """The step of which the lowest rises above the best value are all multiples, or 0."""
    gaps = np.diff(np.sort(rises), prepend=0.0)
    gaps = gaps[gaps > rounding][:RISES]
    multiples = gaps / gaps.min(initial=math.inf)
    return float(gaps.min()) if len(gaps) > 1 and abs(multiples - multiples.round()).max() < 1e-3 else 0.0


class Claims:
    def __init__(self, fit: Fit, walk: Walk, samples: Samples, ledger: Ledger, space: Space, index: int) -> None:
        self._fit = fit
        self._walk = walk
        self._samples = samples
        self._ledger = ledger
        self._space = space
        self._index = index
        self._record = walk.records[0]
        self._sampling = samples.records[0]
        self._account = ledger.account[0]
        self._point = np.zeros(len(walk.centre))
        self._foretell = bind(_foretell, fit, walk, self._point)
        self._estimate = bind(_estimate, ledger, space, walk.centre, walk.levels)

    def make(self, fitted: bool) -> None:
        """`fitted` says that the fit is this walk's, in its present frame."""
        noise = true_noise(self._record) if self._samples.noise[0] else 0.0
        if self._sampling["random"]:
            self._offer_centre(noise)
        elif not self._is_at_best():
            return
        elif self._sampling["grainy"]:
            self._size_grain(noise, fitted)
        else:
            self._size_steps(noise)

    def _offer_centre(self, noise: float) -> None:
        """A random function's best point is the centre with the best estimate, and not the luckiest draw."""
        account = self._account
        error = self._record["error"]
        lower = self._walk.levels[0] + 2.0 * (error - account["error"]) < account["best"]
        if lower or self._sampling["leader"] == self._index:
            self._sampling["leader"] = self._index
            account["noise"] = noise
            account["error"] = error
            self._estimate()

    def _is_at_best(self) -> bool:
        """A walk far away may take its model's misfit for noise. Only one that leads is taken at its word."""
        account = self._account
        leads = account["best"] < self._sampling["best"]
        self._sampling["best"] = account["best"]
        noise = self._record["noise"] if leads else account["noise"]
        return bool(abs(self._walk.levels[0] - account["best"]) < 4.0 * noise)

    def _size_grain(self, modelled: float, fitted: bool) -> None:
        """The best value is a lucky one, and the model tells by how much. It overrates a solver's error at first."""
        account = self._account
        best = account["best"]
        grown = abs(best) > 2.0 * abs(self._ledger.history[0, 1])  # and its error may have, since it was measured
        account["noise"] = modelled if grown else min(modelled, self._sampling["local"])
        self._point[:] = best_point(self._ledger, self._space)
        doubt = self._foretell() if fitted and modelled else math.inf
        if doubt < math.inf:
            account["error"] = max(0.5 * (abs(self._fit.values[0] - best) + SURE * doubt), LEAST * modelled)
        elif self._sampling["judged"] != best:
            account["error"] = LOWEST * modelled
        if not grown:  # a model that overlooks ripples is less sure of the value than it need be
            account["error"] = min(account["error"], MOST * self._sampling["local"])
        self._sampling["judged"] = best

    def _size_steps(self, modelled: float) -> None:
        """A model sees little of steps from the lowest one, and may take one smooth piece for the whole function."""
        account = self._account
        measured = self._sampling["local"]
        rises = self._samples.outputs[: self._sampling["stored"], 0] - account["best"]
        rounding = 1e-6 * measured + 1e-13 * abs(account["best"])
        if step := _lattice(rises[rises > rounding], rounding):
            account["noise"] = step / math.sqrt(12.0)
            account["error"] = STEP_SHARE * step
        else:
            level = self._samples.points[: len(rises)][abs(rises) <= rounding]
            flat = (level != level[:1]).any()
            stair = rises[rises > rounding].min(initial=math.inf) / math.sqrt(12.0) if flat else math.inf
            account["noise"] = max(min(modelled, 2.0 * measured), min(stair, measured))
            account["error"] = LOWEST * account["noise"]
