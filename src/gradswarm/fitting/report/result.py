"""The report of one fit."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Flags, Floats
from gradswarm.fitting.report.derived import of_points, propagate
from gradswarm.fitting.report.estimates import Estimates
from gradswarm.fitting.report.plain import plain
from gradswarm.fitting.report.plot.figure import Looks, plot_fit
from gradswarm.fitting.report.quoted import derived_of, limits_by_name
from gradswarm.fitting.report.text import describe
from gradswarm.fitting.samples import numbers, read_x
from gradswarm.fitting.stacks import Observations
from gradswarm.problem.models.model import Model

if TYPE_CHECKING:
    from matplotlib.figure import Figure

REPORTED = (
    *("params", "errors", "derived", "fixed", "undetermined", "at_bounds", "correlations"),
    *("chi_square", "dof", "reduced_chi_square", "r_square", "aic", "aicc", "bic", "likelihood"),
    *("rivals", "success", "message", "nfev", "starts", "agreed"),
)


class Rival(NamedTuple):
    """Another fit that the data cannot rule out."""

    params: dict[str, Any]
    chi_square: float
    alias: bool  # it differs from the best fit only between the samples
    equivalent: bool = False  # it draws the very same curve, as when two rates change places


@dataclass(frozen=True, repr=False, eq=False)
class FitResult:
    """Print it for the report, call it with x for the curve, or `plot` it."""

    model: Callable[..., Any]
    data: Observations
    likelihood: str
    absolute_sigma: bool
    residuals: Any  # (model - y) / sigma
    chi_square: float  # the sum of squared `residuals`, or twice the robust cost
    r_square: float  # the share of a constant's chi-square that the fit removes
    rivals: list[Rival]
    success: bool
    message: str
    nfev: int
    starts: int  # independent ones
    agreed: int  # starts that reached this chi-square
    _model: Model = field(compare=False)  # of the parameters alone, with no errors in x
    _estimates: Estimates = field(compare=False)
    _row: int = 0  # among those

    @property
    def names(self) -> tuple[str, ...]:
        return self._estimates.names

    @property
    def groups(self) -> Mapping[Any, "FitResult"]:
        """The fit of each group, by its label."""
        return {}

    @property
    def shared(self) -> tuple[str, ...]:
        return ()

    def _listed(self, table: Any) -> Any:
        """From a value for each data set and parameter, those for `names`."""
        return table[self._row, : len(self.names)]

    def _named(self, table: Any) -> dict[str, Any]:
        return dict(zip(self.names, self._listed(table).tolist(), strict=True))

    def _names_where(self, table: Flags) -> tuple[str, ...]:
        flags = self._listed(np.broadcast_to(table, self._estimates.fits.best.points.shape))
        return tuple(name for name, flag in zip(self.names, flags, strict=True) if flag)

    @functools.cached_property
    def popt(self) -> Floats:
        """In the order of `names`."""
        return np.array(self._listed(self._estimates.fits.best.points))

    @functools.cached_property
    def pcov(self) -> Floats:
        """Zero for a fixed parameter, and infinite for an undetermined one."""
        return self._estimates.spread.take([self._row]).covariances()[0, : len(self.names), : len(self.names)]

    @property
    def params(self) -> dict[str, Any]:
        return self._named(self._estimates.fits.best.points)

    @property
    def errors(self) -> dict[str, Any]:
        """Standard errors."""
        return self._named(self._estimates.errors)

    @functools.cached_property
    def derived(self) -> dict[str, Any]:
        """The value and standard error of what a ready model derives from its parameters, such as a peak's area."""
        return derived_of(self._estimates, self._row)

    @property
    def fixed(self) -> tuple[str, ...]:
        return self._names_where(~self._estimates.problem.free)

    @property
    def undetermined(self) -> tuple[str, ...]:
        """They can change, alone or together, without changing the curve at the samples."""
        return self._names_where(self._estimates.spread.undetermined)

    @property
    def at_bounds(self) -> tuple[str, ...]:
        return self._names_where(self._estimates.at_bounds)

    @property
    def correlations(self) -> Floats:
        """NaN for a parameter that is fixed or undetermined."""
        errors = np.sqrt(self.pcov.diagonal())
        with np.errstate(all="ignore"):
            return np.clip(self.pcov / errors / errors[:, None], -1.0, 1.0)

    @property
    def dof(self) -> int:
        return self._samples - self._varied

    @property
    def _samples(self) -> int:
        return int(self._estimates.sizes[self._row])

    @property
    def _varied(self) -> int:
        """A group does not count the parameters that it shares."""
        return int((self._estimates.problem.free & ~self._estimates.shared).sum())

    @property
    def reduced_chi_square(self) -> float:
        return self.chi_square / self.dof if self.dof > 0 else math.nan

    @property
    def aic(self) -> float:
        """Akaike's information criterion. Only its differences between models of the same data have meaning."""
        return self._deviance() + 2.0 * self._varied

    @property
    def aicc(self) -> float:
        """With the correction for few samples (Hurvich and Tsai, 1989). A scatter that is estimated counts in it."""
        count = self._varied + (not self.absolute_sigma)
        spare = self._samples - count - 1
        return self.aic + 2.0 * count * (count + 1) / spare if spare > 0 else math.inf

    @property
    def bic(self) -> float:
        return self._deviance() + math.log(self._samples) * self._varied

    def _deviance(self) -> float:
        """Minus twice the log-likelihood, but for a constant."""
        if self.absolute_sigma:
            return self.chi_square
        return self._samples * math.log(self.chi_square / self._samples) if self.chi_square else -math.inf

    def __call__(self, x: Any, *, group: Any = None) -> Any:
        """The fitted curve at x."""
        fit = self._of(group)
        return fit._curve(x)(fit.popt)

    def _of(self, group: Any) -> "FitResult":
        if group is not None:
            raise ValueError(f"group is {group!r}, but this fit has no groups")
        return self

    def _curve(self, x: Any) -> Callable[[Floats], Any]:
        function: Any = self._model.function
        model = self._model.calling(replace(function.on(read_x(x)), arrangement=None), ())

        def curve(point: Floats) -> Any:
            returned = model.at(point[: len(self._estimates.names)])
            return numbers(returned.detach().cpu() if hasattr(returned, "detach") else returned, "the model's curve")

        return curve

    def band(self, x: Any, confidence: float = 0.95, *, group: Any = None) -> tuple[Any, Any]:
        """The lower and upper edge of the curve's confidence band at each x, by linear propagation."""
        fit = self._of(group)
        estimates = self._estimates
        quantile = estimates.quantiles(confidence)[fit._row]
        spread = estimates.spread.take(fit._row)
        spread = spread._replace(idle=np.zeros_like(spread.idle))
        curve, error = propagate(fit._curve(x), estimates.fits.best.points[fit._row], spread, estimates.problem)
        return curve - quantile * error, curve + quantile * error

    def derive(self, function: Callable[..., Any]) -> Any:
        """The value and standard error of a function that takes some parameters by name, or else the dict `params`."""
        estimates = self._estimates
        point = estimates.fits.best.points[self._row]
        return propagate(of_points(function, self.names), point, estimates.spread.take(self._row), estimates.problem)

    def intervals(self, confidence: float = 0.95, names: Sequence[str] | None = None) -> dict[str, Any]:
        """For each parameter, or those in `names`, the lowest and highest value that the data cannot rule out.

        The others are refitted at each value, within their bounds, from the best fit and from its rivals.
        `names` may also hold those of `derived`.
        """
        limits = limits_by_name(self._estimates, confidence, np.array([self._row]), names)
        return {name: tuple(pairs[0].tolist()) for name, pairs in limits.items()}

    def plot(
        self,
        xlabel: str = "x",
        ylabel: str = "y",
        *,
        ax: Any = None,
        xscale: str | None = None,
        yscale: str | None = None,
        components: bool = True,
        color: Any = None,
        label: str | None = None,
    ) -> "Figure":
        """The data, the curve with its 95% confidence band and its components, and the residuals. It needs matplotlib.

        Complex data get a Nyquist plot too, and an image stands beside its fit. `ax` is the axes to draw on, or a pair
        to have the residuals too. Each scale is "linear" or "log", and by default suits the data. `color` and `label`
        tell apart fits that share the axes.
        """
        return plot_fit(self, ax, Looks(xlabel, ylabel, xscale, yscale, components, color, label))

    def to_dict(self) -> dict[str, Any]:
        """The report in plain types, with None for what is not finite, ready for JSON."""
        return {name: plain(getattr(self, name)) for name in self._reported()}

    def _reported(self) -> Sequence[str]:
        return REPORTED

    def __repr__(self) -> str:
        return describe(self)
