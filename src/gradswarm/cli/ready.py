"""Ready models in formulas. A call with x alone brings its own parameters; a full call is an ordinary function."""

import functools
import inspect
import operator
from collections.abc import Callable, Sequence
from typing import Any

from gradswarm import models
from gradswarm.cli.formula import Call, Formula, Step
from gradswarm.cli.operations import Numbers
from gradswarm.fitting.models.ready import ReadyModel
from gradswarm.fitting.models.terms import Parameter, Peaks, Term

MAKERS: dict[str, Callable[..., ReadyModel]] = {name: getattr(models, name) for name in models.__all__[1:]}


def settings_of(name: str) -> list[str]:
    """What the model's maker takes, such as a count."""
    return list(inspect.signature(MAKERS[name]).parameters)


def calls_in(formula: Formula) -> list[tuple[int, ReadyModel]]:
    """The steps that bring their own parameters."""
    return [
        (i, action.model) for i, (action, _) in enumerate(formula.steps) if isinstance(action, Call) and not action.full
    ]


def names_brought(formula: Formula) -> list[str]:
    """With the names that stand for several, as fwhm does for fwhm1 and fwhm2."""
    if not (calls := calls_in(formula)):
        return []
    joined = functools.reduce(operator.add, (model for _, model in calls))
    names = dict.fromkeys([*joined.names, *(each.name for piece in joined.pieces for each in piece.term.parameters)])
    for name in set(names) & set(formula.names):
        raise ValueError(
            f"{name} is also a parameter of {joined}: give the one in the formula or the table another name"
        )
    return list(names)


def ranges_in(formula: Formula) -> dict[str, tuple[float, float]]:
    """Of the names that stand alone as arguments of a full call."""
    ranges = {}
    for action, operands in formula.steps:
        if isinstance(action, Call) and action.full:
            for operand, ends in zip(operands[1:], action.model.ranges, strict=True):
                if isinstance(name := formula.steps[operand].action, str):
                    ranges[name] = ends
    return ranges


def model_of(
    formula: Formula, predictors: Sequence[str], parameters: Sequence[str], constants: dict[str, Any]
) -> ReadyModel:
    """A part for each call that brings parameters, and one for each other name. The formula joins them."""
    columns = functools.partial(columns_by_name, predictors, constants)
    steps = list(formula.steps)
    parts: list[Term | Peaks] = []
    calls = []
    for index, model in calls_in(formula):
        argument = formula.part(steps[index].operands[0])
        if set(argument.names) - {*predictors, *constants} or calls_in(argument):
            full = f"{model.text.partition('(')[0]}(x, {', '.join(model.names)})"
            raise ValueError(f"the first argument of {model} may only use columns. Or give every argument: {full}")
        if model.peaks and (len(predictors) > 1 or len(argument.steps) > 1):
            raise ValueError("peaks(x) takes a column as it is, and the formula may use no other")
        calls.append((f"{{{index}}}", slice(len(parts), len(parts) + len(model.parts)), model.join))
        steps[index] = Step(calls[-1][0])
        parts += [
            part._replace(curve=functools.partial(_at, part.curve, argument, columns))
            if isinstance(part, Term)
            else part
            for part in model.parts
        ]
    ranges = ranges_in(formula)
    parts += [Term("", _itself, (Parameter(name, *ranges.get(name, ())),)) for name in parameters]
    parts.append(Term("", columns, ()))
    rest = formula._replace(steps=tuple(steps))
    return ReadyModel(tuple(parts), "the formula", functools.partial(_join, rest, calls, parameters))


def columns_by_name(predictors: Sequence[str], constants: dict[str, Any], x: Any) -> dict[str, Any]:
    return constants | dict(zip(predictors, x if len(predictors) > 1 else [x], strict=True))


def _at(curve: Callable[..., Numbers], argument: Formula, columns: Callable[..., Any], x: Any, *values: Any) -> Numbers:
    return curve(argument.value(columns(x)), *values)


def _itself(x: Any, value: Numbers) -> Numbers:
    return value


def _join(formula: Formula, calls: list[Any], parameters: Sequence[str], curves: Sequence[Any]) -> Numbers:
    """The last of the `curves` are the values of the `parameters`, and then the dict of the columns."""
    values = dict(zip(parameters, curves[len(curves) - 1 - len(parameters) : -1], strict=True))
    return formula.value(curves[-1] | values | {name: join(curves[parts]) for name, parts, join in calls})
