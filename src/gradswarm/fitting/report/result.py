"""The report of one fit."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
from scipy.special import ndtri, stdtrit

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.fitting.report.plot import plot_fit
from gradswarm.fitting.report.text import describe
from gradswarm.fitting.samples import read_x
from gradswarm.fitting.stages import Problem
from gradswarm.problem.calls import real_array
from gradswarm.problem.models.calls import Curve

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Rival(NamedTuple):
    """Another fit that the data cannot rule out."""

    params: dict[str, float]
    chi_square: float
    alias: bool  # it differs from the best fit only between the samples
    equivalent: bool = False  # it draws the very same curve, as when two rates change places


@dataclass(frozen=True, repr=False, eq=False)
class FitResult:
    """Print it for the report, call it with x for the curve, or `plot` it."""

    names: tuple[str, ...]
    popt: Floats  # in the order of `names`
    pcov: Floats  # zero for a fixed parameter, and infinite for an undetermined one
    fixed: tuple[str, ...]
    undetermined: tuple[str, ...]  # they can change, alone or together, without changing the curve at the samples
    at_bounds: tuple[str, ...]
    chi_square: float  # the sum of squared `residuals`, or twice the robust cost
    dof: int
    absolute_sigma: bool
    residuals: Floats  # (model - y) / sigma
    rivals: list[Rival]
    success: bool
    message: str
    nfev: int
    starts: int  # independent ones
    agreed: int  # starts that reached this chi-square
    _problem: Problem = field(compare=False)
    _root: Floats = field(compare=False)  # times its transpose, the covariance in the directions that are determined

    @property
    def params(self) -> dict[str, float]:
        return dict(zip(self.names, self.popt.tolist(), strict=True))

    @property
    def errors(self) -> dict[str, float]:
        """Standard errors."""
        return dict(zip(self.names, np.sqrt(self.pcov.diagonal()).tolist(), strict=True))

    @property
    def correlations(self) -> Floats:
        """NaN for a parameter that is fixed or undetermined."""
        errors = np.sqrt(self.pcov.diagonal())
        with np.errstate(all="ignore"):
            return np.clip(self.pcov / errors / errors[:, None], -1.0, 1.0)

    @property
    def reduced_chi_square(self) -> float:
        return self.chi_square / self.dof if self.dof > 0 else math.nan

    @property
    def aic(self) -> float:
        """Akaike's information criterion. Only its differences between models of the same data have meaning."""
        return self._deviance() + 2.0 * (len(self.names) - len(self.fixed))

    @property
    def bic(self) -> float:
        varied = len(self.names) - len(self.fixed)
        return self._deviance() + math.log(self.dof + varied) * varied

    def _deviance(self) -> float:
        """Minus twice the log-likelihood, but for a constant."""
        if self.absolute_sigma:
            return self.chi_square
        samples = self.dof + len(self.names) - len(self.fixed)
        return samples * math.log(self.chi_square / samples) if self.chi_square else -math.inf

    def __call__(self, x: Any) -> Floats:
        """The fitted curve at x."""
        return self._curve(x, self.popt)

    def _curve(self, x: Any, point: Floats) -> Floats:
        model = self._problem.model
        function = cast(Curve, model.function).on(read_x(x))
        return real_array(model.calling(function, ()).at(point), "the model must return").astype(float)

    def band(self, x: Any, confidence: float = 0.95) -> tuple[Floats, Floats]:
        """The lower and upper edge of the curve's confidence band at each x, by linear propagation."""
        if not 0 < confidence < 1:
            raise ValueError(f"confidence is {confidence!r}: give a probability, such as 0.95")
        curve = self(x)
        problem = self._problem
        share = max(1e-3, problem.model.precision**0.2)
        variance = np.zeros_like(curve)
        for direction in self._root.T[self._root.any(axis=0)]:
            ahead, behind = (
                np.clip(self.popt + way * direction, problem.lower, problem.upper) for way in (share, -share)
            )
            taken = np.abs(ahead - behind)[direction != 0] / np.abs(direction[direction != 0])
            variance += ((self._curve(x, ahead) - self._curve(x, behind)) / max(taken.max(), share)) ** 2
        tail = 0.5 + confidence / 2
        reach = np.sqrt(variance) * (ndtri(tail) if self.absolute_sigma else stdtrit(self.dof, tail))
        return curve - reach, curve + reach

    def plot(self, xlabel: str = "x", ylabel: str = "y") -> "Figure":
        """The data, the curve with its 95% confidence band, and the residuals. It needs matplotlib."""
        return plot_fit(self, self._problem, xlabel, ylabel)

    def to_dict(self) -> dict[str, Any]:
        """The report in plain types, with None for what is not finite, ready for JSON."""
        fields = ["params", "errors", "fixed", "undetermined", "at_bounds", "correlations", "chi_square", "dof"]
        fields += ["reduced_chi_square", "aic", "bic", "rivals", "success", "message", "nfev", "starts", "agreed"]
        return {name: _plain(getattr(self, name)) for name in fields}

    def __repr__(self) -> str:
        return describe(self)


def _plain(value: Any) -> Any:
    value = value._asdict() if isinstance(value, Rival) else value
    if isinstance(value, dict):
        return {key: _plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(part) for part in value]
    return (float(value) if math.isfinite(value) else None) if isinstance(value, float) else value
