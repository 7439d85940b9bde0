"""The 27 nonlinear regression problems of NIST's Statistical Reference Datasets, read from a folder of their files."""

import inspect
import re
from pathlib import Path

import numpy as np
from numpy import arctan, cos, exp, pi, sin

from benchmarks.fits.problem import Problem


def saturation(x, b1, b2):
    return b1 * (1 - exp(-b2 * x))


def chwirut(x, b1, b2, b3):
    return exp(-b1 * x) / (b2 + b3 * x)


def gauss(x, b1, b2, b3, b4, b5, b6, b7, b8):
    return b1 * exp(-b2 * x) + b3 * exp(-((x - b4) ** 2) / b5**2) + b6 * exp(-((x - b7) ** 2) / b8**2)


def lanczos(x, b1, b2, b3, b4, b5, b6):
    return b1 * exp(-b2 * x) + b3 * exp(-b4 * x) + b5 * exp(-b6 * x)


def cubics(x, b1, b2, b3, b4, b5, b6, b7):
    return (b1 + b2 * x + b3 * x**2 + b4 * x**3) / (1 + b5 * x + b6 * x**2 + b7 * x**3)


def enso(x, b1, b2, b3, b4, b5, b6, b7, b8, b9):
    turn = 2 * pi * x
    year = b1 + b2 * cos(turn / 12) + b3 * sin(turn / 12)
    return year + b5 * cos(turn / b4) + b6 * sin(turn / b4) + b8 * cos(turn / b7) + b9 * sin(turn / b7)


MODELS = {
    "Bennett5": lambda x, b1, b2, b3: b1 * (b2 + x) ** (-1 / b3),
    "BoxBOD": saturation,
    "Chwirut1": chwirut,
    "Chwirut2": chwirut,
    "DanWood": lambda x, b1, b2: b1 * x**b2,
    "ENSO": enso,
    "Eckerle4": lambda x, b1, b2, b3: b1 / b2 * exp(-0.5 * ((x - b3) / b2) ** 2),
    "Gauss1": gauss,
    "Gauss2": gauss,
    "Gauss3": gauss,
    "Hahn1": cubics,
    "Kirby2": lambda x, b1, b2, b3, b4, b5: (b1 + b2 * x + b3 * x**2) / (1 + b4 * x + b5 * x**2),
    "Lanczos1": lanczos,
    "Lanczos2": lanczos,
    "Lanczos3": lanczos,
    "MGH09": lambda x, b1, b2, b3, b4: b1 * (x**2 + x * b2) / (x**2 + x * b3 + b4),
    "MGH10": lambda x, b1, b2, b3: b1 * exp(b2 / (x + b3)),
    "MGH17": lambda x, b1, b2, b3, b4, b5: b1 + b2 * exp(-x * b4) + b3 * exp(-x * b5),
    "Misra1a": saturation,
    "Misra1b": lambda x, b1, b2: b1 * (1 - (1 + b2 * x / 2) ** -2),
    "Misra1c": lambda x, b1, b2: b1 * (1 - (1 + 2 * b2 * x) ** -0.5),
    "Misra1d": lambda x, b1, b2: b1 * b2 * x / (1 + b2 * x),
    "Nelson": lambda x, b1, b2, b3: b1 - b2 * x[0] * exp(-b3 * x[1]),
    "Rat42": lambda x, b1, b2, b3: b1 / (1 + exp(b2 - b3 * x)),
    "Rat43": lambda x, b1, b2, b3, b4: b1 / (1 + exp(b2 - b3 * x)) ** (1 / b4),
    "Roszman1": lambda x, b1, b2, b3, b4: b1 - b2 * x - arctan(b3 / (x - b4)) / pi,
    "Thurber": cubics,
}


def read_problem(folder, name, factor=1.0):
    """`factor` multiplies both y and the model's output."""
    text = (Path(folder) / f"{name}.dat").read_text()
    first, second, certified, errors = np.loadtxt(re.findall(r"^ *b\d+ =(.*)", text, re.MULTILINE), unpack=True)
    y, *x = np.loadtxt(text.splitlines()[60:], unpack=True)
    least = float(re.search(r"Residual Sum of Squares: *(\S+)", text)[1])
    enough = 4e-21 if name == "Lanczos1" else least * (1 + 1e-6)  # its certified sum is below double precision

    def scaled(x, *parameters):
        return factor * MODELS[name](x, *parameters)

    scaled.__signature__ = inspect.signature(MODELS[name])
    x, y = (np.array(x), np.log(y)) if name == "Nelson" else (x[0].copy(), y)
    model = MODELS[name] if factor == 1.0 else scaled
    return Problem(name, model, x, factor * y, certified, factor**2 * enough, errors, (first, second))
