"""Robust losses, SciPy's and the user's own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gradswarm.engine.numerics.compiled import Floats

# Each gives rho(z) with its first two derivatives, where z is the squared residual, as SciPy defines them.
LOSSES: dict[str, Callable[[Floats], Any]] = {
    "soft_l1": lambda z: (2 * z / (np.sqrt(1 + z) + 1), (1 + z) ** -0.5, -0.5 * (1 + z) ** -1.5),
    "huber": lambda z: np.where(z <= 1, (z, 1 + 0 * z, 0 * z), (2 * np.sqrt(z) - 1, z**-0.5, -0.5 * z**-1.5)),
    "cauchy": lambda z: (np.log1p(z), 1 / (1 + z), -1 / (1 + z) ** 2),
    "arctan": lambda z: (np.arctan(z), 1 / (1 + z * z), -2 * z / (1 + z * z) ** 2),
}


@dataclass(frozen=True)
class Loss:
    """A robust loss, as a change of each residual after which the plain sum of squares is the robust cost."""

    rho: Callable[[Floats], Any]
    scale: float

    def soften(self, residuals: Floats) -> tuple[Floats, Floats]:
        """The changed residuals, and their derivatives by the plain ones."""
        z = (residuals / self.scale) ** 2
        rho, slope, _ = np.reshape(self.rho(z.ravel()), (3, *z.shape))
        shrink = np.where(z > 1e-16, np.sqrt(rho / z), np.sqrt(slope))
        return residuals * shrink, slope / shrink

    def curvature(self, residuals: Floats) -> Floats:
        """The weight of each row of the Jacobian in the Gauss-Newton Hessian of the robust cost."""
        z = (residuals / self.scale) ** 2
        _, slope, bend = np.reshape(self.rho(z.ravel()), (3, *z.shape))
        return np.sqrt(np.maximum(slope + 2 * bend * z, np.finfo(float).eps))


def read_loss(loss: Any, f_scale: Any) -> Loss | None:
    if not callable(loss) and loss not in ("linear", *LOSSES):
        raise ValueError(f"loss is {loss!r}: give a function or one of {', '.join(['linear', *LOSSES])}")
    if not 0 < f_scale < np.inf:
        raise ValueError(f"f_scale is {f_scale!r}: give the size of residual beyond which a sample is an outlier")
    return None if loss == "linear" else Loss(loss if callable(loss) else LOSSES[loss], float(f_scale))
