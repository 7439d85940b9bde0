"""Ready models, with the parameters that people quote, their physical ranges, and values derived from them.

Models add, subtract, multiply and divide, with each other, with numbers and with functions `f(x, a, b)`. A name that
then recurs is numbered in order.

>>> model = exponential() + exponential() + constant()
>>> model.names
('amplitude1', 'tau1', 'amplitude2', 'tau2', 'offset')
>>> float(model(0, 1, 10, 2, 20, 3))
6.0
"""

import numbers
from typing import Any

from gradswarm.fitting.models.ready import ReadyModel
from gradswarm.fitting.models.shapes import SHAPES
from gradswarm.fitting.models.terms import MOST_DEGREE, MOST_PEAKS, TERMS, Peaks, polynomial_of

__all__ = [
    "ReadyModel", "constant", "damped_sine", "dose_response", "emg", "exponential", "gaussian", "line", "logistic",
    "lorentzian", "michaelis_menten", "peaks", "pearson7", "polynomial", "power_law", "pseudo_voigt", "sine", "step",
    "stretched_exponential", "voigt",
]  # fmt: skip


def peaks(count: int | None = None, shape: str = "gaussian", baseline: int | None = 0) -> ReadyModel:
    """Peaks of one shape, over a polynomial of degree `baseline`, or none. Without a `count`, the fit finds it.

    The parameters are `height1`, `center1`, `fwhm1` and so on, by ascending centre, and then `c0`, `c1`, ... Centres
    lie within the data, and heights have one sign.

    >>> import numpy as np
    >>> import gradswarm
    >>> x = np.linspace(0, 10, 200)
    >>> y = peaks(2)(x, 3, 4, 1.5, 1, 5.5, 1, 0.2) + np.random.default_rng(0).normal(0, 0.02, 200)
    >>> {name: round(value, 1) for name, value in gradswarm.fit(peaks(), x, y, rng=0).params.items()}
    {'height1': 3.0, 'center1': 4.0, 'fwhm1': 1.5, 'height2': 1.0, 'center2': 5.5, 'fwhm2': 1.0, 'c0': 0.2}
    """
    count = None if count is None else _whole(count, "count", 1, MOST_PEAKS)
    if not isinstance(shape, str) or shape not in SHAPES:
        raise ValueError(f"shape is {shape!r}: give one of {', '.join(SHAPES)}")
    model = ReadyModel((Peaks(SHAPES[shape], count),), "")
    if baseline is not None:
        model += ReadyModel((polynomial_of(_whole(baseline, "baseline", 0, MOST_DEGREE), "baseline"),), "")
    return ReadyModel(model.parts, f"peaks({count}, {shape!r}, baseline={baseline})", model.join)


def polynomial(degree: int) -> ReadyModel:
    """`c0 + c1 x + c2 x² + ...`"""
    return ReadyModel((polynomial_of(_whole(degree, "degree", 0, MOST_DEGREE)),), f"polynomial({degree})")


def constant() -> ReadyModel:
    """`offset`"""
    return _model("constant")


def line() -> ReadyModel:
    """`intercept + slope x`"""
    return _model("line")


def gaussian() -> ReadyModel:
    """A peak with `height`, `center` and `fwhm`. Derived: `area` and `sigma`."""
    return _model("gaussian")


def lorentzian() -> ReadyModel:
    """A peak with `height`, `center` and `fwhm`. Derived: `area`."""
    return _model("lorentzian")


def pseudo_voigt() -> ReadyModel:
    """A peak with `height`, `center` and `fwhm`. A `fraction` of its height is Lorentzian. Derived: `area`."""
    return _model("pseudo_voigt")


def voigt() -> ReadyModel:
    """A Gaussian convolved with a Lorentzian: `height`, `center`, `fwhm`, and the Lorentzian's `fraction` of `fwhm`.

    Derived: `area`, `fwhm_gaussian` and `fwhm_lorentzian`.
    """
    return _model("voigt")


def pearson7() -> ReadyModel:
    """A peak with `height`, `center`, `fwhm` and `exponent`, which is 1 for a Lorentzian. Derived: `area`."""
    return _model("pearson7")


def emg() -> ReadyModel:
    """A Gaussian with `height`, `center` and `fwhm`, convolved with a decay that is `tail` times `fwhm` long.

    Derived: `area`, `sigma` and the decay's `tau`.
    """
    return _model("emg")


def exponential() -> ReadyModel:
    """`amplitude exp(-x / tau)`. Derived: `rate` and `half_life`."""
    return _model("exponential")


def stretched_exponential() -> ReadyModel:
    """`amplitude exp(-(x / tau)^beta)`. Derived: `mean_tau`."""
    return _model("stretched_exponential")


def sine() -> ReadyModel:
    """`amplitude sin(2π frequency x + phase)`. Derived: `period`."""
    return _model("sine")


def damped_sine() -> ReadyModel:
    """`amplitude sin(2π frequency x + phase) exp(-x / tau)`. Derived: `period` and `quality`."""
    return _model("damped_sine")


def dose_response() -> ReadyModel:
    """`bottom + (top - bottom) / (1 + (ec50 / x)^hill)`, where x is the dose. Derived: `log_ec50` and `span`."""
    return _model("dose_response")


def michaelis_menten() -> ReadyModel:
    """`vmax x / (km + x)`. Derived: `efficiency`, which is `vmax / km`."""
    return _model("michaelis_menten")


def power_law() -> ReadyModel:
    """`amplitude x^exponent`"""
    return _model("power_law")


def logistic() -> ReadyModel:
    """`height / (1 + exp((center - x) / width))`. Derived: `rise`, the distance from 10% to 90%."""
    return _model("logistic")


def step() -> ReadyModel:
    """A step of `height` at `center`, blurred by a Gaussian of sigma `width`. Derived: `rise`, from 10% to 90%."""
    return _model("step")


def _model(name: str) -> ReadyModel:
    return ReadyModel((TERMS[name],), f"{name}()")


def _whole(value: Any, name: str, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        raise ValueError(f"{name} is {value!r}: give a whole number from {least} to {most}")
    return int(value)
