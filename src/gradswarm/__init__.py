"""Global minimisation, curve fitting and network training with nothing to tune."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gradswarm.fitting.api.many import FitResults as FitResults
    from gradswarm.fitting.api.many import fit_many as fit_many
    from gradswarm.fitting.api.named import fit as fit
    from gradswarm.fitting.api.scipy_style import curve_fit as curve_fit
    from gradswarm.fitting.api.scipy_style import least_squares as least_squares
    from gradswarm.fitting.report.result import FitResult as FitResult
    from gradswarm.minimizing.ask_tell import Swarm as Swarm
    from gradswarm.minimizing.minimize import minimize as minimize
    from gradswarm.minimizing.result import MinimizeResult as MinimizeResult
    from gradswarm.minimizing.scipy_method import scipy_method as scipy_method

__version__ = "0.5.0"

# Each name is imported on first use, so that worker processes and `gradswarm.torch` do not wait for Numba and SciPy.
_HOMES = {
    "FitResult": "fitting.report.result",
    "FitResults": "fitting.api.many",
    "curve_fit": "fitting.api.scipy_style",
    "fit": "fitting.api.named",
    "fit_many": "fitting.api.many",
    "least_squares": "fitting.api.scipy_style",
    "MinimizeResult": "minimizing.result",
    "Swarm": "minimizing.ask_tell",
    "minimize": "minimizing.minimize",
    "scipy_method": "minimizing.scipy_method",
}
_SUBMODULES = ("models", "plots", "torch")
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*__all__, *_SUBMODULES, "__version__"})
