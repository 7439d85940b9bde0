"""Least-squares fits that need no starting guess."""

from gradswarm.fitting.many import FitResults, fit_many
from gradswarm.fitting.named import fit
from gradswarm.fitting.result import FitResult, Rival
from gradswarm.fitting.scipy_style import curve_fit, least_squares

__all__ = ["FitResult", "FitResults", "Rival", "curve_fit", "fit", "fit_many", "least_squares"]
