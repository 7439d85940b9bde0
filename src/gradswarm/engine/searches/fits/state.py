"""What a fitting search is given, and what it remembers. d counts parameters and m the residuals of one data set."""

from typing import NamedTuple

import numpy as np

from gradswarm.engine.descents.gauss_newton import state as descent
from gradswarm.engine.numerics.compiled import Flags, Floats, Integers, Records, record_type
from gradswarm.engine.numerics.random import Stream

SETTINGS = descent.extended(
    descent.SETTINGS,
    seeded=np.bool_,  # the first start is the seed itself
    trusted=np.bool_,  # and where it ends wins ties, because the user chose it
    endless=np.bool_,  # only a target or a limit ends the run
    patience=np.float64,  # scales the search spent without improvement before stopping
    begun=np.int64,  # data sets that have been given a lane
    finished=np.int64,
)
AXIS = record_type(
    spacing=np.float64,  # between the closest samples
    span=np.float64,
    reach=np.float64,  # the largest magnitude
)
GRID = record_type(
    step=np.float64,
    halvings=np.int64,  # a coarse, quick grid has cells of step * 2**halvings
    backward=np.float64,  # the chance that a frequency is negative, which only complex data can tell
)
DATA_SET = descent.extended(
    descent.SCALES,
    height=np.float64,  # the range of the data
    lanes=np.int64,  # at work on it
    grade=np.int64,  # of its best fit, or -1
    done=np.bool_,
    confirmed=np.bool_,  # it is done on evidence, and not merely for lack of progress
    best=np.float64,
    blur=np.float64,  # costs this close to the best are the same
    doubt=np.float64,  # multiplies the evidence needed to stop
    astray=np.bool_,  # a parameter of the best fit may have run off towards infinity
    starts=np.int64,
    agreed=np.int64,
    checks=np.int64,  # hops from the best that found nothing better
    mirrored=np.int64,  # parameters of the best whose other sign has been tried
    descents=np.int64,
    found_at=np.int64,  # descents when the best last improved by much
    outcome=np.int64,  # these four are those of the lane that found the best
    hindered=np.bool_,
    noise=np.float64,
    signal=np.float64,
)
MINIMUM = record_type(cost=np.float64, roughness=np.float64, hits=np.int64)
LANE = descent.extended(
    descent.LANE,
    data_set=np.int64,
    # The start: a first descent, then hops from the lowest minimum so far, which is its home.
    home_cost=np.float64,
    failures=np.int64,
    seeded=np.bool_,
    tones_known=np.bool_,
    idle=np.int64,  # a parameter that has no slope at home, as at the edge of a step; or -1
    mirror=np.int64,  # the parameter whose other sign this hop tries, or -1
    bump_start=np.int64,  # the run of neighbouring samples that home fits worst, as places in `Clues.order`
    bump_width=np.int64,
    # The screening of draws.
    focused=np.bool_,  # the draw under way tries to put a feature on that run
    sparing=np.bool_,  # its request leaves out what is steady
    draws_left=np.int64,
    draws_made=np.int64,
)
TONES = 4  # peaks of the spectrum that a lane remembers


class Samples(NamedTuple):
    """Where the samples lie. There is a row for each data set, or one for them all."""

    predictors: Floats  # (rows, k, m)
    axes: Records  # (rows, k)
    order: Integers  # (rows, m) puts neighbours together
    cells: Integers  # (rows, m) where each sample lies on an even grid along the first predictor
    grid: Records  # (rows,)
    turns: Floats  # (2, cells / 2) the cosines and sines that a Fourier transform of that grid needs
    wave: Floats  # (2, cells) room for that transform
    sums: Floats  # (m + 1,) room for running sums


class Clues(NamedTuple):
    """What is known before the search. Without predictors or data, draws rely on the seeds and bounds alone."""

    lower: Floats  # (d,)
    upper: Floats
    linear: Flags  # (d,) the residuals are linear in all of these together
    seeds: Floats  # (sets, d)
    seed_lengths: Floats  # (sets, d)
    signals: Floats  # (sets, m) the weighted data about their middle
    hints: Floats  # (sets, any, d) values worth drawing, likeliest first; NaN for a parameter that has none
    quick: Floats  # (3, d) calls were found to run on below the first, above the second, or nearer 0 than the third
    samples: Samples


class Minima(NamedTuple):
    """A few for each data set, in no order. A row that is not in use has an infinite cost."""

    records: Records  # (sets, rows)
    points: Floats  # (sets, rows, d)
    lengths: Floats  # (sets, rows, d)
    factors: Floats  # (sets, d + 1, d + 1) of the polished fit


class Homes(NamedTuple):
    """By lane: where hops leave from, and the draws under way."""

    points: Floats  # (lanes, d)
    lengths: Floats  # (lanes, d)
    residuals: Floats  # (lanes, m)
    tones: Floats  # (lanes, TONES) the strongest frequencies in those residuals
    moving: Flags  # (lanes, d) the parameters that this hop redraws
    drawn_lengths: Floats  # (lanes, d) of the draw being evaluated
    kinds: Integers  # (lanes, 2, d) the kind of each value in that draw, and in the best draw so far
    checksums: Floats  # (lanes, d + 1) of a draw's columns and residuals
    steady: Flags  # (lanes, d) the columns that this hop's draws do not change
    credit: Floats  # (d, kinds) how well each kind of value has served each parameter
    decades: Floats  # (d,) values whose order of magnitude has served, or 0


class FitState(NamedTuple):
    settings: Records  # (1,)
    data_sets: Records  # (sets,)
    lanes: Records  # (lanes,)
    minima: Minima
    descents: descent.Descents
    homes: Homes
    track_record: Floats  # (grades, 2) fits that were searched beyond, and those of them that were beaten
    stream: Stream
