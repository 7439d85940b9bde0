"""The fitting search, as the engine sees it."""

from typing import NamedTuple

import numpy as np

from gradswarm.engine.descents.gauss_newton.state import new_descents
from gradswarm.engine.numerics.compiled import Records, bind
from gradswarm.engine.numerics.random import new_stream
from gradswarm.engine.protocol.requests import DOUBLE, Findings, new_requests
from gradswarm.engine.searches.fits.draws import BOX, KINDS
from gradswarm.engine.searches.fits.minima import GRADES
from gradswarm.engine.searches.fits.starts import CREW, advance
from gradswarm.engine.searches.fits.state import LANE, MINIMUM, SETTINGS, TONES, Clues, FitState, Homes, Minima

LANE_NUMBERS = 2**16  # the Jacobians of all lanes hold about this many, so that a tick stays in the processor's cache
MOST_LANES = 256
ROWS_FOR_ONE = 24
ROWS_FOR_MANY = 3  # minima kept for each data set


class Plan(NamedTuple):
    """See `state.SETTINGS`."""

    precision: float = DOUBLE
    polish: bool = False
    central: bool = False
    seeded: bool = True
    trusted: bool = False
    thrifty: bool = True
    endless: bool = False
    patience: float = 1.0
    iterations: int = 100
    tolerance: float = 1e-6


class FitSearch:
    """Fits one model to each of `data_sets`. Lane i is at work on data set `owners[i]`."""

    def __init__(self, clues: Clues, data_sets: Records, plan: Plan, rng: np.random.Generator) -> None:
        (sets, m) = clues.signals.shape
        d = len(clues.linear)
        crew = (
            1 if plan.polish else 2 if clues.linear.all() else CREW
        )  # a linear fit starts from the seed, and from zero
        lanes = min(sets * crew, MOST_LANES, max(LANE_NUMBERS // (m * (d + 1)), crew if m * d < 2**20 else 1))
        rows = 1 if plan.polish else ROWS_FOR_ONE if sets == 1 else ROWS_FOR_MANY
        settings = np.zeros(1, SETTINGS)
        settings[list(plan._fields)] = tuple(plan)
        settings["linear"] = clues.linear.sum()
        points, lengths = np.zeros((2, sets, rows, d))
        minima = Minima(np.zeros((sets, rows), MINIMUM), points, lengths, np.zeros((sets, d + 1, d + 1)))
        minima.records["cost"] = np.inf
        self.options = np.flatnonzero(clues.linear).tolist()  # a saved state only fits the same linear parameters
        self.requests = new_requests(lanes, 1, d, m)
        descents, scratch = new_descents(lanes, m, clues.lower, clues.upper, clues.linear)
        self.state = FitState(
            settings,
            data_sets,
            np.zeros(lanes, LANE),
            minima,
            descents,
            Homes(
                points=np.zeros((lanes, d)),
                lengths=np.ones((lanes, d)),
                residuals=np.zeros((lanes, m)),
                tones=np.zeros((lanes, TONES)),
                moving=np.zeros((lanes, d), bool),
                drawn_lengths=np.ones((lanes, d)),
                kinds=np.zeros((lanes, 2, d), np.int64),
                checksums=np.zeros((lanes, d + 1)),
                steady=np.zeros((lanes, d), bool),
                credit=0.5 + 3.0 * np.outer(np.isfinite(clues.upper - clues.lower), np.arange(KINDS) == BOX),
                decades=np.zeros(d),
            ),
            np.zeros((GRADES, 2)),
            new_stream(rng),
        )
        self.owners = self.state.lanes["data_set"]
        self.advance = bind(advance, clues, self.state, self.requests, scratch)

    def findings(self) -> Findings:
        """Those of the first data set."""
        records = self.state.minima.records[0]
        data = self.state.data_sets[0]
        rows = np.argsort(records["cost"], kind="stable")[: np.isfinite(records["cost"]).sum()]
        points = self.state.minima.points[0, rows]
        return Findings(
            points, records["cost"][rows], records["hits"][rows], data["starts"], data["descents"], data["agreed"]
        )
