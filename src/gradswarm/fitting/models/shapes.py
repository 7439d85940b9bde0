"""The shapes of peaks. Each is a function of u = (x - center) / fwhm, which is 1 at 0 and a half at ±1/2."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

Numbers = Any  # a float or an array

HALVING = 4.0 * math.log(2.0)
GAUSSIAN_AREA = math.sqrt(math.pi / HALVING)
DEEPEST = 200.0  # exponent, at which a Gaussian levels off: products of smaller numbers are denormal, and slow
OLIVERO = 0.5346  # of the Voigt width in Olivero and Longbothum (1977), which is right to 0.02%


class Extra(NamedTuple):
    """A parameter of a shape, beside its height, centre and width."""

    name: str
    lower: float
    upper: float
    usual: float


class Shape(NamedTuple):
    profile: Callable[..., Numbers]  # of u and the extras
    derived: Callable[..., dict[str, Numbers]]  # of the height, the width and the extras
    extras: tuple[Extra, ...] = ()


def _gaussian(u: Numbers) -> Numbers:
    return np.exp(np.maximum(-HALVING * u * u, -DEEPEST))


def _of_gaussian(height: Numbers, fwhm: Numbers) -> dict[str, Numbers]:
    return {"area": GAUSSIAN_AREA * height * fwhm, "sigma": fwhm / math.sqrt(2.0 * HALVING)}


def _lorentzian(u: Numbers) -> Numbers:
    return 0.25 / (0.25 + u * u)


def _of_lorentzian(height: Numbers, fwhm: Numbers) -> dict[str, Numbers]:
    return {"area": math.pi / 2 * height * fwhm}


def _pseudo_voigt(u: Numbers, fraction: Numbers) -> Numbers:
    return fraction * _lorentzian(u) + (1.0 - fraction) * _gaussian(u)


def _of_pseudo_voigt(height: Numbers, fwhm: Numbers, fraction: Numbers) -> dict[str, Numbers]:
    return {"area": (fraction * math.pi / 2 + (1.0 - fraction) * GAUSSIAN_AREA) * height * fwhm}


def _gaussian_share(fraction: Numbers) -> Numbers:
    """Of a Voigt profile's width, when the Lorentzian's width is `fraction` of it."""
    return np.sqrt(np.maximum((1.0 - OLIVERO * fraction) ** 2 - ((1.0 - OLIVERO) * fraction) ** 2, 0.0))


def _voigt_of_unit_area(u: Numbers, fraction: Numbers) -> Numbers:
    return special.voigt_profile(u, _gaussian_share(fraction) / math.sqrt(2.0 * HALVING), fraction / 2)


def _voigt(u: Numbers, fraction: Numbers) -> Numbers:
    return np.maximum(_voigt_of_unit_area(u, fraction), math.exp(-DEEPEST)) / _voigt_of_unit_area(0.0, fraction)


def _of_voigt(height: Numbers, fwhm: Numbers, fraction: Numbers) -> dict[str, Numbers]:
    return {
        "area": height * fwhm / _voigt_of_unit_area(0.0, fraction),
        "fwhm_gaussian": fwhm * _gaussian_share(fraction),
        "fwhm_lorentzian": fwhm * fraction,
    }


def _pearson7(u: Numbers, exponent: Numbers) -> Numbers:
    return np.exp(np.maximum(-exponent * np.log1p(4.0 * (2.0 ** (1.0 / exponent) - 1.0) * u * u), -DEEPEST))


def _of_pearson7(height: Numbers, fwhm: Numbers, exponent: Numbers) -> dict[str, Numbers]:
    return {"area": height * fwhm * special.beta(0.5, exponent - 0.5) / (2.0 * np.sqrt(2.0 ** (1.0 / exponent) - 1.0))}


def _emg(u: Numbers, tail: Numbers) -> Numbers:
    """A Gaussian convolved with a decay that is `tail` widths long, which keeps its area but not its height."""
    ratio = 1.0 / (math.sqrt(2.0 * HALVING) * tail)
    z = ratio / math.sqrt(2.0) - math.sqrt(HALVING) * u
    near = _gaussian(u) * special.erfcx(np.abs(z))  # erfcx overflows below zero, so that side is had by reflection
    far = 2.0 * np.exp(np.clip(0.5 * ratio * ratio - u / tail, -DEEPEST, 0.0))
    return math.sqrt(math.pi / 2) * ratio * np.where(z > 0, near, far - near)


def _of_emg(height: Numbers, fwhm: Numbers, tail: Numbers) -> dict[str, Numbers]:
    return _of_gaussian(height, fwhm) | {"tau": tail * fwhm}


FRACTION = Extra("fraction", 0.0, 1.0, 0.5)
SHAPES = {
    "gaussian": Shape(_gaussian, _of_gaussian),
    "lorentzian": Shape(_lorentzian, _of_lorentzian),
    "pseudo_voigt": Shape(_pseudo_voigt, _of_pseudo_voigt, (FRACTION,)),
    "voigt": Shape(_voigt, _of_voigt, (FRACTION,)),
    "pearson7": Shape(_pearson7, _of_pearson7, (Extra("exponent", 0.6, 100.0, 2.0),)),  # at 0.5 the area is infinite
    "emg": Shape(_emg, _of_emg, (Extra("tail", 0.01, 100.0, 0.4),)),
}
