"""The paper's swarm (section 4) as a search on the engine.

A generation probes around each centre to find its Var, draws the candidates, trains them in step with one another and
keeps the best. Each candidate has a lane. The state is in the user's units, as the paper's equations are.
"""

from collections.abc import Mapping
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from gradswarm.deng_fan import equations
from gradswarm.engine.numerics.compiled import Floats, Integers, Records, record_type
from gradswarm.engine.protocol.requests import NEVER, Findings, Gradients, new_requests
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.protocol.status import Status
from gradswarm.engine.searches.deng_fan.options import read_options

FINITE = float(np.finfo(float).max)  # as `gradient_below`, asks for the gradient wherever the value is finite


class Awaiting(IntEnum):
    NOTHING = 0
    START = 1
    PROBES = 2
    CANDIDATES = 3


PROGRESS = record_type(
    awaiting=np.int64,
    seed=np.uint64,
    draws=np.int64,  # with the seed, this is all the state that the random numbers have
    generations=np.int64,
    descents=np.int64,
    centres=np.int64,  # in use: fewer than K at first, and when most results are duplicates
    steps=np.int64,  # taken so far in this generation by the candidates still in training
    calm=np.int64,  # generations running in which the best position has hardly varied
    best=np.float64,  # the lowest loss that a generation has ended on; a step can go uphill, even the centre's
    max_loss=np.float64,
    max_grad=np.float64,
)


class Points(NamedTuple):
    x: Floats  # (count, d)
    loss: Floats  # (count,)
    gradient: Floats  # (count, d) zero where it is not finite
    second: Floats  # (count,) f'' along the move that led here


class Memory(NamedTuple):
    progress: Records  # (1,)
    centres: Points  # K of them, best first
    candidates: Points  # by lane: those of the first centre, then those of the second
    ranges: Floats  # (K,)
    variances: Floats  # (K,) Var or AdaVar
    asked: Floats  # (lanes, d) the points being evaluated
    recent: Floats  # (T, d) the best position so far, after each of the last T generations, as a ring


def _new_points(count: int, start: Floats) -> Points:
    return Points(np.tile(start, (count, 1)), np.full(count, np.inf), np.zeros((count, len(start))), np.zeros(count))


def _copy_points(source: Points, rows: Integers, destination: Points) -> None:
    for old, new in zip(source, destination, strict=True):
        new[: len(rows)] = old[rows]


def _norms(vectors: Floats) -> Floats:
    """Of each row, without the overflow that squaring would bring."""
    sizes = np.abs(vectors).max(axis=1, initial=np.finfo(float).tiny)
    return sizes * np.linalg.norm(vectors / sizes[:, None], axis=1)


def _reflect(x: Floats, lower: Floats, upper: Floats) -> Floats:
    """Mirrors draws into the bounds. Range is at least 1, so clipping would put most of them on a small box's faces."""
    x = np.where(x > upper, upper - np.fmod(x - upper, 2 * (upper - lower)), x)
    x = np.where(x < lower, lower + np.fmod(lower - x, 2 * (upper - lower)), x)
    return np.where(x > upper, upper - (x - upper), x)


