"""Words a fit for a reader."""

import itertools
import math
from collections.abc import Container, Sequence
from decimal import Decimal
from typing import Any

from gradswarm.fitting.models.ready import ReadyModel

NOTABLE_CORRELATION = 0.5
MOST_CORRELATIONS = 8
MOST_GROUPS = 30
MOST_NAMES = 12


def parts_of(value: float, error: float) -> tuple[str, str]:
    """The error with two digits, and the value to the same place. Very large or small ones share a power of ten."""
    if not (math.isfinite(value) and 1e-15 * abs(value) < error < math.inf):
        return f"{value:.{12 if error < math.inf else 6}g}", f"± {error:.2g}"
    place = int(f"{error:.1e}".partition("e")[2]) - 1
    power = max(int(f"{value:e}".partition("e")[2]) if value else place, place + 1)
    if power >= -3 and (place <= 0 or power < 5):
        return f"{round(value, -place) + 0.0:.{max(-place, 0)}f}", f"± {round(error, -place):.{max(-place, 0)}f}"
    value, error = (round(Decimal(each).scaleb(-power), power - place) + 0 for each in (value, error))  # type: ignore[assignment]
    return f"({value:f}", f"± {error:f})e{power:+03d}"


def rounded(value: float, error: float) -> str:
    """As a paper would print it.

    >>> rounded(1.02013, 0.0361), rounded(3.7932e-9, 1.5e-10), rounded(5196.1, 120)
    ('1.020 ± 0.036', '(3.79 ± 0.15)e-09', '5200 ± 120')
    """
    return " ".join(parts_of(float(value), float(error)))


def alone(value: float, error: float) -> str:
    """The value, with the digits that its error calls for."""
    (digits, rest) = parts_of(value, error)
    return digits.lstrip("(") + rest.partition(")")[2]


def _cells(result: Any, name: str) -> tuple[str, str]:
    value = result.params[name]
    if name in result.fixed:
        return repr(value), "fixed"
    (digits, error) = parts_of(value, result.errors[name])
    return digits, ("undetermined" if name in result.undetermined else error) + "  (at a bound)" * (
        name in result.at_bounds
    )


def _table(rows: list[Any], right: Container[int] = ()) -> list[str]:
    """Columns in `right` are aligned to the right, and their errors follow after one space."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  "
        + "".join(
            cell.rjust(widths[i]) + " " if i in right else cell.ljust(widths[i] + 2) for i, cell in enumerate(row)
        ).rstrip()
        for row in rows
    ]


def _values(result: Any) -> list[str]:
    groups = result.groups
    example = next(iter(groups.values()), result)
    cells = {
        name: {label: _cells(groups[label], name) for label in itertools.islice(groups, MOST_GROUPS)}
        if isinstance(value, dict)
        else _cells(example, name)
        for name, value in result.params.items()
    }
    derived = {
        name: {label: parts_of(*value[label]) for label in itertools.islice(groups, MOST_GROUPS)}
        if isinstance(value, dict)
        else parts_of(*value)
        for name, value in result.derived.items()
    }
    if not groups and isinstance(result.model, ReadyModel) and result.model.peaks is not None:
        return _by_peak(result.model, cells | derived)
    return _block(cells, len(groups)) + ["  Derived:"] * bool(derived) + _block(derived, len(groups))


def _block(cells: dict[str, Any], groups: int) -> list[str]:
    """Each name has a value and its error, or a dict of those by label."""
    own = {name: each for name, each in cells.items() if isinstance(each, dict)}
    common = [(name, *each) for name, each in cells.items() if name not in own]
    lines = [*_table(common, [1]), ""] if common else []
    if not own:
        return lines
    labels = list(next(iter(own.values())))
    rows = [("group", *own), *((str(label), *(" ".join(each[label]) for each in own.values())) for label in labels)]
    rest = [f"  and {groups - len(labels):,} more groups"] * (groups > len(labels))
    return [*lines, *_table(rows), *rest, ""]


def _by_peak(model: ReadyModel, cells: dict[str, Any]) -> list[str]:
    """A row for each peak, with its area; and then the other parameters."""
    names = [name for name, inside in zip(model.names, model.among_peaks, strict=True) if inside]
    columns = list(dict.fromkeys(name.rstrip("0123456789") for name in names))
    numbers = [name.removeprefix("height") for name in names[:: len(columns) or 1]]
    rows = [
        (number, *(" ".join(cells[name]) for name in (*names[row * len(columns) :][: len(columns)], f"area{number}")))
        for row, number in enumerate(numbers)
    ]
    table = [*_table([("peak", *columns, "area"), *rows]), ""] if rows else ["  No peak stands out from the noise.", ""]
    return table + _block({name: cells[name] for name in model.names if name not in names}, 0)


def describe(result: Any) -> str:
    """Of a `FitResult`."""
    lines = [result.message, "", *_values(result)]
    cost = "deviance" if result.likelihood == "poisson" else "chi-square"
    lines.append(
        f"{cost} {result.chi_square:.6g} on {result.dof} degrees of freedom, reduced {result.reduced_chi_square:.4g}"
    )
    decimals = min(max(1 - math.floor(math.log10(1 - result.r_square)), 3), 8) if 0 < result.r_square < 1 else 3
    lines.append(
        f"R² {result.r_square:.{decimals}f}; AIC {result.aic:.1f}, AICc {result.aicc:.1f}, BIC {result.bic:.1f}"
    )
    if not result.groups and (pairs := _correlated(result)):
        lines.append(f"Correlations: {', '.join(pairs)}")
    if result.undetermined and result.dof > 0:
        several = len(result.undetermined) > 1
        lines.append(f"The data do not determine {listed(result.undetermined)}{' separately' * several}.")
    elif result.undetermined:
        lines.append("There are no more points than parameters, so the errors cannot be estimated.")
    if result.rivals:
        lines.append("Other fits that the data cannot rule out, by what differs:")
    errors = {name: error for name, error in result.errors.items() if error and not isinstance(error, dict)}
    for rival in result.rivals:
        shown = [
            (name, *(alone(each.params[name], error) for each in (rival, result))) for name, error in errors.items()
        ]
        values = ", ".join(f"{name}={value}" for name, value, best in shown if value != best)
        remark = "an alias: the same at every sample" if rival.alias else f"{cost} {rival.chi_square:.6g}"
        lines.append(f"  {values} ({'the same curve' if rival.equivalent else remark})")
    return "\n".join(lines)


def listed(names: Sequence[Any]) -> str:
    return ", ".join(map(str, names[:MOST_NAMES])) + f" and {len(names) - MOST_NAMES:,} more" * (
        len(names) > MOST_NAMES
    )


def _correlated(result: Any) -> list[str]:
    matrix = result.correlations
    names = result.names
    pairs = [pair for pair in itertools.combinations(range(len(names)), 2) if abs(matrix[pair]) >= NOTABLE_CORRELATION]
    pairs.sort(key=lambda pair: -abs(matrix[pair]))
    return [f"{names[i]} and {names[j]} {matrix[i, j]:+.3f}" for i, j in pairs[:MOST_CORRELATIONS]]
