"""The search for parameters that groups share.

With the shared values of a start, the own parameters of a jury of groups are searched for, and then all descend
together. Once two starts agree, the other groups follow.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Flags, Floats, Integers
from gradswarm.fitting.refine.checks import ALONE, CONSTANT, PLATEAU, VALLEY
from gradswarm.fitting.refine.uncertainty import plausible_rise
from gradswarm.fitting.sets.fits import Fits, Solver
from gradswarm.fitting.sets.starts import Start, starts_for
from gradswarm.fitting.sets.together import descend_together, spread_together
from gradswarm.fitting.stages import GRACE_SECONDS, Seeds
from gradswarm.fitting.survey.shortcuts import surveyed

JURY = 24  # groups: a third are those that vary most, and the rest are drawn
MOST_PASSES = 6  # searches of the groups' own parameters, as the shared ones move
MOST_RIVALS = 2
NEAR = 0.1  # lengths, within which other shared values would send no group to another minimum
SAME_COST = 0.02  # variances
TOLERANCE = 1e-12


class End(NamedTuple):
    """Where a start has led some groups."""

    fits: Fits
    start: Start  # moved along with them
    settled: bool = False

    @property
    def cost(self) -> float:
        return float(np.nan_to_num(self.fits.costs.sum(), nan=np.inf, posinf=np.inf))


class Verdict(NamedTuple):
    """On a fit to groups."""

    fits: Fits
    ended: bool  # within the limits
    starts: int
    agreed: int
    flaw: str = ""  # of the whole, and not of any one group
    rivals: tuple[Fits, ...] = ()


class SharedSearch:
    """`sizes` are the groups' numbers of samples. `tell` is given each better fit of them all."""

    def __init__(self, solver: Solver, shared: Flags, sizes: Integers, tell: Callable[[Fits], None]) -> None:
        self._tell = tell
        self._solver = solver
        self._shared = shared
        self._sizes = sizes
        self._problem = solver.batches.problems[0]
        self._everyone = np.arange(len(sizes))
        self._best: End | None = None  # for every group, kept up so that the run may stop at any step
        self._starts = self._agreed = 0
        self._scales = np.zeros(len(sizes), self._problem.data.scales.dtype)
        for places, problem in solver.batches.parts(self._everyone):
            self._scales[places] = problem.data.scales

    def verdict(self) -> Verdict:
        run = self._solver.run
        verdict = None
        with run.optional():
            verdict = self._search()
        if verdict is None:
            fits = Fits.joined([], len(self._sizes), len(self._shared)) if self._best is None else self._best.fits
            verdict = Verdict(fits, False, self._starts, self._agreed)
            run.extend(0.1, GRACE_SECONDS)
        if np.isfinite(verdict.fits.costs).all():
            with run.optional():
                verdict.fits.spread = spread_together(verdict.fits.batches, verdict.fits.best, self._shared)
        return verdict

    def _search(self) -> Verdict:
        ranked = np.argsort(-self._scales["spread"], kind="stable")
        jury = np.concatenate([ranked[: JURY // 3], self._problem.rng.permutation(ranked[JURY // 3 :])])[:JURY]
        seated = np.sort(jury)
        example = surveyed(next(self._solver.batches.parts(jury[:1]))[1], self._solver.wishes.broadcast)
        self._solver = replace(self._solver, batches=self._solver.batches.where(quick=example.quick))
        needed = 1 if example.linear[example.free].all() else 2
        ends: list[End] = []
        reached = []  # the lowest cost of each start
        for starts in starts_for(self._solver, example, self._shared, jury, self._sizes):
            for start in starts:
                ends.append(
                    next((end for end in ends if self._near(end.start, start)), None) or self._end(seated, start)
                )
            reached.append(min(end.cost for end in ends[-len(starts) :]))
            least = min(reached)
            self._starts = len(reached)
            self._agreed = int(np.sum(np.array(reached) - least <= SAME_COST * self._variance(seated, least)))
            if self._agreed >= needed or (least == np.inf and len(reached) >= 2):
                break
        ends = self._plausible(seated, ends)
        if len(seated) < len(self._everyone):
            ends = self._plausible(self._everyone, [self._end(self._everyone, end.start) for end in ends])
        (best, *rivals) = ends
        flaw = "" if best.cost == np.inf else ALONE if self._agreed < needed else "" if best.settled else VALLEY
        return Verdict(best.fits, True, self._starts, self._agreed, flaw, tuple(end.fits for end in rivals))

    def _near(self, one: Start, other: Start) -> bool:
        lengths = np.where(one.linear, np.abs(one.point), one.lengths)
        return bool((np.abs(one.point - other.point) <= NEAR * lengths)[self._shared].all())

    def _freedom(self, sets: Integers) -> int:
        own = (self._problem.free & ~self._shared).sum()
        return max(int(self._sizes[sets].sum() - own * len(sets) - self._shared.sum()), 1)

    def _variance(self, sets: Integers, cost: float) -> float:
        """Of a residual. It is at least what rounding makes it."""
        rounding = np.sum((self._problem.model.precision**0.6 * self._scales["size"][sets]) ** 2)
        return 2.0 * cost / self._freedom(sets) + float(rounding)

    def _plausible(self, sets: Integers, ends: list[End]) -> list[End]:
        """The best, and those that an F test cannot rule out beside it. Equal costs mean equal curves."""
        (best, *others) = sorted(ends, key=lambda end: end.cost)
        kept = [best]
        for end in others:
            distinct = end.cost - kept[-1].cost > 1e-3 * self._variance(sets, best.cost)
            plausible = end.cost < best.cost * (1.0 + plausible_rise(self._freedom(sets)))
            if distinct and plausible and not any(self._near(each.start, end.start) for each in kept):
                kept.append(end)
        return kept[: 1 + MOST_RIVALS]

    def _end(self, sets: Integers, start: Start) -> End:
        for end in self._steps(sets, start):
            if len(sets) == len(self._everyone) and (self._best is None or end.cost <= self._best.cost):
                self._best = end
                self._tell(end.fits)
        return end

    def _steps(self, sets: Integers, start: Start) -> Iterator[End]:
        """Alternates searches of the groups' own parameters with descents of all."""
        fits = self._searched(sets, start)
        for _ in range(MOST_PASSES):
            yield End(fits, start)
            if not np.isfinite(fits.costs).all():
                self._solver.run.spend(1)  # raises if a limit is the cause
                return
            seeds = Seeds(fits.best.points[None], fits.best.lengths[None])
            pinned = np.zeros(seeds.points.shape, bool)
            descents = descend_together(
                fits.batches, np.arange(len(sets))[None], seeds, self._shared, pinned, TOLERANCE
            )
            fits = replace(fits, best=descents.seeds.take(0), costs=descents.costs[0])
            end = End(fits, start._replace(point=fits.best.points[0]), bool(descents.settled[0]))
            yield end
            shapes = any((each.free & ~self._shared & ~each.linear).any() for each in fits.batches.problems)
            if not shapes or self._near(start, end.start):
                return
            start = end.start
            again = self._searched(sets, start)
            self._solver.run.spend(1)
            gains: Floats = (fits.costs - again.costs) / self._variance(sets, end.cost)
            fits = replace(
                fits, others=again.others, messages=np.where(gains > -SAME_COST, again.messages, fits.messages)
            )
            if not (better := gains > SAME_COST).any():
                yield end._replace(fits=fits)
                return
            fits.best = fits.best.put(better, again.best.take(better))
            fits.costs = np.where(better, again.costs, fits.costs)

    def _searched(self, sets: Integers, start: Start) -> Fits:
        fits = self._solver.fits(sets, self._shared, start.point)
        fits.messages[np.isin(fits.messages, [CONSTANT, PLATEAU])] = ""  # of one group, these say nothing of the whole
        fits.best.lengths[:, self._shared] = start.lengths[self._shared]
        linear = start.linear & (self._problem.shifted is None)
        problems = tuple(replace(each, linear=each.linear | linear) for each in fits.batches.problems)
        return replace(fits, batches=replace(fits.batches, problems=problems))
