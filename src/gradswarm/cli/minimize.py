"""`gradswarm minimize`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import gradswarm
from gradswarm.cli.parser import parse_plain
from gradswarm.cli.report import Report, exit_status
from gradswarm.cli.settings import listed_names, read_settings
from gradswarm.cli.tape import Tape

MINIMA_SHOWN = 8


def minimize_formula(
    text: str, bound: Sequence[str], guess: Sequence[str], fix: Sequence[str], integer: Sequence[str], **controls: Any
) -> Report:
    """`controls` go to `gradswarm.minimize`."""
    formula = parse_plain(text)
    settings = read_settings(formula.names, bound, guess, fix)
    whole = [name for names in integer for name in listed_names(names, formula.names)]
    declared = {*settings.bounds, *settings.guess, *whole}
    known = {name: value for name, value in formula.constants.items() if name not in declared} | settings.fixed
    variables = [name for name in formula.names if name not in known]
    if not variables:
        raise ValueError("the formula has no variable left to change")
    if "e" in variables and "e" not in declared:
        raise ValueError("e is ambiguous: write exp(1) for Euler's number, or give --bound or --guess for a variable")

    bounds = [settings.bounds.get(name, (-math.inf, math.inf)) for name in variables]
    start = [settings.guess.get(name, _middle(*ends)) for name, ends in zip(variables, bounds, strict=True)]
    result = gradswarm.minimize(
        Tape(formula, known, variables),
        np.array(start) if settings.guess else None,
        jac=True,
        vectorized=True,
        bounds=bounds,
        integrality=[name in whole for name in variables],
        **controls,
    )

    def named(x: Any) -> dict[str, float]:
        return dict(zip(variables, x.tolist(), strict=True))

    facts = {
        "formula": text.strip(),
        "success": bool(result.success),
        "message": result.message,
        "fun": result.fun,
        "x": named(result.x),
        "constants": known,
        "nfev": result.nfev,
        "starts": result.starts,
        "agreed": result.agreed,
        "minima": [{"fun": float(low.fun), "x": named(low.x), "hits": int(low.hits)} for low in result.minima],
    }
    return Report(
        _describe(facts),
        facts,
        exit_status(result.success, result.message),
        lambda: gradswarm.plots.convergence(result).figure,
    )


def _middle(low: float, high: float) -> float:
    return low / 2 + high / 2 if math.isfinite(low) and math.isfinite(high) else min(max(1.0, low), high)


def _describe(facts: dict[str, Any]) -> str:
    width = max(map(len, facts["x"]))
    lines = [f"{'Minimum' if facts['success'] else 'Lowest value seen'}: {facts['fun']:.10g}"]
    lines += [f"  {name:<{width}} = {value:.8g}" for name, value in facts["x"].items()]
    lines.append(f"{facts['message']} Evaluations: {facts['nfev']:,}.")
    if others := facts["minima"][1:]:
        lines.append("Other minima:" if len(others) <= MINIMA_SHOWN else "The lowest of the other minima:")
    for other in others[:MINIMA_SHOWN]:
        place = ", ".join(f"{name} = {value:.6g}" for name, value in other["x"].items())
        lines.append(f"  {other['fun']:<14.8g} at {place if len(place) < 100 else place[:96] + '...'}")
    return "\n".join(lines)
