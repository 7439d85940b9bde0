"""Words a fit for a reader."""

import itertools
import math
from typing import Any

NOTABLE_CORRELATION = 0.5
MOST_CORRELATIONS = 8


def significant(value: float, error: float) -> str:
    """With the digits that two digits of the error call for, and at least five."""
    digits = 6
    if value and math.isfinite(value) and 0 < error < math.inf:
        digits = min(max(math.floor(math.log10(abs(value))) - math.floor(math.log10(error)) + 2, 5), 15)
    return f"{value:.{digits}g}"


def describe(result: Any) -> str:
    """Of a `FitResult`."""
    errors = result.errors
    rows = []
    for name, value in result.params.items():
        error = "fixed" if name in result.fixed else "undetermined" if name in result.undetermined else ""
        error = (error or f"± {errors[name]:.2g}") + "  (at a bound)" * (name in result.at_bounds)
        rows.append((name, repr(value) if name in result.fixed else significant(value, errors[name]), error))
    left, middle = (max(len(row[column]) for row in rows) for column in range(2))
    lines = [result.message, "", *(f"  {name:<{left}}  {value:>{middle}}  {error}" for name, value, error in rows), ""]
    quality = f"reduced {result.reduced_chi_square:.4g}; AIC {result.aic:.1f}, BIC {result.bic:.1f}"
    lines.append(f"chi-square {result.chi_square:.6g} on {result.dof} degrees of freedom, {quality}")
    if pairs := _correlated(result):
        lines.append(f"Correlations: {', '.join(pairs)}")
    if result.undetermined and result.dof > 0:
        several = len(result.undetermined) > 1
        lines.append(f"The data do not determine {', '.join(result.undetermined)}{' separately' * several}.")
    elif result.undetermined:
        lines.append("There are no more points than parameters, so the errors cannot be estimated.")
    if result.rivals:
        lines.append("Other fits that the data cannot rule out, by what differs:")
    for rival in result.rivals:
        shown = {name: significant(value, errors[name]) for name, value in rival.params.items()}
        values = ", ".join(f"{name}={shown[name]}" for name, best, _ in rows if shown[name] != best and errors[name])
        remark = "an alias: the same at every sample" if rival.alias else f"chi-square {rival.chi_square:.6g}"
        lines.append(f"  {values} ({'the same curve' if rival.equivalent else remark})")
    return "\n".join(lines)


def _correlated(result: Any) -> list[str]:
    matrix = result.correlations
    names = result.names
    pairs = [pair for pair in itertools.combinations(range(len(names)), 2) if abs(matrix[pair]) >= NOTABLE_CORRELATION]
    pairs.sort(key=lambda pair: -abs(matrix[pair]))
    return [f"{names[i]} and {names[j]} {matrix[i, j]:+.3f}" for i, j in pairs[:MOST_CORRELATIONS]]