class DengFanSearch:
    """Follows the `Search` protocol. With `stop` false the variance stop is off.

    The method needs a gradient at every step, so it runs alike for every kind of `gradients`.
    """

    def __init__(
        self,
        space: Space,
        gradients: Gradients,
        rng: np.random.Generator,
        stop: bool,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.space = space
        self.stop = stop
        self.options = read_options(options)
        self._brood = self.options.N if self.options.swarm else 1  # candidates for each centre
        centres = self.options.K if self.options.swarm else 1
        start = space.x0[space.free]
        lanes = centres * self.options.N
        self._parent, self._index = np.divmod(np.arange(centres * self._brood), self._brood)
        self.requests = new_requests(lanes, 1, len(start))
        self.requests.lengths[:] = np.minimum(1.0, 1.0 / space.scale)  # the method takes features to be 1 unit across
        seed = rng.integers(2**64, dtype=np.uint64)
        self.state = Memory(
            progress=np.zeros(1, PROGRESS),
            centres=_new_points(centres, start),
            candidates=_new_points(centres * self._brood, start),
            ranges=np.ones(centres),
            variances=np.zeros(centres),
            asked=np.zeros((lanes, len(start))),
            recent=np.zeros((self.options.T, len(start))),
        )
        self._progress = self.state.progress[0]  # a view
        self._progress["seed"] = seed
        self._progress["best"] = np.inf

    def advance(self) -> int:
        with np.errstate(all="ignore"):  # whatever overflows is dealt with where it arises
            match self._progress["awaiting"]:
                case Awaiting.NOTHING:
                    self._ask(Awaiting.START, np.arange(1), self.state.centres.x[:1])
                case Awaiting.START:
                    self._read_candidates()
                    self._select(1)
                    self._probe()
                case Awaiting.PROBES:
                    self._read_probes()
                    self._draw_candidates()
                case Awaiting.CANDIDATES:
                    self._read_candidates()
                    if not self._train():
                        return self._end_generation()
        return Status.RUNNING

    def findings(self) -> Findings:
        """Only the best centre. The others are seldom at a minimum, and often on the slopes of the same one."""
        centres = self.state.centres
        descents = int(self._progress["descents"])
        count = int(np.isfinite(centres.loss[0]))
        margin = self.options.similar * float(self._progress["max_loss"])
        return Findings(
            centres.x[:count] / self.space.scale,
            centres.loss[:count],
            np.ones(count, np.int64),
            1,
            descents,
            margin=margin,
        )

    def _generator(self) -> np.random.Generator:
        self._progress["draws"] += 1
        return np.random.default_rng([int(self._progress["seed"]), int(self._progress["draws"])])

    def _ask(self, awaiting: Awaiting, lanes: Integers, x: Floats) -> None:
        space = self.space
        requests = self.requests
        x = np.clip(np.where(space.integer, np.round(x), x), space.user_lower, space.user_upper)
        self.state.asked[lanes] = x
        requests.points[lanes, 0] = x / space.scale
        requests.wanted[:] = 0
        requests.wanted[lanes] = 1
        requests.gradient_below[:] = NEVER if awaiting == Awaiting.PROBES else FINITE
        self._progress["awaiting"] = awaiting

    def _note_losses(self, losses: Floats) -> None:
        self._progress["max_loss"] = np.abs(losses).max(initial=self._progress["max_loss"], where=np.isfinite(losses))

    def _probe(self) -> None:
        """Eq. 18-20 for each centre, then the probes of eq. 12."""
        state = self.state
        progress = self._progress
        count = self._progress["centres"]
        loss = np.minimum(np.abs(state.centres.loss), progress["max_loss"])  # a centre may have no finite loss yet
        slopes = _norms(state.centres.gradient)
        state.ranges[:] = equations.search_range(loss, slopes, progress["max_loss"], progress["max_grad"])
        parent = np.repeat(np.arange(count), self.options.N)
        x = state.centres.x[parent]
        x += equations.probe_offsets(self._generator().random(x.shape), state.ranges[parent, None])
        self._ask(Awaiting.PROBES, np.arange(len(x)), _reflect(x, self.space.user_lower, self.space.user_upper))

    def _read_probes(self) -> None:
        """Eq. 13-16."""
        state = self.state
        count = self._progress["centres"]
        losses = self.requests.values[: count * self.options.N, 0].reshape(count, -1)
        self._note_losses(losses)
        var = np.minimum(equations.variance(losses), FINITE)
        adaptive = self.options.variance == "AdaVar"
        state.variances[:count] = equations.adaptive_variance(var, state.ranges[:count]) if adaptive else var

    def _draw_candidates(self) -> None:
        """Eq. 21. Each candidate starts as a copy of its centre, and the draw is its first move."""
        state = self.state
        count = self._progress["centres"] * self._brood
        parent = self._parent[:count]
        index = self._index[:count]
        _copy_points(state.centres, parent, state.candidates)
        self._progress["steps"] = 0
        self._progress["descents"] += count
        if not self.options.swarm:
            self._train()
            return
        lanes = np.flatnonzero(index)  # candidate 0 is the centre, whose loss and gradient are known
        x = state.candidates.x[lanes]
        radius = state.ranges[parent[lanes], None]
        if self.options.candidates == "gaussian":
            x += self._generator().standard_normal(x.shape) * equations.candidate_deviation(index[lanes, None], radius)
        else:
            x += equations.probe_offsets(self._generator().random(x.shape), radius)
        self._ask(Awaiting.CANDIDATES, lanes, _reflect(x, self.space.user_lower, self.space.user_upper))

    def _read_candidates(self) -> None:
        """Moves the candidates to the points just evaluated, and updates MaxLoss and MaxGrad."""
        candidates = self.state.candidates
        lanes = np.flatnonzero(self.requests.wanted)
        x = self.state.asked[lanes]
        loss = self.requests.values[lanes, 0]
        gradient = self.requests.jacobians[lanes, 0] / self.space.scale
        gradient[~np.isfinite(gradient) | ~np.isfinite(loss)[:, None]] = 0.0
        move = x - candidates.x[lanes]
        change = gradient - candidates.gradient[lanes]
        second = equations.second_derivative(np.vecdot(move, change), np.vecdot(move, move))
        candidates.x[lanes] = x
        candidates.loss[lanes] = loss
        candidates.gradient[lanes] = gradient
        candidates.second[lanes] = np.where(np.isfinite(second), second, 0.0)
        self._note_losses(loss)
        self._progress["max_grad"] = _norms(gradient).max(initial=self._progress["max_grad"])

    def _train(self) -> bool:
        """One step at the rate of eq. 17 for each candidate that has steps left. Returns whether any had."""
        candidates = self.state.candidates
        count = self._progress["centres"] * self._brood
        due = equations.candidate_steps(self._index[:count]) > self._progress["steps"]
        lanes = np.flatnonzero(due & np.isfinite(candidates.loss[:count]))
        gradient = candidates.gradient[lanes]
        slope = _norms(gradient)
        cur = equations.curvature(slope, candidates.second[lanes])
        rate = equations.learning_rate(slope, cur, self.state.variances[self._parent[lanes]])
        self._progress["steps"] += 1
        self._ask(Awaiting.CANDIDATES, lanes, candidates.x[lanes] - np.nan_to_num(rate)[:, None] * gradient)
        return len(lanes) > 0

    def _select(self, count: int) -> None:
        """Ranks the first `count` candidates, drops duplicates, and makes the best K the centres."""
        candidates = self.state.candidates
        similar = self.options.similar
        left = np.argsort(candidates.loss[:count], kind="stable")
        kept: list[int] = []
        while len(left) and len(kept) < len(self.state.ranges):
            best = left[0]
            left = left[1:]
            kept.append(best)
            apart = _norms(candidates.x[left] - candidates.x[best]) > similar
            unlike = candidates.loss[left] - candidates.loss[best] > similar * self._progress["max_loss"]
            left = left[(apart | unlike) & np.isfinite(candidates.loss[left])]
        _copy_points(candidates, np.array(kept), self.state.centres)
        self._progress["centres"] = len(kept)

    def _end_generation(self) -> int:
        """Selection, then the variance stop of section 4.1."""
        state = self.state
        progress = self._progress
        window = self.options.T
        self._select(progress["centres"] * self._brood)
        now = progress["generations"] % window
        improved = state.centres.loss[0] < progress["best"]
        state.recent[now] = state.centres.x[0] if improved else state.recent[now - 1]
        progress["best"] = min(progress["best"], state.centres.loss[0])
        progress["generations"] += 1
        spread = (state.recent - state.recent[now]).var(axis=0).sum()
        stuck = np.spacing(np.abs(state.recent[now]).max()) > 1.0  # so far out that rounding swallows each draw
        calm = progress["generations"] >= window and spread < self.options.tolerance and not stuck
        progress["calm"] = progress["calm"] + 1 if calm else 0
        self._probe()  # even at the end, so that the state is one from which the run can go on
        if progress["best"] == np.inf:
            return Status.NOT_FINITE if progress["generations"] >= window else Status.RUNNING
        return Status.CONVERGED if self.stop and progress["calm"] >= window else Status.RUNNING
