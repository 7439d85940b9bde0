"""`--derive` and `--intervals`. Each gives its facts for JSON, and its lines for a reader."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gradswarm.cli.formula import Formula
from gradswarm.cli.parser import parse_plain
from gradswarm.cli.settings import listed_names
from gradswarm.fitting.models.ready import ReadyModel
from gradswarm.fitting.report.text import MOST_GROUPS, alone


def read_derivations(given: Sequence[str], model: Any, names: Sequence[str]) -> dict[str, Formula]:
    """Their names are checked before the fit, unless it has yet to count the peaks."""
    derivations = {}
    for text in given:
        label, _, right = text.rpartition("=")
        derivations[label.strip() or right.strip()] = parse_plain(right)
    if not (isinstance(model, ReadyModel) and model.peaks and model.peaks.count is None):
        _check_names(derivations, model, names)
    return derivations


def _check_names(derivations: dict[str, Formula], model: Any, names: Sequence[str]) -> None:
    known = list(_values(model, dict.fromkeys(names, 1.0)))
    for label, formula in derivations.items():
        try:
            for name in set(formula.names) - set(formula.constants):
                listed_names(name, known)
        except ValueError as error:
            raise ValueError(f"--derive {label}: {error}") from None


def _values(model: Any, parameters: dict[str, Any]) -> dict[str, Any]:
    return parameters | (model.derived(*parameters.values()) if isinstance(model, ReadyModel) else {})


def _value(model: Any, formula: Formula, /, **parameters: Any) -> Any:
    return np.float64(formula.value(formula.constants | _values(model, parameters)))


def derived_in(result: Any, derivations: dict[str, Formula]) -> tuple[dict[str, Any], str]:
    _check_names(derivations, result.model, list(result.params))
    found = {label: result.derive(functools.partial(_value, result.model, each)) for label, each in derivations.items()}
    return found, _aligned([(label, str(each)) for label, each in _flat(found)])


def intervals_in(result: Any, confidence: float) -> tuple[dict[str, Any], str]:
    free = [name for name in result.params if name not in result.fixed]
    found = result.intervals(confidence, [*free, *result.derived])
    rows = []
    for label, (low, high) in _flat(found):
        scale = min(high - low, np.inf, *(abs(end) for end in (low, high) if end)) / 4
        rows.append((label, f"{alone(low, scale)} to {alone(high, scale)}"))
    return {"confidence": confidence, "limits": found}, f"{100 * confidence:g}% profile intervals:\n{_aligned(rows)}"


def _flat(by_name: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, each in by_name.items():
        if isinstance(each, dict):
            yield from [(f"{name}[{group}]", one) for group, one in each.items()][:MOST_GROUPS]
        else:
            yield name, each


def _aligned(rows: list[tuple[str, str]]) -> str:
    width = max(len(label) for label, _ in rows)
    return "\n".join(f"  {label:<{width}}  {text}" for label, text in rows)
