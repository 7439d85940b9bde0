"""The terms of which ready models are made. Every one broadcasts, and can be pickled."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from gradswarm.fitting.models.shapes import SHAPES, Numbers, Shape

MOST_PEAKS = 200
MOST_DEGREE = 30


class Parameter(NamedTuple):
    name: str
    lower: float = -math.inf
    upper: float = math.inf


def _nothing(*values: Numbers) -> dict[str, Numbers]:
    return {}


def _as_they_are(*values: Numbers) -> tuple[Numbers, ...]:
    return values


class Term(NamedTuple):
    label: str
    curve: Callable[..., Numbers]  # of x and the parameters
    parameters: tuple[Parameter, ...]
    derived: Callable[..., dict[str, Numbers]] = _nothing
    standard: Callable[..., tuple[Numbers, ...]] = _as_they_are  # of parameters that draw one curve, the usual ones


@dataclass(frozen=True)
class Peaks:
    """Stands for `count` terms of one shape, which are searched for together. The data decide a count of None."""

    shape: Shape
    count: int | None

    @property
    def terms(self) -> list[Term]:
        """Until the count is known, one stands for all."""
        return [peak_of(self.shape, "peak")] * (1 if self.count is None else self.count)


def _peak(shape: Shape, x: Numbers, height: Numbers, center: Numbers, fwhm: Numbers, *extras: Numbers) -> Numbers:
    return height * shape.profile((x - center) / fwhm, *extras)


def _of_peak(shape: Shape, height: Numbers, center: Numbers, *rest: Numbers) -> dict[str, Numbers]:
    return shape.derived(height, *rest)


def peak_of(shape: Shape, label: str) -> Term:
    extras = (Parameter(name, lower, upper) for name, lower, upper, _ in shape.extras)
    parameters = (Parameter("height"), Parameter("center"), Parameter("fwhm", 0.0), *extras)
    return Term(label, functools.partial(_peak, shape), parameters, functools.partial(_of_peak, shape))


def _polynomial(x: Numbers, *coefficients: Numbers) -> Numbers:
    return functools.reduce(lambda total, each: total * x + each, coefficients[-2::-1], coefficients[-1] + 0.0 * x)


def polynomial_of(degree: int, label: str = "polynomial") -> Term:
    return Term(label, _polynomial, tuple(Parameter(f"c{power}") for power in range(degree + 1)))


def _exponential(x: Numbers, amplitude: Numbers, tau: Numbers) -> Numbers:
    return amplitude * np.exp(-x / tau)


def _of_exponential(amplitude: Numbers, tau: Numbers) -> dict[str, Numbers]:
    return {"rate": 1.0 / tau, "half_life": math.log(2.0) * tau}


def _stretched(x: Numbers, amplitude: Numbers, tau: Numbers, beta: Numbers) -> Numbers:
    return amplitude * np.exp(-((x / tau) ** beta))


def _of_stretched(amplitude: Numbers, tau: Numbers, beta: Numbers) -> dict[str, Numbers]:
    return {"mean_tau": tau * special.gamma(1.0 + 1.0 / beta)}


def _sine(x: Numbers, amplitude: Numbers, frequency: Numbers, phase: Numbers) -> Numbers:
    return amplitude * np.sin(2.0 * np.pi * frequency * x + phase)


def _of_sine(amplitude: Numbers, frequency: Numbers, phase: Numbers) -> dict[str, Numbers]:
    return {"period": 1.0 / frequency}


def _damped_sine(x: Numbers, amplitude: Numbers, frequency: Numbers, phase: Numbers, tau: Numbers) -> Numbers:
    return _sine(x, amplitude, frequency, phase) * np.exp(-x / tau)


def _of_damped_sine(amplitude: Numbers, frequency: Numbers, phase: Numbers, tau: Numbers) -> dict[str, Numbers]:
    return {"period": 1.0 / frequency, "quality": np.pi * frequency * tau}


def _dose_response(x: Numbers, bottom: Numbers, top: Numbers, ec50: Numbers, hill: Numbers) -> Numbers:
    return bottom + (top - bottom) / (1.0 + (ec50 / x) ** hill)


def _of_dose_response(bottom: Numbers, top: Numbers, ec50: Numbers, hill: Numbers) -> dict[str, Numbers]:
    return {"log_ec50": np.log10(ec50), "span": top - bottom}


def _top_above_bottom(bottom: Numbers, top: Numbers, ec50: Numbers, hill: Numbers) -> tuple[Numbers, ...]:
    return np.minimum(bottom, top), np.maximum(bottom, top), ec50, np.where(top < bottom, -hill, hill)


def _michaelis_menten(x: Numbers, vmax: Numbers, km: Numbers) -> Numbers:
    return vmax * x / (km + x)


def _of_michaelis_menten(vmax: Numbers, km: Numbers) -> dict[str, Numbers]:
    return {"efficiency": vmax / km}


def _power_law(x: Numbers, amplitude: Numbers, exponent: Numbers) -> Numbers:
    return amplitude * x**exponent


def _logistic(x: Numbers, height: Numbers, center: Numbers, width: Numbers) -> Numbers:
    return height * special.expit((x - center) / width)


def _of_logistic(height: Numbers, center: Numbers, width: Numbers) -> dict[str, Numbers]:
    return {"rise": 2.0 * special.logit(0.9) * width}


def _step(x: Numbers, height: Numbers, center: Numbers, width: Numbers) -> Numbers:
    return height * special.ndtr((x - center) / width)


def _of_step(height: Numbers, center: Numbers, width: Numbers) -> dict[str, Numbers]:
    return {"rise": 2.0 * special.ndtri(0.9) * width}


AMPLITUDE = Parameter("amplitude")
TAU = Parameter("tau", 0.0)
WAVE = (AMPLITUDE, Parameter("frequency", 0.0), Parameter("phase"))
EDGE = (Parameter("height"), Parameter("center"), Parameter("width", 0.0))
DOSE = (Parameter("bottom"), Parameter("top"), Parameter("ec50", 0.0), Parameter("hill"))
TERMS = {
    term.label: term
    for term in (
        *(peak_of(shape, name) for name, shape in SHAPES.items()),
        Term("constant", _polynomial, (Parameter("offset"),)),
        Term("line", _polynomial, (Parameter("intercept"), Parameter("slope"))),
        Term("exponential", _exponential, (AMPLITUDE, TAU), _of_exponential),
        Term("stretched_exponential", _stretched, (AMPLITUDE, TAU, Parameter("beta", 0.0)), _of_stretched),
        Term("sine", _sine, WAVE, _of_sine),
        Term("damped_sine", _damped_sine, (*WAVE, TAU), _of_damped_sine),
        Term("dose_response", _dose_response, DOSE, _of_dose_response, _top_above_bottom),
        Term("michaelis_menten", _michaelis_menten, (Parameter("vmax"), Parameter("km", 0.0)), _of_michaelis_menten),
        Term("power_law", _power_law, (AMPLITUDE, Parameter("exponent"))),
        Term("logistic", _logistic, EDGE, _of_logistic),
        Term("step", _step, EDGE, _of_step),
    )
}
