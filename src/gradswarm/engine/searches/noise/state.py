"""What a noisy search remembers."""

from typing import NamedTuple

import numpy as np

from gradswarm.engine.descents.regression.state import Regression, new_regression
from gradswarm.engine.numerics.compiled import Records, record_type
from gradswarm.engine.searches.noise.challenge import BOUTS
from gradswarm.engine.searches.noise.contest import ContestState, new_contest
from gradswarm.engine.searches.noise.repeats import Repeats, new_repeats

MOST_LANES = 8

EXPLORING, APPROACHING, CONTESTING, ESTIMATING, CHALLENGING, SCREENING = range(6)

STAGE = record_type(
    stage=np.int64,
    regressed=np.bool_,
    lanes=np.int64,  # in use
    narrow=np.bool_,  # the next descent is to stay in the basin that the overview has chosen
    status=np.int64,  # that the run is to end with
    mark=np.float64,  # the best value when the approach was last judged
    due=np.int64,  # the count of evaluations at which it next is
    precision=np.float64,  # of the values themselves; the requests' own is then set to the noise
    level=np.float64,  # the best value when the noise was last due to be measured
    measured=np.int64,  # and the count of evaluations then
)


class NoisyState(NamedTuple):
    records: Records  # (1,)
    regression: Regression
    contest: ContestState
    bouts: Records  # (1,)
    repeats: Repeats


def new_state(lanes: int, variables: int, outputs: int) -> NoisyState:
    """`variables` is 0 if there are too many to regress on."""
    regression = new_regression(min(lanes, MOST_LANES), variables, outputs)
    return NoisyState(np.zeros(1, STAGE), regression, new_contest(variables), np.zeros(1, BOUTS), new_repeats(outputs))
