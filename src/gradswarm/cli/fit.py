"""`gradswarm fit`."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import gradswarm
from gradswarm.cli.parser import parse
from gradswarm.cli.report import Report, exit_status
from gradswarm.cli.roles import Roles, assign_roles
from gradswarm.cli.settings import assignments, read_settings
from gradswarm.cli.tables.columns import read_columns
from gradswarm.cli.tables.files import read_text
from gradswarm.cli.tables.rows import Hints
from gradswarm.cli.tables.table import Table, read_table

EQUATION = re.compile(r"\s*(?:\{([^{}]+)\}|(\w+))\s*[=~](.*)", re.DOTALL)  # as in "signal = a*t"
RUNS_SHOWN = 10


def fit_formula(
    path: Path,
    hints: Hints,
    text: str,
    x: Sequence[str],
    y: str | None,
    sigma: str | None,
    bound: Sequence[str],
    guess: Sequence[str],
    fix: Sequence[str],
    **controls: Any,
) -> Report:
    """`controls` go to `gradswarm.fit`."""
    if os.path.isfile(text) and not os.path.exists(path) and str(path) != "-":
        raise ValueError("give the table first, and then the formula")
    if equation := EQUATION.fullmatch(text):
        y = y or equation[1] or equation[2]
        text = equation[3]
    formula = parse(text)
    settings = read_settings(formula.names, bound, guess, fix)
    tied = assignments([tie if "=" in tie else f"x={tie}" for tie in x], "--x", "NAME=COLUMN", str, formula.names)
    with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
        table = read_table(read_text(file, hints), [*formula.names, *tied.values(), *filter(None, (y, sigma))], hints)
    roles = assign_roles(formula, table, tied, y, sigma, {*settings.guess, *settings.fixed})
    for name in (*settings.bounds, *settings.guess, *settings.fixed):
        if name not in roles.parameters:
            kind = "a column" if name in roles.predictors else "a constant"
            raise ValueError(f"{name} is {kind}, so it takes no bound or value. --guess makes a name a parameter.")

    count = len(roles.predictors)
    values, data = read_data(table, roles, hints)
    del table  # its text takes far more memory than its numbers

    def model(predictors: Any, *parameters: Any) -> Any:
        named = dict(zip(roles.predictors, predictors if count > 1 else [predictors], strict=True))
        return formula.value(roles.constants | named | dict(zip(roles.parameters, parameters, strict=True)))

    result = gradswarm.fit(
        model,
        values[:count] if count > 1 else values[0],
        values[count],
        None if roles.sigma is None else values[-1],
        names=roles.parameters,
        guess=settings.guess or None,
        bounds={name: ends for name, ends in settings.bounds.items() if name not in settings.fixed} or None,
        fixed=settings.fixed or None,
        **controls,
    )
    labels = {"xlabel": next(iter(data["predictors"].values())), "ylabel": data["y"]}
    return Report(
        f"{_describe(text.strip(), data)}\n\n{result}",
        {"formula": text.strip(), **result.to_dict(), "data": data},
        exit_status(result.success, result.message),
        lambda: result.plot(**{axis: label.replace("$", r"\$") for axis, label in labels.items()}),
    )


def read_data(table: Table, roles: Roles, hints: Hints) -> tuple[np.ndarray, dict[str, Any]]:
    """A row of values for each predictor, for y and for any uncertainty; and where they came from."""
    count = len(roles.predictors)
    columns = [*roles.predictors.values(), roles.y, *([] if roles.sigma is None else [roles.sigma])]
    values, units = read_columns(table, columns, count, hints)
    whole = ~np.isnan(values).any(axis=0)
    values = values.compress(whole, axis=1)
    lines = np.array(table.lines)
    kept = lines[whole]
    if roles.sigma is not None and (bad := values[-1] <= 0).any():
        raise ValueError(f"line {kept[bad][0]}: the uncertainty is {values[-1, bad][0]:g}, but must be above 0")
    if roles.sigma in units and units[roles.sigma] != units.get(roles.y):  # 5% could be of each value, or 0.05
        raise ValueError(f"give the uncertainties in {table.headings[columns[-1]]!r} in the unit of the fitted column")
    if len({units[column] for column in roles.predictors.values() if "since" in units.get(column, "")}) > 1:
        raise ValueError("two predictors are times with different origins: put their difference in one column")
    if len(kept) > 3 and not hints.bounded and _ends_in_total(values[: count + 1]):
        last = kept[-1]
        raise ValueError(f"line {last} looks like a total. --lines 1-{last - 1} drops it, and --lines 1- keeps it")
    return values, {
        "y": table.headings[roles.y],
        "predictors": {name: table.headings[column] for name, column in roles.predictors.items()},
        "sigma": None if roles.sigma is None else table.headings[roles.sigma],
        "units": {table.headings[column]: unit for column, unit in units.items()},
        "rows": len(kept),
        "skipped_lines": table.skipped,
        "incomplete_lines": lines[~whole].tolist(),
    }


def _ends_in_total(values: np.ndarray) -> bool:
    """Values that merely double from row to row, or count 0, 1, 2, 3, also end near their sum."""
    last = values[:, -1]
    leaps = abs(last) > 2.1 * abs(values[:, -2])
    return bool(leaps.any()) and np.allclose(last, values[:, :-1].sum(axis=1), rtol=1e-3, atol=0)


def _describe(formula: str, data: dict[str, Any]) -> str:
    """Says how the table was understood, so that a misreading cannot pass unseen."""
    uses = [name if name == heading else f"{name} = {heading!r}" for name, heading in data["predictors"].items()]
    weights = f", with uncertainties from {data['sigma']!r}" if data["sigma"] else ""
    lines = [f"{data['y']} = {formula}", f"{data['rows']:,} rows against {', '.join(uses)}{weights}"]
    lines += [f"{heading!r} is in {unit}" for heading, unit in data["units"].items()]
    if data["skipped_lines"]:
        lines.append(f"Skipped as titles, comments or totals: {_line_list(data['skipped_lines'])}")
    if data["incomplete_lines"]:
        lines.append(f"Left out for missing values: {_line_list(data['incomplete_lines'])}")
    return "\n".join(lines)


def _line_list(lines: Sequence[int]) -> str:
    runs = np.split(lines, np.flatnonzero(np.diff(lines) > 1) + 1)
    shown = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs[:RUNS_SHOWN])
    more = f", ... ({len(lines):,} in all)" if len(runs) > RUNS_SHOWN else ""
    return f"line{'s' * (len(lines) > 1)} {shown}{more}"
