"""All that a formula can do, each with its derivatives. Every operation broadcasts."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

Numbers = Any  # a float or an array

ROOT_PI = np.sqrt(np.pi)


class Operation(NamedTuple):
    value: Callable[..., Numbers]
    partials: tuple[Callable[..., Numbers], ...]  # one for each argument; each takes the result, then the arguments


def _operation(value: Callable[..., Numbers], *partials: Callable[..., Numbers]) -> Operation:
    return Operation(value, partials)


def _flat(result: Numbers, x: Numbers) -> Numbers:
    return 0.0


def _voigt_slope(x: Numbers, sigma: Numbers, gamma: Numbers) -> Numbers:
    """The profile is the real part of an analytic function of x + i gamma. This is that function's derivative."""
    z = (x + 1j * gamma) / (sigma * np.sqrt(2))
    return (1j / ROOT_PI - z * special.wofz(z)) / (sigma**2 * ROOT_PI)


NEGATE = _operation(np.negative, lambda r, x: -1.0)
OPERATORS = {
    "+": _operation(np.add, lambda r, x, y: 1.0, lambda r, x, y: 1.0),
    "-": _operation(np.subtract, lambda r, x, y: 1.0, lambda r, x, y: -1.0),
    "*": _operation(np.multiply, lambda r, x, y: y, lambda r, x, y: x),
    "/": _operation(np.divide, lambda r, x, y: np.divide(1.0, y), lambda r, x, y: -r / y),
    "^": _operation(np.power, lambda r, x, y: y * np.power(x, y - 1), lambda r, x, y: special.xlogy(r, x)),
}
WHOLE_POWERS = {  # many times quicker than a general power
    2.0: _operation(np.square, lambda r, x: 2 * x),
    3.0: _operation(lambda x: np.square(x) * x, lambda r, x: 3 * x * x),
    4.0: _operation(lambda x: np.square(np.square(x)), lambda r, x: 4 * x * x * x),
}
FUNCTIONS = {
    "abs": _operation(np.abs, lambda r, x: np.sign(x)),
    "sqrt": _operation(np.sqrt, lambda r, x: 0.5 / r),
    "cbrt": _operation(np.cbrt, lambda r, x: 1 / (3 * r * r)),
    "exp": _operation(np.exp, lambda r, x: r),
    "expm1": _operation(np.expm1, lambda r, x: r + 1),
    "log": _operation(np.log, lambda r, x: np.divide(1.0, x)),
    "log1p": _operation(np.log1p, lambda r, x: np.divide(1.0, 1 + x)),
    "log2": _operation(np.log2, lambda r, x: 1 / (x * np.log(2))),
    "log10": _operation(np.log10, lambda r, x: 1 / (x * np.log(10))),
    "sin": _operation(np.sin, lambda r, x: np.cos(x)),
    "cos": _operation(np.cos, lambda r, x: -np.sin(x)),
    "tan": _operation(np.tan, lambda r, x: 1 + r * r),
    "asin": _operation(np.arcsin, lambda r, x: 1 / np.cos(r)),
    "acos": _operation(np.arccos, lambda r, x: -1 / np.sin(r)),
    "atan": _operation(np.arctan, lambda r, x: 1 / (1 + x * x)),
    "sinh": _operation(np.sinh, lambda r, x: np.cosh(x)),
    "cosh": _operation(np.cosh, lambda r, x: np.sinh(x)),
    "tanh": _operation(np.tanh, lambda r, x: 1 - r * r),
    "asinh": _operation(np.arcsinh, lambda r, x: 1 / np.cosh(r)),
    "acosh": _operation(np.arccosh, lambda r, x: 1 / np.sinh(r)),
    "atanh": _operation(np.arctanh, lambda r, x: np.cosh(r) ** 2),
    "sinc": _operation(lambda x: np.sinc(x / np.pi), lambda r, x: -special.spherical_jn(1, np.abs(x)) * np.sign(x)),
    "erf": _operation(special.erf, lambda r, x: 2 / ROOT_PI * np.exp(-x * x)),
    "erfc": _operation(special.erfc, lambda r, x: -2 / ROOT_PI * np.exp(-x * x)),
    "gamma": _operation(special.gamma, lambda r, x: r * special.digamma(x)),
    "lgamma": _operation(special.gammaln, lambda r, x: special.digamma(x)),
    "j0": _operation(special.j0, lambda r, x: -special.j1(x)),
    "j1": _operation(special.j1, lambda r, x: special.jvp(1, x)),
    "sign": _operation(np.sign, _flat),
    "floor": _operation(np.floor, _flat),
    "ceil": _operation(np.ceil, _flat),
    "heaviside": _operation(lambda x: np.heaviside(x, 0.5), _flat),
    "pow": OPERATORS["^"],
    "atan2": _operation(
        np.arctan2, lambda r, y, x: np.cos(r) / np.hypot(x, y), lambda r, y, x: -np.sin(r) / np.hypot(x, y)
    ),
    "hypot": _operation(np.hypot, lambda r, x, y: x / r, lambda r, x, y: y / r),
    "min": _operation(np.minimum, lambda r, x, y: x <= y, lambda r, x, y: x > y),
    "max": _operation(np.maximum, lambda r, x, y: x >= y, lambda r, x, y: x < y),
    "voigt": _operation(
        special.voigt_profile,
        lambda r, x, sigma, gamma: _voigt_slope(x, sigma, gamma).real,
        lambda r, x, sigma, gamma: -(r + ((x + 1j * gamma) * _voigt_slope(x, sigma, gamma)).real) / sigma,
        lambda r, x, sigma, gamma: -_voigt_slope(x, sigma, gamma).imag,
    ),
}
FUNCTIONS["ln"] = FUNCTIONS["log"]
FUNCTIONS |= {f"arc{name}": FUNCTIONS[f"a{name}"] for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")}
