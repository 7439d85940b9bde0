"""What a result keeps of its fits, and the errors that follow from them."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri, stdtrit

from gradswarm.driver.controls import NO_LIMIT, Controls
from gradswarm.driver.run import Run
from gradswarm.engine.numerics.compiled import Flags, Floats, Integers
from gradswarm.fitting.refine.uncertainty import Spread
from gradswarm.fitting.sets.batches import Batches
from gradswarm.fitting.sets.fits import Fits
from gradswarm.fitting.stages import Problem, Seeds
from gradswarm.problem.models.calls import hushed


@dataclass(frozen=True)
class Estimates:
    """Arrays have a row for each data set. Groups that share parameters have one cost and one scatter for all."""

    problem: Problem  # any of them, for the names and the bounds
    fits: Fits
    sizes: Integers  # samples
    absolute: bool  # the errors in the data are known, and not to be scaled to the scatter
    shared: Flags  # (n,)
    rivals: tuple[Seeds, ...] = ()  # with other shared values

    @staticmethod
    def of(
        problem: Problem, fits: Fits, sizes: Any, absolute: bool, shared: Any = False, rivals: Any = ()
    ) -> "Estimates":
        """Without the run and the workers, which cannot be pickled, and the user's generator."""
        kept = [
            replace(each.where(workers=1), run=None, rng=np.random.default_rng(0))  # type: ignore[arg-type]
            for each in fits.batches.problems or [problem]
        ]
        fits = replace(fits, batches=replace(fits.batches, problems=tuple(kept)))
        return Estimates(kept[0], fits, sizes, absolute, np.broadcast_to(shared, len(problem.lower)), tuple(rivals))

    @property
    def names(self) -> tuple[str, ...]:
        return self.problem.names

    @functools.cached_property
    def costs(self) -> Floats:
        return self._pooled(self.fits.costs)

    @functools.cached_property
    def freedom(self) -> Integers:
        return self._pooled(self.sizes - (self.problem.free & ~self.shared).sum()) - self.shared.sum()

    def _pooled(self, array: Any) -> Any:
        return np.full_like(array, array.sum()) if self.shared.any() else array

    @functools.cached_property
    @np.errstate(all="ignore")
    def variances(self) -> Floats:
        """Of the weighted residuals."""
        return np.ones(len(self.costs)) if self.absolute else 2.0 * self.costs / self.freedom.clip(min=0)

    @functools.cached_property
    def spread(self) -> Spread:
        return self.fits.spread.scaled(np.where(np.isnan(self.fits.spread.roots[:, 0, 0]), 1.0, self.variances))

    @functools.cached_property
    def errors(self) -> Floats:
        return self.spread.errors()

    @functools.cached_property
    def at_bounds(self) -> Flags:
        points = self.fits.best.points
        return self.problem.free & ((points <= self.problem.lower) | (points >= self.problem.upper))

    def chosen(self, names: Sequence[str] | None) -> Flags:
        return self.problem.named(self.names if names is None else names, "names")

    def quantiles(self, confidence: float) -> Floats:
        """The standard errors that an interval reaches to each side."""
        if not 0 < confidence < 1:
            raise ValueError(f"confidence is {confidence!r}: give a probability, such as 0.95")
        tail = 0.5 + confidence / 2
        return np.full(len(self.costs), ndtri(tail)) if self.absolute else stdtrit(self.freedom, tail)

    @contextlib.contextmanager
    def reopened(self) -> Iterator[Batches]:
        """The problems, in a run with no limits."""
        with Run(Controls(progress=False), NO_LIMIT, repr) as run, hushed(), run.optional():
            yield self.fits.batches.where(run=run, rng=np.random.default_rng(0))
        if run.cause is not None:
            raise KeyboardInterrupt
