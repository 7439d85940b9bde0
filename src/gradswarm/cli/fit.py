"""`gradswarm fit`."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import gradswarm
from gradswarm.cli.parser import parse
from gradswarm.cli.report import Report, exit_status
from gradswarm.cli.roles import Roles, assign_roles
from gradswarm.cli.settings import assignments, read_settings
from gradswarm.cli.table import Table, read_plain, read_table, read_text

EQUATION = re.compile(r"\s*(?:\{([^{}]+)\}|(\w+))\s*[=~](.*)", re.DOTALL)  # as in "signal = a*t"
RUNS_SHOWN = 10


class Source(NamedTuple):
    """The table, and whatever the user has said about how to read it."""

    path: Path
    encoding: str | None
    separator: str | None
    decimal: str | None
    header: int | None
    skip_missing: bool

    def read(self, wanted: Sequence[str]) -> Table:
        separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(self.separator or "", self.separator)
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise ValueError(f"--separator {separator}: give one character, or tab or space")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal {self.decimal}: give . or ,")
        with sys.stdin.buffer if str(self.path) == "-" else self.path.open("rb") as file:
            arguments = read_text(file, self.encoding), wanted, separator, self.header
        return (self.decimal != "," and read_plain(*arguments)) or read_table(*arguments)


def fit_formula(
    source: Source,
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
    if os.path.isfile(text) and not os.path.exists(source.path) and str(source.path) != "-":
        raise ValueError("give the table first, and then the formula")
    if equation := EQUATION.fullmatch(text):
        y = y or equation[1] or equation[2]
        text = equation[3]
    formula = parse(text)
    settings = read_settings(formula.names, bound, guess, fix)
    tied = assignments([tie if "=" in tie else f"x={tie}" for tie in x], "--x", "NAME=COLUMN", str, formula.names)
    table = source.read([*formula.names, *tied.values(), *filter(None, (y, sigma))])
    roles = assign_roles(formula, table, tied, y, sigma, {*settings.guess, *settings.fixed})
    for name in (*settings.bounds, *settings.guess, *settings.fixed):
        if name not in roles.parameters:
            kind = "a column" if name in roles.predictors else "a constant"
            raise ValueError(f"{name} is {kind}, so it takes no bound or value. --guess makes a name a parameter.")

    count = len(roles.predictors)
    columns = [*roles.predictors.values(), roles.y, *([] if roles.sigma is None else [roles.sigma])]
    values, lines = table.numbers(columns, source.decimal, source.skip_missing)
    if roles.sigma is not None and (values[-1] <= 0).any():
        row = int((values[-1] <= 0).argmax())
        raise ValueError(f"line {lines[row]}: the uncertainty in {sigma!r} is {values[-1, row]:g}, but must be above 0")

    data = _provenance(table, roles, lines)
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


def _provenance(table: Table, roles: Roles, lines: Any) -> dict[str, Any]:
    return {
        "y": table.headings[roles.y],
        "predictors": {name: table.headings[column] for name, column in roles.predictors.items()},
        "sigma": None if roles.sigma is None else table.headings[roles.sigma],
        "rows": len(lines),
        "skipped_lines": table.skipped,
        "incomplete_lines": np.setdiff1d(table.lines, lines, assume_unique=True).tolist(),
    }


def _describe(formula: str, data: dict[str, Any]) -> str:
    """Says how the table was understood, so that a misreading cannot pass unseen."""
    uses = [name if name == heading else f"{name} = {heading!r}" for name, heading in data["predictors"].items()]
    weights = f", with uncertainties from {data['sigma']!r}" if data["sigma"] else ""
    lines = [f"{data['y']} = {formula}", f"{data['rows']:,} rows against {', '.join(uses)}{weights}"]
    if data["skipped_lines"]:
        lines.append(f"Skipped as titles or comments: {_line_list(data['skipped_lines'])}")
    if data["incomplete_lines"]:
        lines.append(f"Left out for missing values: {_line_list(data['incomplete_lines'])}")
    return "\n".join(lines)


def _line_list(lines: Sequence[int]) -> str:
    runs = np.split(lines, np.flatnonzero(np.diff(lines) > 1) + 1)
    shown = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs[:RUNS_SHOWN])
    more = f", ... ({len(lines):,} in all)" if len(runs) > RUNS_SHOWN else ""
    return f"line{'s' * (len(lines) > 1)} {shown}{more}"
