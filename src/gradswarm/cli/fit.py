"""`gradswarm fit`."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gradswarm
from gradswarm.cli.extras import derived_in, intervals_in, read_derivations
from gradswarm.cli.formula import Call, Formula
from gradswarm.cli.parser import parse
from gradswarm.cli.ready import columns_by_name, model_of, names_brought
from gradswarm.cli.report import Report, exit_status
from gradswarm.cli.request import Request
from gradswarm.cli.roles import Roles, assign_roles
from gradswarm.cli.samples import Samples, describe, read_samples
from gradswarm.cli.selection import read_condition, select
from gradswarm.cli.settings import Settings, assignments, read_settings
from gradswarm.cli.tables.files import read_text
from gradswarm.cli.tables.rows import Hints
from gradswarm.cli.tables.table import read_table

EQUATION = re.compile(r"\s*(?:\{([^{}]+)\}|(\w+))\s*[=~](.*)", re.DOTALL)  # as in "signal = a*t"


def fit_formula(path: Path, hints: Hints, request: Request, **controls: Any) -> Report:
    """`controls` go to `gradswarm.fit`."""
    if os.path.isfile(request.formula) and not os.path.exists(path) and str(path) != "-":
        raise ValueError("give the table first, and then the formula")
    if equation := EQUATION.fullmatch(request.formula):
        request = request._replace(formula=equation[3], y=request.y or equation[1] or equation[2])
    if request.shared and not (request.group or request.each):
        raise ValueError("--shared needs groups: give --group COLUMN, or --each with several columns in --y")
    text = request.formula.strip()
    formula = parse(text)
    brought = names_brought(formula)
    settings = read_settings([*formula.names, *brought], request.bound, request.guess, request.fix)
    roles, samples = read(path, hints, request, formula, settings, brought)
    model, names = _model(formula, roles)
    derivations = read_derivations(request.derive, model, names)
    result = gradswarm.fit(
        model,
        samples.x,
        samples.y,
        samples.sigma,
        names=names,
        guess=settings.guess or None,
        bounds=settings.fitted_bounds() or None,
        fixed=settings.fixed or None,
        x_sigma=samples.x_sigma,
        groups=samples.groups,
        shared=[name.strip("{} ") for each in request.shared for name in each.split(",")],
        **controls,
    )
    facts = {"formula": text, **result.to_dict(), "data": samples.facts}
    parts = [describe(text, samples.facts), str(result)]
    if derivations:
        found, lines = derived_in(result, derivations)
        facts["derived"] |= found
        parts.append(lines)
    if request.intervals is not None and exit_status(result.success, result.message) <= 1:
        facts["intervals"], lines = intervals_in(result, request.intervals)
        parts.append(lines)
    headings = list(samples.facts["predictors"].values())
    return Report(
        "\n\n".join(parts),
        facts,
        exit_status(result.success, result.message),
        lambda: _plot(result, headings, samples.facts["y"], request),
    )


def read(
    path: Path, hints: Hints, request: Request, formula: Formula, settings: Settings, brought: Sequence[str]
) -> tuple[Roles, Samples]:
    """The table's text, which takes far more memory than its numbers, does not outlive this."""
    ties = [tie if "=" in tie else f"x={tie}" for tie in request.x]
    tied = assignments(ties, "--x", "NAME=COLUMN", str, formula.names)
    conditions = [read_condition(text) for text in request.where]
    filtered = [each.column for each in conditions]
    named = filter(None, (request.y, request.y_imag, request.sigma, request.x_sigma, request.group))
    with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
        table = read_table(read_text(file, hints), [*formula.names, *tied.values(), *named, *filtered], hints)
    table = select(table, conditions, hints)
    roles = assign_roles(formula, table, tied, request, {*settings.guess, *settings.fixed}, filtered)
    if not roles.parameters and not brought:
        raise ValueError("every name in the formula is a column or a constant, so there is nothing to fit")
    for name in (*settings.bounds, *settings.guess, *settings.fixed):
        if name not in (*roles.parameters, *brought):
            kind = "a column" if name in roles.predictors else "a constant"
            raise ValueError(f"{name} is {kind}, so it takes no bound or value. --guess makes a name a parameter.")
    return roles, read_samples(table, roles, request, hints)


def _model(formula: Formula, roles: Roles) -> tuple[Any, Sequence[str]]:
    if any(isinstance(action, Call) for action, _ in formula.steps):
        ready = model_of(formula, list(roles.predictors), roles.parameters, roles.constants)
        return ready, ready.names

    def model(predictors: Any, *parameters: Any) -> Any:
        columns = columns_by_name(list(roles.predictors), roles.constants, predictors)
        return formula.value(columns | dict(zip(roles.parameters, parameters, strict=True)))

    return model, roles.parameters


def _plot(result: Any, predictors: list[str], fitted: str, request: Request) -> Any:
    """An image has a predictor along each axis."""
    figure = result.plot(predictors[0], fitted, xscale=request.xscale, yscale=request.yscale)
    if len(predictors) == 2 and figure.axes[0].get_title():
        figure.axes[0].set_ylabel(predictors[1], parse_math=False)
    return figure
