"""A model, its data, and the residual sum that counts as right."""

import contextlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Problem(NamedTuple):
    name: str
    model: Callable
    x: np.ndarray
    y: np.ndarray
    parameters: np.ndarray  # the best known
    enough: float  # a fit is right if its residual sum of squares is no larger
    errors: np.ndarray | None = None  # certified standard errors
    starts: tuple = ()  # published starting points

    def residual_sum(self, parameters):
        with np.errstate(all="ignore"), contextlib.suppress(ValueError, ArithmeticError):
            return float(np.nan_to_num(np.sum((self.model(self.x, *parameters) - self.y) ** 2), nan=np.inf))
        return np.inf

    def is_solved_by(self, parameters):
        return self.residual_sum(parameters) <= self.enough
